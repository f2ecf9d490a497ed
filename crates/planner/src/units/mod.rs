//! Where add-ons and workloads go in the graph.

mod obstacles;
mod operation;
mod order;
#[cfg(test)]
pub(crate) mod properties;
mod steps;

use std::collections::HashMap;

use engine::Action;
use model::{Step, StepId, Target, UnitId};

use crate::Planner;
use crate::stacks::known_once;
use crate::stages::{is_addon, with_needs};

pub use obstacles::{followed_units, unit_obstacles};
pub use operation::{confirm_unit, replan_unit};
pub use steps::plan_units;

impl Planner<'_> {
    /// Places the `steps` of all units. The network's come before the nodes are Ready, other add-ons after, and
    /// workloads last. An add-on may need a workload by way of a stack or playbook among `own`.
    pub(crate) fn place_units(&self, steps: Vec<Step>, own: &[Step]) -> Vec<Step> {
        let all = [&steps, own].concat();
        let network = with_needs(&all, self.desired.network_unit());
        let addons: Vec<_> =
            steps.iter().filter(|step| is_addon(&step.id)).map(|step| (step.id.clone(), step.action)).collect();
        let before_addons = with_needs(&all, addons.iter().map(|(id, _)| id.clone()));
        let (joins, cluster) = match self.desired.project.awaited_by_cluster() {
            None => (self.machines().map(|machine| Target::Join(&machine.name).into()).collect(), self.cluster_steps()),
            Some(_) => {
                let stand_in: Vec<_> = self.awaited_cluster().into_iter().map(|step| step.id).collect();
                (stand_in.clone(), stand_in)
            }
        };
        let place = |step: Step| {
            let (id, leaves) = (step.id.clone(), step.action == Action::Delete);
            if network.contains(&id) {
                return step.needs(&joins);
            }
            let rests_on_addons = !is_addon(&id) && !before_addons.contains(&id);
            let addons = addons.iter().filter(|(_, action)| rests_on_addons && (leaves || *action != Action::Delete));
            step.needs(&cluster).needs(addons.map(|(id, _)| id)).needs(self.desired.network_unit())
        };
        steps.into_iter().map(place).collect()
    }

    pub(crate) fn unit_steps(&self) -> Vec<Step> {
        let units = &self.desired.units;
        // After a restart the API server still has its pods' status from before.
        let restarts = self.machines().any(|machine| self.is_unknown(machine));
        match &self.seen.cluster {
            _ if !self.has_cluster() => plan_units(units, None),
            Some(cluster) if !restarts => plan_units(units, Some(&cluster.workloads)),
            _ => {
                let defer = |id: StepId| Step::new(id, Action::Deferred, "known once the cluster is up");
                let removed = defer(Target::RemovedUnits.into()).needs(units.iter().map(|unit| &unit.id));
                let steps = plan_units(units, None).into_iter().map(|step| match step.id.is_barrier() {
                    true => step,
                    false => defer(step.id).needs(step.needs),
                });
                steps.chain([removed]).collect()
            }
        }
    }

    /// Gives the units' `steps` their stacks and playbooks, and defers those that await an output. Returns their ids.
    pub(crate) fn await_outputs(&self, steps: &mut [Step]) -> Vec<StepId> {
        let project = &self.desired.project;
        let awaited = |id: &str| Some(StepId::from(Target::Stack(&project.awaited_by(self.owner(id))?.stack)));
        let any = self.desired.units.iter().find_map(|unit| awaited(&unit.id));
        let mut deferred = Vec::new();
        for position in (0..steps.len()).filter(|_| any.is_some()) {
            let Step { id, action, .. } = &steps[position];
            let stack = match self.parents().contains_key(id.as_str()) {
                true => {
                    awaited(id).or_else(|| with_needs(steps, [id.clone()]).iter().filter_map(|id| awaited(id)).min())
                }
                // Nothing is pruned until every unit has its values.
                false => any.clone().filter(|_| *action == Action::None && !id.is_barrier()),
            };
            if let Some(stack) = stack {
                let step = &mut steps[position];
                step.cancel(Action::Deferred);
                step.reason = known_once(&[stack]);
                deferred.push(step.id.clone());
            }
        }
        for step in steps {
            let is_own = |need: &StepId| matches!(need.target(), Target::Stack(_) | Target::Playbook(_));
            step.needs.extend(self.desired.needs(self.owner(&step.id)).into_iter().filter(is_own));
        }
        deferred
    }

    /// The id of the add-on or workload in the project file that the unit `id` comes from.
    pub(crate) fn owner<'s>(&'s self, id: &'s str) -> &'s str {
        let parent = |id: &&str| self.parents().get(*id)?.as_deref();
        let top = std::iter::successors(Some(id), parent).take(self.desired.units.len() + 1).last().unwrap_or(id);
        top.strip_suffix("-setup").filter(|addon| is_addon(addon)).unwrap_or(top)
    }

    fn parents(&self) -> &HashMap<UnitId, Option<UnitId>> {
        let units = &self.desired.units;
        self.parents.get_or_init(|| units.iter().map(|unit| (unit.id.clone(), unit.parent.clone())).collect())
    }
}
