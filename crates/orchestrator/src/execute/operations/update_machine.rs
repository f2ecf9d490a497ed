//! Resizing, rebooting or starting a machine.

use std::time::Duration;

use anyhow::Result;
use engine::Progress;
use model::{Disruption, Tags};
use project::Role;
use tokio::time::sleep;

use crate::execute::executor::Executor;

const POWER_CHECK: Duration = Duration::from_secs(10);

impl Executor<'_> {
    pub(super) async fn update_machine(
        &self,
        tags: &Tags,
        reboots: bool,
        drains: bool,
        progress: &Progress,
    ) -> Result<()> {
        let (name, machines) = (&tags.name, self.world.machines);
        if reboots {
            self.before_reboot(name, drains, progress).await?;
        }
        let instance = machines.update(tags, progress).await?;
        // A machine that was shutting down when it was looked at is off a moment later, and must be started then.
        let keep_on = async {
            loop {
                sleep(POWER_CHECK).await;
                machines.update(tags, progress).await?;
            }
        };
        tokio::select! {
            biased;
            booted = self.await_boot(instance, progress) => booted,
            failed = keep_on => failed,
        }?;
        if self.facts(name)?.cluster().is_some() {
            self.filter_ports(name).await?;
        }
        if reboots { self.after_reboot(tags).await } else { Ok(()) }
    }

    pub(super) async fn before_reboot(&self, name: &str, drains: bool, progress: &Progress) -> Result<()> {
        self.require_quorum(name, Disruption::Restart).await?;
        if drains {
            self.drain(name, progress).await?;
        }
        self.release_virtual_ip(name).await
    }

    pub(super) async fn after_reboot(&self, tags: &Tags) -> Result<()> {
        // Our way to the API server, and with it the Lease's renewal, may have led through this machine.
        if tags.role == Role::ControlPlane {
            self.reconnect(&tags.name).await?;
            self.note_restart();
        }
        Ok(())
    }
}
