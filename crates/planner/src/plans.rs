//! The plans of `apply` and `destroy`.

use std::collections::BTreeSet;

use anyhow::Result;
use engine::{Action, Finding};
use model::{Plan, Step, StepId, Target};

use crate::stacks::known_once;
use crate::{Planner, stages};

/// A plan, and what stands in its way.
pub struct Planned {
    /// The steps.
    pub plan: Plan,
    /// What forbids running it.
    pub conflicts: Vec<Finding>,
    /// The deferred steps that await a stack.
    pub awaiting: BTreeSet<StepId>,
}

impl Planner<'_> {
    /// The plan of `apply`.
    pub fn apply(&self) -> Result<Planned> {
        let project = &self.desired.project;
        let (mut own, mut conflicts) = self.stacks(false);
        own.extend(project.spec.playbooks.keys().map(|name| self.playbook(name)));
        let is_ours = !self.is_external() && project.awaited_by_cluster().is_none() && !project.has_only_stacks();
        let mut steps = if is_ours { self.own_cluster() } else { self.awaited_cluster().into_iter().collect() };
        let mut units = self.unit_steps();
        let mut awaiting = BTreeSet::from_iter(self.await_outputs(&mut units));
        let awaits = |step: &&Step| {
            step.action == Action::Deferred
                && (matches!(step.id.target(), Target::Stack(_)) || project.awaited_by(&step.id).is_some())
        };
        awaiting.extend(own.iter().chain(&steps).filter(awaits).map(|step| step.id.clone()));

        conflicts.extend(self.resolve_needs(&mut own, &[&steps[..], &units].concat()));
        steps.extend(self.place_units(units, &own));
        conflicts.extend(self.conflicts(&steps));
        let mut steps = [own, steps].concat();
        self.place_playbooks(&mut steps);
        stages::place_stacks(&mut steps);
        conflicts.extend(self.playbook_after_its_join(&steps));
        Ok(Planned { plan: self.with_operations(steps)?, conflicts, awaiting })
    }

    /// What stands for all of a cluster of ours while its hosts are not known.
    pub(crate) fn awaited_cluster(&self) -> Option<Step> {
        let project = &self.desired.project;
        let shaping = project.references().iter().filter(|used| used.shapes_cluster() && !self.is_external());
        let stacks: Vec<StepId> = shaping.map(|used| Target::Stack(&used.stack).into()).collect();
        let reason = format!("its hosts are {}", known_once(&stacks));
        (!stacks.is_empty()).then(|| Step::new(Target::Cluster, Action::Deferred, reason).needs(stacks))
    }

    /// The plan of `destroy`. Of an external cluster, only our units go.
    pub fn destroy(&self) -> Result<Planned> {
        let (mut own, mut conflicts) = self.stacks(true);
        own.extend(self.forgotten_playbooks());
        let steps = match self.seen.cluster {
            _ if !self.is_external() => self.teardown(),
            Some(_) => self.place_units(self.unit_steps(), &[]),
            None => Vec::new(),
        };
        conflicts.extend(self.protected(&steps));
        own.iter_mut().for_each(|step| step.needs.clear());
        let mut steps = [steps, own].concat();
        stages::place_deletions(&mut steps, |id| self.desired.needs(self.owner(id)));
        Ok(Planned { plan: self.with_operations(steps)?, conflicts, awaiting: BTreeSet::new() })
    }
}
