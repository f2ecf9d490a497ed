//! Knowing when a machine only seems to be absent, so that it is neither made twice nor forgotten.

use anyhow::Result;
use engine::Refusal;

use super::Proxmox;
use super::record::tags_of;
use super::vm::{Listed, Vm};

/// Holds the address at which the cluster's VMs were last made or seen.
const SERVER: &str = "proxmox-url";
const RULE: &str = "machine-state";

impl Proxmox {
    fn server(&self) -> String {
        self.settings.api_url().map(|url| url.as_str().trim_end_matches("/api2/json").to_owned()).unwrap_or_default()
    }

    pub(super) fn note_server(&self) -> Result<()> {
        self.context.state.write(SERVER, self.server())
    }

    pub(super) fn forget_server(&self) -> Result<()> {
        self.context.state.remove(SERVER)
    }

    /// Refuses another `url` that shows none of the VMs. One that shows them is another way to the same servers.
    pub(super) fn require_server(&self, vms: &[Vm<'_>]) -> Result<()> {
        let (state, server) = (&self.context.state, self.server());
        match state.read(SERVER)? {
            Some(noted) if noted == server => Ok(()),
            Some(noted) if vms.is_empty() => {
                let message = format!("the machines were made at {noted}, and {server} has none of them");
                let hint = format!(
                    "change `url` back; to move, run `hullwright destroy` first, or use another environment. If the \
                     VMs no longer exist, remove {}",
                    state.path(SERVER).display()
                );
                Err(Refusal::new(RULE, message, hint).into())
            }
            _ if !vms.is_empty() && state.path("").exists() => self.note_server(),
            _ => Ok(()),
        }
    }

    /// Refuses a copy whose original is not among `vms`: it may be that machine, restored under another id.
    pub(super) async fn refuse_lone_clones(&self, vms: &[Vm<'_>]) -> Result<()> {
        let (api, [tag, _]) = (self.api().await?, tags_of(&self.context.owner));
        let is_copy =
            |guest: &&Listed| guest.tags().any(|its| its == tag) && vms.iter().all(|vm| vm.record.id != guest.vmid);
        for guest in Listed::all(api).await?.iter().filter(is_copy) {
            let (_, record) = guest.read(api).await?;
            let (copy, id, name) = (guest.vmid, record.id, &record.tags.name);
            if copy != id
                && record.owner.cluster == self.context.owner.cluster
                && vms.iter().all(|vm| vm.name() != name)
            {
                let message = format!("VM {copy} is a copy of {name}, whose own VM {id} is gone");
                let hint = format!(
                    "if it is meant to be {name}, restore it under the id {id} and delete VM {copy}; if not, remove \
                     its tag {tag}, and see that its MAC address and IP address are its own"
                );
                return Err(Refusal::new(RULE, message, hint).into());
            }
        }
        Ok(())
    }
}
