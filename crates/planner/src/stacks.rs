//! The steps of stacks.

use engine::{Action, Finding};
use model::{Loss, ResourceAction, ResourceChange, StackState, Step, StepId, Target};
use project::Project;
use yaml::path;

use crate::Planner;

/// How many changes that lose nothing a step's reason names.
const NAMED: usize = 5;

impl Planner<'_> {
    /// The stacks' steps with their own `needs`, and the errors of those that `protect` forbids.
    pub(crate) fn stacks(&self, destroys: bool) -> (Vec<Step>, Vec<Finding>) {
        let (project, all) = (&self.desired.project, &self.seen.stacks);
        let steps = all.iter().map(|(name, state)| self.stack(name, state, destroys));
        (steps.collect(), all.iter().filter_map(|(name, state)| protected(project, name, state)).collect())
    }

    fn stack(&self, name: &str, state: &StackState, destroys: bool) -> Step {
        let id = StepId::from(Target::Stack(name));
        let needs = self.desired.needs(&id);
        let has = |action| state.resources().iter().any(|change| change.action == action);
        let step = match state {
            StackState::Waiting => Step::new(&id, Action::Deferred, known_once(&needs)),
            StackState::Broken => Step::new(&id, Action::Deferred, "it cannot be planned"),
            StackState::Settled => Step::new(&id, Action::None, if destroys { "it has nothing" } else { "up to date" }),
            StackState::Changing { resources, is_new } => {
                let action = match *is_new {
                    _ if destroys => Action::Delete,
                    _ if has(ResourceAction::Replace) => Action::Replace,
                    true if has(ResourceAction::Create) => Action::Create,
                    _ => Action::Update,
                };
                Step::new(&id, action, reason(resources, destroys)).destroys(
                    resources.iter().filter(|one| one.is_destructive()).map(|one| Loss::Resource(one.address.clone())),
                )
            }
        };
        step.needs(needs)
    }
}

/// The error if the stack `name` is protected from what would be done to it.
fn protected(project: &Project, name: &str, state: &StackState) -> Option<Finding> {
    let lost = state.resources().iter().filter(|change| change.is_destructive());
    let lost: Vec<_> = lost.map(ToString::to_string).collect();
    (project.spec.stacks[name].protect && !lost.is_empty()).then(|| {
        Finding::error("protected", format!("the stack `{name}` is protected, and this would {}", lost.join(", ")))
            .hint("if you mean it, remove `protect` from the stack")
            .unit(Target::Stack(name).to_string())
            .at(project.locate(&path!["stacks", name, "protect"]))
    })
}

/// The reason of a step that waits for the steps `ids`.
pub(crate) fn known_once(ids: &[StepId]) -> String {
    let ids: indexmap::IndexSet<_> = ids.iter().map(|id| &**id).collect();
    format!("known after {}", Vec::from_iter(ids).join(", "))
}

/// An `apply` names every loss.
fn reason(resources: &[ResourceChange], destroys: bool) -> String {
    let (lost, others): (Vec<_>, Vec<_>) = resources.iter().partition(|change| change.is_destructive() && !destroys);
    let mut parts: Vec<_> = lost.iter().chain(others.iter().take(NAMED)).map(ToString::to_string).collect();
    parts.extend((others.len() > NAMED).then(|| format!("and {} more", others.len() - NAMED)));
    if parts.is_empty() { "its outputs change".to_owned() } else { engine::secrets::redact(&parts.join("; ")) }
}
