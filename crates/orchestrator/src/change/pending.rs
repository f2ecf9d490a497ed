//! A plan together with all that running it takes.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use check::ObjectDiff;
use engine::{Action, Finding, Refusal};
use model::{Approval, Observation, Plan, ResourceChange, Step, StepId, Target};
use planner::Desired;
use project::Network;
use providers::UserData;
use render::Options;

use crate::environment::Environment;
use crate::stacks::Stacks;

/// What would be done to an environment.
pub struct Change<'a> {
    /// The steps.
    pub plan: Plan,
    /// What is wrong.
    pub findings: Vec<Finding>,
    /// What a live cluster's dry run says would become of its objects.
    pub diff: Vec<ObjectDiff>,
    /// The errors among the findings that do not forbid running the plan.
    pub(super) tolerated: Vec<Finding>,
    pub(super) opened: &'a Environment,
    /// The same with the outputs of its stacks, if it has any.
    pub(super) reopened: Option<Environment>,
    pub(super) desired: Desired,
    /// By pool.
    pub(super) userdata: BTreeMap<String, UserData>,
    pub(super) seen: Observation,
    pub(super) stacks: Rc<Stacks>,
    /// The deferred steps that only a later round can plan.
    pub(super) awaiting: BTreeSet<StepId>,
    pub(super) destroys: bool,
    /// Whether it only turns machines off or on, so that nothing is fetched or noted for it.
    pub(super) switches_power: bool,
    /// Whether it only takes over what exists, so that nothing is fetched for it.
    pub(super) adopts: bool,
    pub(super) options: Options,
    pub(super) only: Vec<StepId>,
}

impl Change<'_> {
    pub(super) fn environment(&self) -> &Environment {
        self.reopened.as_ref().unwrap_or(self.opened)
    }

    /// The things that the plan leaves as they are.
    pub fn idle_steps(&self) -> impl Iterator<Item = &Step> {
        self.plan.steps().iter().filter(|step| step.action == Action::None && !step.id.is_barrier())
    }

    /// What the plan does not look after, as the user's own distribution does.
    pub fn left_to_distribution(&self) -> Vec<&'static str> {
        let spec = &self.desired.project.spec;
        let network = (spec.network() == Network::Distribution).then_some("the pod network");
        let all = ["Kubernetes and its upgrades", "joining nodes"].into_iter().chain(network);
        let all = all.chain(["DNS", "certificates", "backups"]);
        all.filter(|_| spec.kubernetes.has_own_distribution() && !self.destroys).collect()
    }

    /// The resources that the plan's stacks change, each with its step's id.
    pub fn resources(&self) -> Vec<(StepId, ResourceChange)> {
        let of_step = |step: &Step| match step.id.target() {
            Target::Stack(name) => {
                self.seen.stacks[name].resources().iter().map(|one| (step.id.clone(), one.clone())).collect()
            }
            _ => Vec::new(),
        };
        self.plan.changes().flat_map(of_step).collect()
    }

    /// Cuts the plan down to the steps `ids` and all that they need.
    pub fn only(&mut self, ids: &[StepId]) -> Result<(), Refusal> {
        self.require_steps(ids)?;
        self.cut_down(ids);
        Ok(())
    }

    pub(super) fn cut_down(&mut self, ids: &[StepId]) {
        let whole = std::mem::take(&mut self.plan);
        (self.plan, self.only) = (whole.only(ids), ids.to_vec());
        let has = |plan: &Plan, id: &str| plan.steps().iter().any(|step| step.id == id);
        let is_cut_off = |id: &str| {
            let stands_alone = match StepId::new(id).target() {
                Target::Unit(_) | Target::Stack(_) | Target::Playbook(_) => true,
                // What forbids deleting a machine also forbids removing its node.
                Target::Machine(name) => !has(&self.plan, &Target::Node(name).to_string()),
                _ => false,
            };
            stands_alone && has(&whole, id) && !has(&self.plan, id)
        };
        self.diff.retain(|diff| !is_cut_off(&diff.unit));
        self.findings.retain(|finding| !finding.unit.as_deref().is_some_and(is_cut_off));
    }

    /// Refuses ids that name no step.
    fn require_steps(&self, ids: &[StepId]) -> Result<(), Refusal> {
        let known = || self.plan.steps().iter().map(|step| &*step.id);
        let unknown = ids.iter().filter(|id| !known().any(|known| **id == known));
        Refusal::unless_empty(
            unknown.flat_map(|id| Refusal::no_such("step", id, known(), "hullwright graph").findings).collect(),
        )
    }

    /// Adds an error for each destructive step that `approval` does not cover.
    pub fn require_approval(&mut self, approval: &Approval) {
        let refuse = |step @ Step { id, reason, .. }: &Step| {
            let why = match step.must_be_named() {
                true => "the host was adopted, so only its name approves it",
                false => "--yes alone does not approve it",
            };
            Finding::error("not-approved", format!("{id} is destructive, and is not approved: {reason}"))
                .hint(format!("{why}; if you mean it, add --allow-destroy={id}"))
        };
        self.findings.extend(self.plan.changes().filter(|step| !approval.allows(step)).map(refuse));
    }

    /// Whether an error forbids running the plan.
    pub fn is_blocked(&self) -> bool {
        self.findings.iter().any(|finding| finding.is_error() && !self.tolerated.contains(finding))
    }
}
