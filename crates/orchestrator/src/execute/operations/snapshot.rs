//! Keeping what a failed upgrade can be restored from.

use anyhow::Result;
use engine::Progress;

use crate::execute::executor::Executor;

impl Executor<'_> {
    pub(super) async fn snapshot(&self, file: &str, progress: &Progress) -> Result<()> {
        let (host, all) =
            (self.control_plane("")?, Vec::from_iter(self.control_planes().into_iter().map(|(host, _)| host)));
        self.world.workstation.snapshot(&host, &self.facts(&host.name)?, &all, file, progress).await
    }
}
