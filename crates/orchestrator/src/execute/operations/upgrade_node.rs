//! Taking a node to another version of Kubernetes.

use anyhow::Result;
use engine::Progress;
use model::{Disruption, NodeSpec};
use project::Role;

use crate::execute::executor::Executor;

impl Executor<'_> {
    pub(super) async fn upgrade_node(
        &self,
        spec: &NodeSpec,
        is_first: bool,
        drains: bool,
        progress: &Progress,
    ) -> Result<()> {
        let (name, nodes, is_control_plane) =
            (&spec.machine.name, self.world.nodes, spec.machine.role == Role::ControlPlane);
        let (host, node) = (self.host(name)?, self.settings(spec)?);
        self.require_quorum(name, Disruption::Restart).await?;
        progress.say("kubeadm upgrade");
        nodes.upgrade(&host, &node, &self.facts(name)?, is_first).await?;
        if is_control_plane {
            self.reconnect(name).await?;
            // Its own drain comes next, and may move CoreDNS.
            self.note_restart();
        }
        if drains {
            self.drain(name, progress).await?;
        }
        progress.say("restarting the kubelet");
        nodes.restart_kubelet(&host).await?;
        if is_control_plane {
            self.world.api.await_static_pods(name).await?;
            nodes.await_api_server(&host, &node).await?;
            self.note_restart();
        }
        nodes.finish_upgrade(&host, &node).await?;
        self.refresh_facts(name).await.map(drop)
    }
}
