//! Machine providers and cloud-init.

mod cloud_init;
mod keys;
mod local;
mod modules;
mod multipass;
mod provider;
mod proxmox;
mod ssh;
mod stored;

use anyhow::{Context as _, Result};
pub use cloud_init::{Seed, UserData, validate};
pub use keys::{Keys, is_host_key};
pub use local::{Local, Stray};
pub use provider::*;

/// The provider that `context` names. It talks to nothing yet.
pub fn open(context: Context) -> Result<Box<dyn Provider>> {
    use project::Provider::*;
    match context.project.spec.provider(&context.name).context("the project's provider is not defined")? {
        Local(settings) => Ok(Box::new(local::Local::new(context, settings)?)),
        Ssh(settings) => ssh::open(context, settings),
        Proxmox(settings) => proxmox::open(context, *settings),
        Multipass(settings) => multipass::open(context, settings),
        Aws(settings) => modules::aws(context, *settings),
        Azure(settings) => modules::azure(context, *settings),
        Maas(settings) => modules::maas(context, *settings),
        Module(settings) => modules::module(context, *settings),
    }
}
