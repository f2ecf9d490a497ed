//! Restarting a control plane with other settings or new certificates.

use anyhow::Result;
use engine::Progress;
use model::{Disruption, NodeSpec};

use crate::execute::executor::Executor;

impl Executor<'_> {
    pub(super) async fn reconfigure_control_plane(&self, spec: &NodeSpec, progress: &Progress) -> Result<()> {
        let name = &spec.machine.name;
        self.require_quorum(name, Disruption::Restart).await?;
        progress.say("restarting its components");
        self.world.nodes.reconfigure(&self.host(name)?, &self.settings(spec)?, &self.facts(name)?).await?;
        self.refresh_facts(name).await?;
        self.note_restart();
        self.reconnect(name).await
    }
}
