//! Turning on encryption at rest in a cluster that exists.

use anyhow::{Result, bail, ensure};
use engine::Progress;
use model::NodeSpec;

use crate::execute::executor::{Executor, on_each};

const REWRITES: usize = 3;

impl Executor<'_> {
    pub(super) async fn encrypt_secrets(&self, specs: &[NodeSpec], progress: &Progress) -> Result<()> {
        let (nodes, etcd) = (self.world.nodes, self.control_plane("")?);
        let ours = specs.iter().map(|spec| self.settings(spec)).collect::<Result<Vec<_>>>()?;
        let hosts = specs.iter().map(|spec| self.host(&spec.machine.name)).collect::<Result<Vec<_>>>()?;
        let mut members = nodes.etcd_members(&etcd).await?.into_iter().filter_map(|member| member.address);
        if let Some(other) = members.find(|address| ours.iter().all(|node| node.address != *address)) {
            bail!(
                "{other} is a member of etcd and no control plane of the project's, so it could not read the Secrets"
            );
        }
        nodes.require_one_key(&hosts).await?;

        progress.say("waiting for the API servers to write with the key, which takes up to a minute");
        on_each(&ours, async |node| nodes.start_encrypting(&self.host(&node.machine.name)?, node).await).await?;

        progress.say("rewriting the Secrets");
        let mut left = nodes.unencrypted_secrets(&etcd).await?;
        for _ in 0..REWRITES {
            if !left.is_empty() {
                self.world.api.rewrite_secrets(&left).await?;
                left = nodes.unencrypted_secrets(&etcd).await?;
            }
        }
        ensure!(left.is_empty(), "these Secrets still lie in the clear: {}", left.join(", "));
        for host in &hosts {
            nodes.compact_etcd(host).await?;
        }
        self.world.workstation.encrypt_snapshots(&hosts, progress).await?;
        on_each(&hosts, |host| nodes.finish_encryption(host)).await
    }
}
