//! Waiting until a node is Ready.

use anyhow::{Result, bail, ensure};
use engine::Progress;
use model::Membership;
use nodes::Moment;
use system::{GaveUp, Probe, wait_until};

use crate::execute::executor::{API_LIMIT, Executor};

impl Executor<'_> {
    pub(super) async fn await_node(&self, name: &str, progress: &Progress) -> Result<()> {
        progress.say("waiting until the node is Ready");
        let (host, facts, nodes) = (self.host(name)?, self.facts(name)?, self.world.nodes);
        ensure!(facts.membership == Membership::Member, "it has not joined the cluster: run `apply`");
        if !facts.idle_static_pods().is_empty() {
            wait_until("the control plane", API_LIMIT, || async {
                let facts = nodes.facts(&host, Moment::Now).await?;
                facts.exited().next().map_or(Ok(()), Err)?;
                let idle = facts.idle_static_pods().first();
                Ok(idle.map_or(Probe::Ready(()), |name| Probe::Waiting(format!("{name} does not run"))))
            })
            .await?;
        }
        let ready = self.world.api.await_ready(name, &facts, self.cluster()?.kube_proxy);
        match self.unless_exited(std::slice::from_ref(&host), |_| true, ready).await {
            Err(error) if error.is::<GaveUp>() => {
                let log = nodes.kubelet_log(&host).await.unwrap_or_default();
                bail!("{error:#}\nthe kubelet's last lines:\n{}", log.trim_end())
            }
            ended => ended,
        }
    }
}
