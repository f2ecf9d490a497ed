//! What a failed attempt or a vanished machine has left in a state.

use anyhow::Result;
use engine::{Finding, Refusal};

use super::Modules;
use super::record::Record;

impl Modules {
    /// The names in `records` that are no whole machine, and that no `create` will come back to.
    pub(super) async fn abandoned(&self, records: &[Record]) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for machine in records.iter().filter_map(Record::machine) {
            if self.root.context.machine(&machine.name).is_none() && self.found(machine).await?.is_none() {
                names.push(machine.name.clone());
            }
        }
        Ok(names)
    }

    /// Those of them that `prepare` deletes.
    pub(super) async fn sweepable(&self, records: &[Record]) -> Result<Vec<String>> {
        if self.root.kind.lender.is_some() { Ok(Vec::new()) } else { self.abandoned(records).await }
    }

    /// A warning for each half-made machine whose step begins by destroying it, which that step does not tell.
    pub(super) async fn second_attempts(&self) -> Result<Vec<Finding>> {
        let mut names = self.root.names().await?;
        names.retain(|name| !self.is_noted(name) && self.root.context.machine(name).is_some());
        let records = self.records(&names).await?;
        let half_made = records.iter().filter_map(Record::machine).filter(|machine| machine.made.is_none());
        let warn = |name: &str| {
            let message = format!("{name} was left half made; the module destroys what it made, and tries again");
            Finding::warning("machine-state", message).hint("it never was a node; save what you put there yourself")
        };
        Ok(half_made.map(|machine| warn(&machine.name)).collect())
    }

    /// A machine whose deployment failed is soon released by someone, and may by now be another person's.
    pub(super) fn unsafe_release(&self, name: &str, lender: &str) -> Refusal {
        let message =
            format!("an earlier attempt at {name} took a {lender} machine, which may be somebody else's by now");
        Refusal::new("machine-state", message, self.way_to_drop(name, lender))
    }

    pub(super) fn way_to_drop(&self, name: &str, lender: &str) -> String {
        format!(
            "release that machine in {lender} if it is still yours. Then, in {}, run `tofu init` with each `backend` \
             setting as -backend-config, and `tofu workspace delete -force {}`, which releases nothing",
            self.root.path("").display(),
            self.root.workspace(name)
        )
    }
}
