//! Taking a node out of the cluster.

use anyhow::Result;
use engine::Progress;
use model::Disruption;
use project::Role;

use crate::execute::executor::Executor;

impl Executor<'_> {
    pub(super) async fn remove_node(&self, name: &str, progress: &Progress) -> Result<()> {
        self.require_quorum(name, Disruption::Removal).await?;
        self.drain(name, progress).await?;
        let is_worker = self.instance(name).is_ok_and(|instance| instance.tags.role == Role::Worker);
        if !is_worker && !self.topology.has_own_distribution() {
            progress.say("leaving etcd");
            self.release_virtual_ip(name).await?;
            self.leave_etcd(name).await?;
            self.note_restart();
            self.reconnect(&self.control_plane(name)?.name).await?;
        }
        self.world.api.delete_node(name).await
    }
}
