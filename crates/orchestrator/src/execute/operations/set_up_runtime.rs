//! Giving a machine containerd and the kubelet.

use anyhow::Result;
use engine::Progress;
use model::{Membership, NodeSpec};

use crate::execute::executor::Executor;

impl Executor<'_> {
    pub(super) async fn set_up_runtime(&self, spec: &NodeSpec, progress: &Progress) -> Result<()> {
        let (name, node) = (&spec.machine.name, self.settings(spec)?);
        self.world.machines.booted(name).await?;
        let facts = self.facts(name)?;
        if let Err(error) = self.world.nodes.set_up(&self.host(name)?, &node, &facts, progress).await {
            self.filter_ports_of_failed(name).await;
            return Err(error);
        }
        if facts.membership == Membership::Member {
            self.note_set_up(name).await;
            return self.refresh_facts(name).await.map(drop);
        }
        // Before it serves anything, and whatever becomes of the other machines.
        self.filter_ports(name).await?;
        self.note_set_up(name).await;
        if facts.cluster().is_none() && facts.membership == Membership::Outside {
            self.untouched.borrow_mut().insert(name.clone());
        }
        self.write_firewall().await?;
        // In a cluster that is at work, a new node gets pods at once, and cannot wait for the steps of all nodes.
        if self.seen.borrow().cluster.is_some() { self.write_routes().await } else { Ok(()) }
    }
}
