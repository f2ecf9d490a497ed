//! The `providers` section.

mod local;
mod modules;
mod multipass;
mod proxmox;
mod ssh;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::local::*;
pub use self::modules::*;
pub use self::multipass::*;
pub use self::proxmox::*;
pub use self::ssh::*;

pub(crate) const IMPLIED_PROVIDER: &str = "local";

/// A source of machines.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(tag = "type")]
pub enum Provider {
    /// Containers on this Linux host.
    Local(LocalProvider),
    /// Hosts that exist already.
    Ssh(SshProvider),
    /// Virtual machines on Proxmox VE.
    Proxmox(Box<ProxmoxProvider>),
    /// Virtual machines on this host, through Multipass.
    Multipass(MultipassProvider),
    /// EC2 instances.
    Aws(Box<AwsProvider>),
    /// Azure virtual machines.
    Azure(Box<AzureProvider>),
    /// Machines of a MAAS server.
    Maas(Box<MaasProvider>),
    /// Any OpenTofu module with the lerncloud inputs.
    Module(Box<ModuleProvider>),
}

impl Provider {
    /// Whether a pool's `disk` has an effect. A container shares its host's disk, and MAAS lends a machine as it is.
    pub fn sizes_disks(&self) -> bool {
        !matches!(self, Self::Local(_) | Self::Maas(_) | Self::Ssh(_))
    }

    /// Its `type`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Local(_) => "local",
            Self::Ssh(_) => "ssh",
            Self::Proxmox(_) => "proxmox",
            Self::Multipass(_) => "multipass",
            Self::Aws(_) => "aws",
            Self::Azure(_) => "azure",
            Self::Maas(_) => "maas",
            Self::Module(_) => "module",
        }
    }
}
