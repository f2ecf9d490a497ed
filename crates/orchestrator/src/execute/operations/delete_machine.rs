//! Deleting a machine.

use anyhow::Result;
use engine::Progress;

use crate::execute::executor::Executor;

impl Executor<'_> {
    pub(super) async fn delete_machine(&self, name: &str, progress: &Progress) -> Result<()> {
        if self.seen.borrow().running_control_planes().iter().any(|instance| instance.tags.name == name) {
            self.world.workstation.rescue_backup_key(&self.host(name)?).await?;
        }
        self.world.machines.delete(name, progress).await?;
        self.world.machines.unpin(name)?;
        self.seen.borrow_mut().machines.remove(name);
        self.seen.borrow_mut().pod_ranges.remove(name);
        self.write_firewall().await?;
        self.write_routes().await
    }
}
