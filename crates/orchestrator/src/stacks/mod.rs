//! Users' OpenTofu root modules: what is known of each, and so of their outputs.

mod known;
mod module;
mod reading;
mod workspace;

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::{Context, Result};
use engine::{Finding, Progress};
use futures::{StreamExt, TryStreamExt, stream};
use model::{StackState, StepId, Target};
use programs::Programs;
use project::{Output, Outputs, Project};
use system::StateDir;
use tofu::{Failure, Goal};
use yaml::path;

use self::known::{Known, look};
use self::module::blame;
pub(crate) use self::module::missing_module;
pub(crate) use self::reading::validate;
pub use self::reading::with_current_outputs;

/// Each tofu starts its providers, which take hundreds of megabytes.
const PARALLEL_LOOKS: usize = 8;

/// The stacks that have been looked at. One that is not here waits for another step.
#[derive(Default)]
pub(crate) struct Stacks {
    known: RefCell<BTreeMap<String, Known>>,
    findings: RefCell<Vec<Finding>>,
    destroys: bool,
}

impl Stacks {
    /// `project` with all that is known of the outputs.
    pub fn fill(&self, project: &Project) -> Result<Project> {
        let known = self.known.borrow();
        let of_stack = |(name, known): (&String, &Known)| Some((name.clone(), known.outputs.clone()?));
        let mut outputs: Outputs = known.iter().filter_map(of_stack).collect();
        // An address or kubeconfig may be known beforehand, but what it leads to cannot be asked until it is there.
        for used in project.references().iter().filter(|used| used.shapes_cluster()) {
            let is_there = |known: &Known| self.destroys || known.keeps(&used.name) && !known.state.makes_or_deletes();
            if !known.get(&used.stack).is_some_and(is_there)
                && let Some(output) = outputs.get_mut(&used.stack).and_then(|all| all.get_mut(&used.name))
            {
                output.value = None;
            }
        }
        Ok(project.with_outputs(&outputs)?)
    }

    /// How each of `project`'s stacks stands.
    pub fn states(&self, project: &Project) -> BTreeMap<String, StackState> {
        let known = self.known.borrow();
        let state = |name: &String| known.get(name).map_or(StackState::Waiting, |known| known.state.clone());
        project.spec.stacks.keys().map(|name| (name.clone(), state(name))).collect()
    }

    /// For each stack that has a plan, a digest of that. Secrets could be guessed from it.
    pub fn digests(&self) -> Vec<(String, String)> {
        let known = self.known.borrow();
        known.iter().filter_map(|(name, known)| Some((name.clone(), known.saved.as_ref()?.1.digest.clone()))).collect()
    }

    /// What tofu has objected to or warned of since the last call.
    pub fn take_findings(&self) -> Vec<Finding> {
        self.findings.take()
    }

    /// Plans each stack whose inputs are known and whose `needs` have nothing left to do. Returns whether there was one.
    ///
    /// `is_settled` answers that for the steps of other kinds.
    pub async fn plan(
        &self,
        project: &Project,
        programs: &Programs,
        progress: &Progress,
        is_settled: impl Fn(&str) -> bool,
    ) -> Result<bool> {
        let looked_at = self.known.borrow().len();
        loop {
            let project = self.fill(project)?;
            let ready: Vec<_> =
                self.waiting(&project).filter(|name| self.is_ready(&project, name, &is_settled)).collect();
            if ready.is_empty() {
                return Ok(self.known.borrow().len() > looked_at);
            }
            progress.say(format!("planning {}", ready.join(", ")));
            let looks = stream::iter(&ready).map(|name| look(&project, name, programs, Goal::Apply));
            for (name, looked) in ready.iter().zip(looks.buffered(PARALLEL_LOOKS).collect::<Vec<_>>().await) {
                self.note(&project, name, looked)?;
            }
        }
    }

    /// Plans the removal of every stack, with the outputs that there are now.
    pub async fn plan_destroy(project: &Project, programs: &Programs, progress: &Progress) -> Result<Self> {
        let stacks = Self { destroys: true, ..Self::default() };
        loop {
            let project = stacks.fill(project)?;
            let is_ready = |name: &&str| {
                let mut inputs =
                    project.references().iter().filter(|used| used.path.starts_with(&path!["stacks", *name]));
                inputs.all(|used| stacks.known.borrow().contains_key(&used.stack))
            };
            let Some(name) = stacks.waiting(&project).find(is_ready).map(str::to_owned) else { return Ok(stacks) };
            progress.say(format!("planning {name}"));
            stacks.note(&project, &name, look(&project, &name, programs, Goal::Destroy).await)?;
        }
    }

    /// Validates the stacks that cannot be planned yet, so that a slip in one shows before anything is made.
    pub async fn validate_waiting(&self, project: &Project, programs: &Programs) -> Result<Vec<Finding>> {
        let state = StateDir::open(&project.root, &project.environment)?;
        let verdicts = stream::iter(self.waiting(project)).map(|name| validate(project, name, &state, programs));
        verdicts.buffered(PARALLEL_LOOKS).try_concat().await
    }

    /// Does what the saved plan of the stack `name` says.
    pub async fn apply(&self, project: &Project, name: &str, progress: &Progress) -> Result<()> {
        // Should it fail, nothing is known of its outputs.
        let before = self.known.borrow_mut().insert(name.to_owned(), Known::without_plan(StackState::Broken));
        let (tofu, plan) = before.and_then(|known| known.saved).context("it has no plan")?;
        let applied = tofu.apply(&plan, progress).await?;
        let warnings = applied.warnings.into_iter().chain(applied.failed_provisioners);
        self.findings.borrow_mut().extend(warnings.map(|warning| blame(project, name, warning)));
        let null = |name: &String| (name.clone(), Output { value: Some(serde_json::Value::Null), sensitive: false });
        let current: BTreeMap<_, _> = plan.outputs.keys().map(null).chain(applied.outputs).collect();
        let known = Known { state: StackState::Settled, outputs: Some(current.clone()), current, saved: None };
        self.known.borrow_mut().insert(name.to_owned(), known);
        Ok(())
    }

    fn waiting<'a>(&'a self, project: &'a Project) -> impl Iterator<Item = &'a str> {
        project.spec.stacks.keys().map(String::as_str).filter(|name| !self.known.borrow().contains_key(*name))
    }

    /// A plan reads data sources and asks providers, so it is only true once what it rests on is there.
    fn is_ready(&self, project: &Project, name: &str, is_settled: impl Fn(&str) -> bool) -> bool {
        let known = self.known.borrow();
        let is_done = |need: &String| match StepId::from(need).target() {
            Target::Stack(other) => known.get(other).is_some_and(|known| known.state == StackState::Settled),
            _ if need.contains('/') => is_settled(need),
            _ => known.get(need).is_some_and(|known| known.state == StackState::Settled),
        };
        let mut inputs = project.references().iter().filter(|used| used.path.starts_with(&path!["stacks", name]));
        project.spec.stacks[name].needs.iter().all(is_done)
            && inputs.all(|used| {
                used.output.value.is_some() && known.get(&used.stack).is_some_and(|known| known.keeps(&used.name))
            })
    }

    fn note(&self, project: &Project, name: &str, looked: Result<(Known, Vec<Finding>)>) -> Result<()> {
        let (known, findings) = match looked {
            Ok(looked) => looked,
            Err(error) => (Known::without_plan(StackState::Broken), error.downcast::<Failure>()?.findings),
        };
        self.findings.borrow_mut().extend(findings.into_iter().map(|finding| blame(project, name, finding)));
        self.known.borrow_mut().insert(name.to_owned(), known);
        Ok(())
    }
}
