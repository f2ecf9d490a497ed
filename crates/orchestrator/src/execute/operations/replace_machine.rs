//! Deleting a machine and making it anew.

use anyhow::Result;
use engine::Progress;
use model::Tags;

use crate::execute::executor::Executor;

impl Executor<'_> {
    pub(super) async fn replace_machine(&self, tags: &Tags, has_cluster: bool, progress: &Progress) -> Result<()> {
        if has_cluster {
            self.remove_node(&tags.name, progress).await?;
        }
        self.world.machines.delete(&tags.name, progress).await?;
        self.seen.borrow_mut().machines.remove(&tags.name);
        self.await_boot(self.world.machines.create(tags, progress).await?, progress).await
    }
}
