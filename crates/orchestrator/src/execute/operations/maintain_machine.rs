//! Updating a node's packages, and rebooting it from within, which needs nothing of its provider.

use std::time::Duration;

use anyhow::{Result, ensure};
use engine::Progress;
use model::{Disruption, Reboot, Tags};
use nodes::Moment;
use system::{Probe, wait_until};
use tokio::time::sleep;

use crate::execute::executor::Executor;

/// A server's firmware alone may take ten minutes.
const REBOOT_LIMIT: Duration = Duration::from_secs(1200);
const PAUSE: Duration = Duration::from_secs(2);

impl Executor<'_> {
    pub(super) async fn maintain_machine(
        &self,
        tags: &Tags,
        updates_os: bool,
        reboot: Reboot,
        drains: bool,
        progress: &Progress,
    ) -> Result<()> {
        let (name, mut is_needed) = (&tags.name, false);
        if updates_os {
            // A package may restart containerd.
            self.require_quorum(name, Disruption::Restart).await?;
            progress.say("updating its packages");
            is_needed = self.world.nodes.update_os(&self.host(name)?).await?;
        }
        match reboot {
            Reboot::ByProvider => self.update_machine(tags, true, drains, progress).await,
            Reboot::IfNeeded if !is_needed => {
                progress.say("it needs no reboot");
                self.update_machine(tags, false, false, progress).await
            }
            Reboot::IfNeeded | Reboot::Always => {
                self.before_reboot(name, drains, progress).await?;
                progress.say("rebooting");
                self.world.nodes.reboot(&self.host(name)?).await?;
                self.await_reboot(tags, progress).await?;
                self.update_machine(tags, false, false, progress).await?;
                self.after_reboot(tags).await
            }
        }
    }

    async fn await_reboot(&self, tags: &Tags, progress: &Progress) -> Result<()> {
        let (machines, nodes) = (self.world.machines, self.world.nodes);
        let look = async || {
            sleep(PAUSE).await;
            // A container that reboots stays off, and another machine may come back with a new address.
            let instance = machines.update(tags, progress).await?;
            let facts = nodes.facts(&machines.host(&instance), Moment::Now).await?;
            ensure!(!facts.owes_reboot(), "it has not gone down");
            Ok(())
        };
        wait_until("it to reboot", REBOOT_LIMIT, || async { Ok(Probe::of(look().await)) }).await
    }
}
