//! The `ssh` provider's settings, and a pool's `hosts`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// Hosts that exist already, reached as the user's own `ssh` reaches them.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct SshProvider {
    /// An SSH configuration file to use in place of the user's own.
    pub config: Option<PathBuf>,
    /// A jump host for all hosts, as `[user@]host[:port]`; several are separated by commas.
    pub bastion: Option<String>,
    /// A private key, besides those of the configuration and the agent.
    pub identity_file: Option<PathBuf>,
    /// Machines that are gone for good, by name. They leave the cluster without being reset.
    pub abandon: Vec<String>,
}
