//! The plan: plain data that says what will be done, and in which order.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, anyhow, ensure};
use engine::{Action, graph};
use serde::{Deserialize, Serialize};

use crate::{Loss, Step, StepId, Topology, some_of};

/// Steps in an order in which they could run one by one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    steps: Vec<Step>,
    /// The inputs that all operations on nodes share. In each of them, a plan would grow with the square of its nodes.
    pub topology: Topology,
}

impl Plan {
    /// Orders `steps`, whose `needs` say what each thing rests on.
    ///
    /// An edge between two deletions is turned around: what rests on something goes before it does.
    pub fn new(mut steps: Vec<Step>) -> Result<Self> {
        let mut positions = HashMap::new();
        for (position, step) in steps.iter().enumerate() {
            ensure!(positions.insert(&step.id, position).is_none(), "two steps are named {}", step.id);
        }
        let mut needs = vec![BTreeSet::new(); steps.len()];
        for (position, step) in steps.iter().enumerate() {
            for id in &step.needs {
                let &need =
                    positions.get(id).with_context(|| format!("{} needs {id}, which is not in the plan", step.id))?;
                if step.action == Action::Delete && steps[need].action == Action::Delete {
                    needs[need].insert(position);
                } else {
                    needs[position].insert(need);
                }
            }
        }
        let ids: Vec<_> = steps.iter().map(|step| step.id.clone()).collect();
        let order = graph::order(steps.len(), |position| needs[position].iter().copied()).map_err(|cycles| {
            let members: Vec<_> = cycles[0].iter().map(|&position| &*ids[position]).collect();
            anyhow!("these steps wait for each other: {}", members.join(" → "))
        })?;
        for (step, needs) in steps.iter_mut().zip(needs) {
            step.needs = needs.into_iter().map(|need| ids[need].clone()).collect();
            if matches!(step.action, Action::None | Action::Deferred) {
                step.operation = None;
            }
        }
        Ok(Self {
            steps: order.into_iter().map(|position| steps[position].clone()).collect(),
            topology: Topology::default(),
        })
    }

    /// Every step, each after those it needs.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The steps that do something, or may.
    pub fn changes(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.action != Action::None)
    }

    /// Marks the step `id` as destructive, for `losses` that showed only after planning.
    pub fn escalate(&mut self, id: &str, losses: &[Loss]) {
        for step in self.steps.iter_mut().filter(|step| step.id == id) {
            step.reason += &format!("; deletes {}", some_of(losses));
            step.destroys.extend_from_slice(losses);
        }
    }

    /// Those of its steps that are in `ids`, and all that need one of them.
    pub fn with_dependants(&self, ids: &BTreeSet<StepId>) -> BTreeSet<StepId> {
        let mut found = BTreeSet::new();
        for step in &self.steps {
            if ids.contains(&step.id) || step.needs.iter().any(|need| found.contains(need)) {
                found.insert(step.id.clone());
            }
        }
        found
    }

    /// The plan less the steps in `ids` and all that need one of them.
    pub fn without(&self, ids: &BTreeSet<StepId>) -> Self {
        let dropped = self.with_dependants(ids);
        self.filtered(|step| !dropped.contains(&step.id))
    }

    /// Leaves the steps in `ids` with nothing to do, because they have been done.
    pub fn settle(&mut self, ids: &BTreeSet<StepId>) {
        for step in self.steps.iter_mut().filter(|step| ids.contains(&step.id)) {
            step.cancel(Action::None);
        }
    }

    /// The plan cut down to the steps in `ids` and all that they need.
    pub fn only(&self, ids: &[StepId]) -> Self {
        let mut kept: BTreeSet<_> = ids.iter().collect();
        for step in self.steps.iter().rev() {
            if kept.contains(&step.id) {
                kept.extend(&step.needs);
            }
        }
        self.filtered(|step| kept.contains(&step.id))
    }

    fn filtered(&self, keeps: impl Fn(&&Step) -> bool) -> Self {
        Self { steps: self.steps.iter().filter(keeps).cloned().collect(), topology: self.topology.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(id: &str, needs: &[&str]) -> Step {
        Step::new(id, Action::Create, "").needs(needs)
    }

    #[test]
    fn deletions_run_against_their_edges() {
        let delete = |id: &str, needs: &[&str]| Step { action: Action::Delete, ..step(id, needs) };
        let plan = Plan::new(vec![
            step("api", &[]),
            delete("network", &[]),
            delete("machine", &["network"]),
            delete("node", &["machine", "api"]),
        ])
        .unwrap();
        let order: Vec<_> = plan.steps().iter().map(|step| (&*step.id, step.needs.join(" "))).collect();
        assert_eq!(
            order,
            [("api", String::new()), ("node", "api".into()), ("machine", "node".into()), ("network", "machine".into())]
        );
    }

    #[test]
    fn a_plan_that_cannot_run_says_why() {
        let error = |steps| Plan::new(steps).unwrap_err().to_string();
        assert!(error(vec![step("a", &["b"]), step("b", &["c"]), step("c", &["a"])]).ends_with("a → b → c"));
        assert!(error(vec![step("a", &["b"])]).contains("not in the plan"));
        assert!(error(vec![step("a", &[]), step("a", &[])]).contains("two steps"));
    }

    #[test]
    fn only_keeps_what_is_needed() {
        let plan = Plan::new(vec![step("a", &[]), step("b", &["a"]), step("c", &["b"]), step("d", &["a"])]).unwrap();
        let kept: Vec<_> = plan.only(&[StepId::new("b")]).steps().iter().map(|step| step.id.clone()).collect();
        assert_eq!(kept, ["a", "b"]);
    }
}
