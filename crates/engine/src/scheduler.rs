//! Runs a plan's steps side by side, each as soon as what it needs is done.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::pin::pin;
use std::time::Instant;

use anyhow::{Result, anyhow};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::Serialize;

use crate::log::in_step;
use crate::secrets::redact;
use crate::{Action, Approval, Event, Events, Plan, Progress, Step};

/// Does the work that steps describe.
pub trait Executor {
    /// Observes and plans a deferred step again, now that what it needs is done.
    fn replan(&self, step: &Step) -> impl Future<Output = Result<Step>>;

    /// Does the step and verifies its result. Dropping the future must stop the work.
    fn run(&self, step: &Step, progress: &Progress) -> impl Future<Output = Result<()>>;
}

/// Context for a step's error which says that the step undid what it had done.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("rolled back")]
pub struct RolledBack;

#[derive(Debug, thiserror::Error)]
#[error("it turned out to be destructive ({reason}); approve it with --allow-destroy={id}")]
struct NotApproved {
    id: String,
    reason: String,
}

/// How a step ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// Its result was verified, or it had nothing to do.
    Done,
    /// It may be half done; the next run carries on from there.
    Failed,
    /// It failed and undid its change.
    RolledBack,
    /// It did not start.
    Skipped,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::RolledBack => "rolled back",
            Self::Skipped => "skipped",
        })
    }
}

/// A step as it was finally planned, and how it went.
#[derive(Debug, Clone, Serialize)]
pub struct StepResult {
    /// The step.
    #[serde(flatten)]
    pub step: Step,
    /// How it ended.
    pub outcome: Outcome,
    /// How long it ran.
    pub seconds: f64,
    /// Why it failed or was skipped.
    pub error: Option<String>,
}

impl StepResult {
    /// The result of a step whose plan was not run.
    pub fn skipped(step: Step) -> Self {
        Self::new(step, Outcome::Skipped, None, None)
    }

    /// Why a step that needs this one cannot run, if it cannot. One with nothing to do passes its own reason on.
    pub fn obstacle(&self) -> Option<String> {
        let passed_on = self.error.clone().filter(|_| self.step.action == Action::None);
        (self.outcome != Outcome::Done).then(|| passed_on.unwrap_or_else(|| format!("needs {}", self.step.id)))
    }

    fn new(step: Step, outcome: Outcome, started: Option<Instant>, error: Option<String>) -> Self {
        let seconds = started.map_or(0.0, |started| started.elapsed().as_millis() as f64 / 1000.0);
        Self { step, outcome, seconds, error: error.as_deref().map(redact) }
    }
}

/// The rules of one run.
#[derive(Debug)]
pub struct Scheduler {
    /// How many steps of a concurrency group may run at once. A group not named here has no limit.
    pub limits: BTreeMap<&'static str, usize>,
    /// A destructive step outside of this stops the run: what is running ends, and nothing more starts.
    pub approval: Approval,
    /// Where to report.
    pub events: Events,
}

impl Scheduler {
    /// Runs `plan`, and returns a result for each of its steps, in its order.
    ///
    /// A failed step skips only what needs it. When `interrupt` completes, running steps are dropped.
    pub async fn run(
        &self,
        plan: &Plan,
        executor: &impl Executor,
        interrupt: impl Future<Output = ()>,
    ) -> Vec<StepResult> {
        let steps = plan.steps();
        let mut queue = Queue::new(steps, self.limits.clone());
        let mut results: Vec<Option<StepResult>> = vec![None; steps.len()];
        let mut started = vec![None; steps.len()];
        let mut running = FuturesUnordered::new();
        let mut interrupt = pin!(interrupt);
        let mut stopped = None;
        loop {
            while let Some(position) = stopped.is_none().then(|| queue.take()).flatten() {
                started[position] = Some(Instant::now());
                running.push(async move {
                    let mut step = steps[position].clone();
                    let ended = in_step(&steps[position].id, self.attempt(&mut step, executor)).await;
                    (position, step, ended)
                });
            }
            let next = tokio::select! {
                biased;
                () = &mut interrupt => {
                    stopped = Some("interrupted");
                    None
                }
                next = running.next() => next,
            };
            let Some((position, step, ended)) = next else { break };
            queue.finish(position, ended.is_ok());
            let outcome = match &ended {
                Ok(()) => Outcome::Done,
                Err(error) if error.is::<RolledBack>() => Outcome::RolledBack,
                Err(_) => Outcome::Failed,
            };
            if ended.as_ref().is_err_and(|error| error.is::<NotApproved>()) {
                stopped = Some("the run stopped at a step that was not approved");
            }
            let error = ended.err().map(|error| format!("{error:#}"));
            let result = StepResult::new(step, outcome, started[position], error);
            self.announce(&steps[position], &result);
            results[position] = Some(result);
        }
        drop(running);

        let mut all: Vec<StepResult> = Vec::with_capacity(steps.len());
        for ((step, result), started) in steps.iter().zip(results).zip(started) {
            let result = result.unwrap_or_else(|| {
                let unmet = step.needs.iter().find_map(|id| all[queue.positions[id.as_str()]].obstacle());
                let why = unmet.or(stopped.map(str::to_owned));
                let outcome = if started.is_some() { Outcome::Failed } else { Outcome::Skipped };
                let result = StepResult::new(step.clone(), outcome, started, why);
                self.announce(step, &result);
                result
            });
            all.push(result);
        }
        all
    }

