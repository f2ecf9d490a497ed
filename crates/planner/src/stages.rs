//! Where stacks and playbooks go among the other steps.

use std::collections::{HashMap, HashSet};

use engine::{Action, Finding};
use model::{Step, StepId, Target};
use project::Stage;
use yaml::path;

use crate::Planner;

/// `ids`, and those of all steps that they need.
pub(crate) fn with_needs(steps: &[Step], ids: impl IntoIterator<Item = StepId>) -> HashSet<StepId> {
    let by_id: HashMap<_, _> = steps.iter().map(|step| (&step.id, step)).collect();
    let (mut found, mut pending) = (HashSet::new(), Vec::from_iter(ids));
    while let Some(id) = pending.pop() {
        let needs = by_id.get(&id).map_or(&[][..], |step| &step.needs);
        if found.insert(id) {
            pending.extend(needs.iter().cloned());
        }
    }
    found
}

pub(crate) fn is_addon(id: &str) -> bool {
    model::UnitKind::of(id) == model::UnitKind::Addon
}

fn is_stack(id: &StepId) -> bool {
    matches!(id.target(), Target::Stack(_))
}

/// Lets the steps that `follows` picks wait for `id`, but for those that it waits for itself.
fn put_before(steps: &mut [Step], id: &StepId, follows: impl Fn(&Step) -> bool) {
    let earlier = with_needs(steps, [id.to_owned()]);
    for step in steps.iter_mut().filter(|step| !earlier.contains(&step.id) && follows(step)) {
        step.needs.push(id.to_owned());
    }
}

fn ids(steps: &[Step], pick: impl Fn(&Step) -> bool) -> Vec<StepId> {
    steps.iter().filter(|step| pick(step)).map(|step| step.id.clone()).collect()
}

impl Planner<'_> {
    /// The ids among `steps` that `need` stands for: an entry point or add-on stands for all that it leads to.
    pub fn meant_by(&self, need: &StepId, steps: &[Step]) -> Vec<StepId> {
        ids(steps, |step| step.id == *need || *need == self.owner(&step.id))
    }

    /// Turns the `needs` that users gave their stacks and playbooks into steps, and returns errors for the others.
    pub(crate) fn resolve_needs(&self, own: &mut [Step], others: &[Step]) -> Vec<Finding> {
        let (project, all) = (&self.desired.project, [others, own].concat());
        let mut findings = Vec::new();
        for step in own {
            for need in std::mem::take(&mut step.needs) {
                let meant = self.meant_by(&need, &all);
                if meant.is_empty() && project.awaited_by_cluster().is_some() {
                    step.needs.extend(self.meant_by(&Target::Cluster.into(), &all));
                } else if meant.is_empty() {
                    let (kind, name) = step.id.split_once('/').unwrap_or_default();
                    let near = engine::closest(&need, all.iter().map(|step| &*step.id));
                    let finding = Finding::error("project-file", format!("there is no `{need}` to wait for"))
                        .at(project.locate(&path![&format!("{kind}s"), name, "needs"]));
                    findings.push(Finding { hint: near.map(|near| format!("did you mean `{near}`?")), ..finding });
                }
                step.needs.extend(meant);
            }
        }
        findings
    }

    /// Puts each playbook after its stage and before the next, and those of one stage in the order written.
    pub(crate) fn place_playbooks(&self, steps: &mut [Step]) {
        let mut playbooks: Vec<_> = self.desired.project.spec.playbooks.iter().collect();
        playbooks.sort_by_key(|(_, playbook)| playbook.after);
        let playbooks: Vec<_> = playbooks
            .into_iter()
            .map(|(name, playbook)| (StepId::from(Target::Playbook(name)), playbook.after))
            .collect();
        for (id, after) in &playbooks {
            let stays = |step: &Step| step.action != Action::Delete;
            let earlier = ids(steps, |step| stays(step) && self.stage(&step.id).is_some_and(|stage| stage <= *after));
            steps.iter_mut().filter(|step| step.id == *id).for_each(|step| step.needs.extend(earlier.clone()));
        }
        for (position, (id, after)) in playbooks.iter().enumerate() {
            put_before(steps, id, |step| {
                self.stage(&step.id).is_some_and(|stage| stage > *after)
                    || playbooks[position..].iter().any(|(later, _)| *later == step.id)
            });
        }
    }

    fn stage(&self, id: &StepId) -> Option<Stage> {
        Some(match id.target() {
            Target::Stack(_) | Target::Playbook(_) | Target::Wave(_) => return None,
            Target::Provider(_) | Target::Machine(_) => Stage::Machines,
            Target::Cluster if self.desired.project.awaited_by_cluster().is_some() => Stage::Machines,
            Target::Unit(id) if is_addon(id) => Stage::Addons,
            Target::Unit(_) | Target::RemovedUnits => Stage::Workloads,
            _ => Stage::Kubernetes,
        })
    }
}

/// A stack that needs nothing but stacks comes before all other kinds of step.
pub(crate) fn place_stacks(steps: &mut [Step]) {
    for id in ids(steps, |step| is_stack(&step.id)) {
        if with_needs(steps, [id.clone()]).iter().all(is_stack) {
            put_before(steps, &id, |step| !is_stack(&step.id) && step.needs.iter().all(is_stack));
        }
    }
}

/// Orders the deletions of `destroy`, given what each step `needs` in the project. The engine turns the edges around.
pub(crate) fn place_deletions(steps: &mut [Step], needs: impl Fn(&StepId) -> Vec<StepId>) {
    let deleted = ids(steps, |step| step.action == Action::Delete);
    // Through steps that have nothing to delete, too.
    let rests_on = |id: &StepId| {
        let (mut found, mut pending) = (HashSet::new(), needs(id));
        while let Some(need) = pending.pop() {
            if found.insert(need.clone()) {
                pending.extend(needs(&need));
            }
        }
        found
    };
    let foundations: HashMap<_, _> = deleted.iter().map(|id| (id.clone(), rests_on(id))).collect();
    let (stacks, others): (Vec<_>, Vec<_>) = deleted.iter().partition(|id| is_stack(id));
    for &id in &stacks {
        put_before(steps, id, |step| foundations.get(&step.id).is_some_and(|below| below.contains(id)));
    }
    // A stack that rests on the cluster in any way goes while all of that is still there.
    let (late, early): (Vec<_>, Vec<_>) =
        stacks.into_iter().partition(|id| foundations[*id].iter().any(|need| !is_stack(need)));
    early.iter().for_each(|id| put_before(steps, id, |step| others.contains(&&step.id)));
    if !late.is_empty() {
        others.iter().for_each(|id| put_before(steps, id, |step| late.contains(&&step.id)));
    }
}
