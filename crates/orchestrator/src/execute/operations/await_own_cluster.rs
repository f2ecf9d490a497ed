//! Waiting until the user's own distribution has a cluster that answers.

use anyhow::Result;
use engine::Progress;
use system::wait_until;

use crate::execute::executor::{API_LIMIT, Executor};

impl Executor<'_> {
    pub(super) async fn await_own_cluster(&self, name: &str, progress: &Progress) -> Result<()> {
        progress.say(format!("waiting until it answers to the kubeconfig on {name}"));
        let (machine, api) = (self.instance(name)?, self.world.api);
        wait_until("the API server", API_LIMIT, || api.connect_through(&machine)).await?;
        // From here on, no plan takes this machine for one that holds nothing.
        self.world.nodes.note_own_distribution(&self.host(name)?).await?;
        self.refresh_facts(name).await?;
        api.acquire_lease().await?;
        let nodes = api.nodes().await?;
        self.seen.borrow_mut().see_nodes(nodes);
        Ok(())
    }
}
