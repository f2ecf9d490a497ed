//! Waiting until the user's own distribution has made a machine a node.

use anyhow::Result;
use engine::Progress;
use model::NodeMetadata;
use system::{Probe, wait_until};

use crate::execute::executor::{API_LIMIT, Executor};

impl Executor<'_> {
    pub(super) async fn await_join(
        &self,
        name: &str,
        metadata: &NodeMetadata,
        authorized_keys: &[String],
        awaits_ready: bool,
        progress: &Progress,
    ) -> Result<()> {
        let (host, nodes, api) = (self.host(name)?, self.world.nodes, self.world.api);
        // The others' firewalls must let it in before it can work.
        self.note_set_up(name).await;
        self.write_firewall().await?;
        nodes.write_keys(&host, authorized_keys).await?;
        progress.say("waiting until it has joined");
        wait_until("the node to register", API_LIMIT, || async {
            Ok(Probe::of(api.node(name).await?.ok_or_else(|| {
                format!("the cluster has no node {name}; its `userdata` or a playbook must join it under that name")
            })))
        })
        .await?;
        nodes.note_own_distribution(&host).await?;
        self.refresh_facts(name).await?;
        api.label_node(name, &self.instance(name)?.complete(metadata.clone())).await?;
        if awaits_ready { self.await_node(name, progress).await } else { Ok(()) }
    }
}
