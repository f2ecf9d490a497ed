//! Forming a cluster on its first control plane.

use anyhow::Result;
use engine::Progress;
use model::{Membership, NodeSpec};

use crate::execute::executor::Executor;

impl Executor<'_> {
    pub(super) async fn init_cluster(&self, spec: &NodeSpec, progress: &Progress) -> Result<()> {
        let (name, node) = (&spec.machine.name, self.settings(spec)?);
        let facts = self.facts(name)?;
        if facts.membership != Membership::Member {
            self.world.workstation.require_no_restore_left()?;
            progress.say("kubeadm init");
            let (facts, kubeconfig) = self.world.nodes.init(&self.host(name)?, &node, &facts).await?;
            self.note_facts(name, facts)?;
            self.world.api.reconnect(&self.instance(name)?, Some(&kubeconfig)).await?;
        }
        self.await_cluster(std::slice::from_ref(spec), progress).await
    }
}
