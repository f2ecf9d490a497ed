//! Planning `stop` and `start`.

use std::rc::Rc;

use anyhow::Result;
use engine::Refusal;
use model::Power;
use planner::Planner;
use render::Options;

use super::Change;
use crate::environment::Environment;

impl Environment {
    /// Refuses unless it has machines that their provider can turn off and on.
    pub fn require_power_switch(&self) -> Result<(), Refusal> {
        if self.is_external() {
            let message = "this cluster's machines are not hullwright's, so it cannot stop or start them";
            Err(Refusal::new("usage", message, "use whatever has made the cluster"))
        } else if !self.provider.capabilities().stops {
            let message = format!(
                "a provider of the type `{}` cannot stop or start machines",
                self.provider_kinds().join("` with `")
            );
            let hint = "`local`, `multipass` and `proxmox` can. Switch these by their own means; `apply` then waits for the cluster";
            Err(Refusal::new("usage", message, hint))
        } else if self.is_known {
            Ok(())
        } else {
            Err(self.no_cluster())
        }
    }

    /// Plans to give all machines this `power`. It renders nothing, so a broken workload is not in its way.
    pub async fn plan_power(&self, power: Power) -> Result<Change<'_>> {
        self.require_power_switch()?;
        let change = self.change_in(None, Rc::default(), &Options::default());
        let seen = if power == Power::Stopped { self.observe_inventory().await? } else { self.observe(&[]).await? };
        if seen.machines.is_empty() {
            return Err(self.no_cluster().into());
        }
        let planner = Planner::new(&change.desired, &seen);
        let plan = if power == Power::Stopped { planner.stop()? } else { planner.start()? };
        Ok(Change { plan, seen, switches_power: true, ..change })
    }
}
