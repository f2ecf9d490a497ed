//! The lock in a VM's settings, which a backup, snapshot, clone or migration holds while it runs.

use anyhow::{Context, Result};

use super::Proxmox;
use super::failure::{Failure, retrying};
use super::vm::Vm;

/// The one lock that stays until the VM is started. Such a VM can be deleted as it is.
const HIBERNATED: &str = "suspended";

impl Vm<'_> {
    pub fn is_hibernated(&self) -> bool {
        self.config.get("lock") == HIBERNATED
    }

    /// The lock that a task holds, or has left behind.
    pub fn lock(&self) -> Option<&str> {
        Some(self.config.get("lock")).filter(|lock| !lock.is_empty() && *lock != HIBERNATED)
    }

    pub fn way_to_unlock(&self) -> String {
        format!("if no task is at work on it, run `qm unlock {}` on {}", self.record.id, self.host)
    }
}

impl Proxmox {
    /// `vm` once it has no lock. It is read anew each time, since a migration ends on another host.
    pub(super) async fn unlocked<'a>(&'a self, vm: Vm<'a>) -> Result<Vm<'a>> {
        if vm.lock().is_none() {
            return Ok(vm);
        }
        retrying(async || {
            let now = self.vm(vm.name()).await?.with_context(|| format!("{} is gone", vm.name()))?;
            match now.lock() {
                Some(lock) => Err(Failure::said(&format!("VM is locked ({lock}); {}", now.way_to_unlock())).into()),
                None => Ok(now),
            }
        })
        .await
    }
}