    async fn attempt(&self, step: &mut Step, executor: &impl Executor) -> Result<()> {
        if step.action == Action::Deferred {
            let Step { action, destructive, reason, .. } = executor.replan(step).await?;
            (step.action, step.destructive, step.reason) = (action, destructive, reason);
        }
        match step.action {
            Action::None => Ok(()),
            Action::Deferred => Err(anyhow!("it still cannot be planned: {}", step.reason)),
            _ if !self.approval.allows(step) => {
                Err(NotApproved { id: step.id.clone(), reason: step.reason.clone() }.into())
            }
            action => {
                self.events.emit(&Event::Started { step: step.id.clone(), action });
                executor.run(step, &self.events.progress(&step.id)).await
            }
        }
    }

    fn announce(&self, planned: &Step, result: &StepResult) {
        if planned.action != Action::None {
            let StepResult { outcome, seconds, error, .. } = result.clone();
            self.events.emit(&Event::Finished { step: planned.id.clone(), outcome, seconds, error });
        }
    }
}

/// Knows which steps may start.
struct Queue<'a> {
    steps: &'a [Step],
    positions: HashMap<&'a str, usize>,
    dependants: Vec<Vec<usize>>,
    unmet: Vec<usize>,
    ready: BTreeMap<Option<&'static str>, VecDeque<usize>>,
    free_slots: BTreeMap<&'static str, usize>,
}

impl<'a> Queue<'a> {
    fn new(steps: &'a [Step], mut free_slots: BTreeMap<&'static str, usize>) -> Self {
        free_slots.values_mut().for_each(|slots| *slots = (*slots).max(1));
        let positions: HashMap<_, _> =
            steps.iter().enumerate().map(|(position, step)| (step.id.as_str(), position)).collect();
        let mut dependants = vec![Vec::new(); steps.len()];
        let mut ready = BTreeMap::<_, VecDeque<_>>::new();
        for (position, step) in steps.iter().enumerate() {
            step.needs.iter().for_each(|id| dependants[positions[id.as_str()]].push(position));
            if step.needs.is_empty() {
                ready.entry(step.group).or_default().push_back(position);
            }
        }
        let unmet = steps.iter().map(|step| step.needs.len()).collect();
        Self { steps, positions, dependants, unmet, ready, free_slots }
    }

    fn take(&mut self) -> Option<usize> {
        self.ready.iter_mut().find_map(|(group, waiting)| {
            match group.and_then(|group| self.free_slots.get_mut(group)) {
                None => waiting.pop_front(),
                Some(0) => None,
                Some(slots) => waiting.pop_front().inspect(|_| *slots -= 1),
            }
        })
    }

    fn finish(&mut self, position: usize, succeeded: bool) {
        if let Some(slots) = self.steps[position].group.and_then(|group| self.free_slots.get_mut(group)) {
            *slots += 1;
        }
        if succeeded {
            for &dependant in &self.dependants[position] {
                self.unmet[dependant] -= 1;
                if self.unmet[dependant] == 0 {
                    self.ready.entry(self.steps[dependant].group).or_default().push_back(dependant);
                }
            }
        }
    }
}
