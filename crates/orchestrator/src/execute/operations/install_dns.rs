//! Installing CoreDNS, and taking it and kube-proxy to the cluster's version.

use anyhow::Result;

use crate::execute::executor::Executor;

impl Executor<'_> {
    pub(super) async fn install_dns(&self) -> Result<()> {
        let (host, cluster, nodes, api) = (self.control_plane("")?, self.cluster()?, self.world.nodes, self.world.api);
        // Only now do all nodes have the new kube-proxy's image. DNS notes the version, so it goes second.
        if api.dns().await?.is_some_and(|dns| dns.version != cluster.version.to_string()) && cluster.kube_proxy {
            nodes.install_kube_proxy(&host).await?;
        }
        let (manifest, facts) = (nodes.dns_manifest(&host).await?, self.facts(&host.name)?);
        api.install_dns(&manifest, &nodes.corefile(&facts), facts.version.as_ref()).await
    }

    /// Observes all that its step rests on.
    pub async fn refresh_dns(&self) -> Result<()> {
        self.refresh_facts(&self.control_plane("")?.name).await?;
        let dns = self.world.api.dns().await?;
        self.seen.borrow_mut().cluster.get_or_insert_default().dns = dns;
        Ok(())
    }
}
