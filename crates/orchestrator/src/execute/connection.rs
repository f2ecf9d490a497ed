//! Keeping a connection to the API server while control planes come and go.

use std::time::Duration;

use anyhow::Result;
use system::{Probe, wait_until};
use tokio::time::Instant;

use crate::execute::executor::{API_LIMIT, Executor};

fn answer(answers: bool) -> Probe<()> {
    Probe::of(answers.then_some(()).ok_or("it does not answer"))
}

impl Executor<'_> {
    pub(super) async fn await_api(&self, limit: Duration) -> Result<()> {
        wait_until("the API server", limit, || async {
            let running = self.seen.borrow().running_control_planes();
            Ok(answer(self.world.api.connect(running).await?))
        })
        .await
    }

    /// Moves to the kubeconfig that the control plane `name` has now, with its new certificate and the endpoint.
    pub(super) async fn reconnect(&self, name: &str) -> Result<()> {
        if self.topology.has_own_distribution() {
            self.await_api(API_LIMIT).await?;
            return self.world.api.acquire_lease().await;
        }
        let (instance, api, started) = (self.instance(name)?, self.world.api, Instant::now());
        wait_until("the API server", API_LIMIT, || async {
            // The virtual IP may be on its way to another control plane.
            let is_settled = || api.uses_endpoint() || started.elapsed() > Duration::from_secs(20);
            Ok(answer(api.reconnect(&instance, None).await? && is_settled()))
        })
        .await?;
        api.acquire_lease().await
    }

    /// Passes the virtual IP on, if the machine can still be told to.
    pub(super) async fn release_virtual_ip(&self, name: &str) -> Result<()> {
        if self.topology.has_endpoint() && self.facts(name).is_ok() && self.control_plane(name)?.name != name {
            self.world.nodes.release_virtual_ip(&self.host(name)?).await?;
        }
        Ok(())
    }
}
