//! Runs a plan's steps side by side, each as soon as what it needs is done.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::pin::pin;

use anyhow::{Result, anyhow};
use engine::secrets::redact;
use engine::{Action, Event, Events, Outcome, Progress, RolledBack};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use model::{Approval, Plan, Step, StepId, Target};
use serde::Serialize;
use system::log::in_step;
use tokio::time::Instant;

/// Does the work that steps describe.
pub trait Runner {
    /// Observes and plans a step that has no operation yet, now that what it needs is done.
    fn replan(&self, step: &Step) -> impl Future<Output = Result<Step>>;

    /// Does the step and verifies its result. Dropping the future must stop the work.
    fn run(&self, step: &Step, progress: &Progress) -> impl Future<Output = Result<()>>;
}

#[derive(Debug, thiserror::Error)]
#[error("it turned out to be destructive ({reason}); approve it with --allow-destroy={id}")]
struct NotApproved {
    id: StepId,
    reason: String,
}

/// A step as it was finally planned, and how it went.
#[derive(Debug, Clone, Serialize)]
pub struct StepResult {
    /// The step.
    #[serde(flatten, serialize_with = "summary")]
    pub step: Step,
    /// How it ended.
    pub outcome: Outcome,
    /// How long it ran.
    pub seconds: f64,
    /// Why it failed or was skipped.
    pub error: Option<String>,
}

fn summary<S: serde::Serializer>(step: &Step, serializer: S) -> Result<S::Ok, S::Error> {
    step.summary().serialize(serializer)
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
        Self { step, outcome, seconds, error: error.map(|error| redact(&engine::hints::with_options(&error))) }
    }
}

/// The rules of one run.
#[derive(Debug)]
pub struct Scheduler<'a> {
    /// A destructive step outside of this stops the run: what is running ends, and nothing more starts.
    pub approval: &'a Approval,
    /// Where to report.
    pub events: &'a Events,
}

impl Scheduler<'_> {
    /// Runs `plan`, and returns a result for each of its steps, in its order.
    ///
    /// A failed step skips only what needs it. When `interrupt` completes, running steps are dropped.
    pub async fn run(&self, plan: &Plan, runner: &impl Runner, interrupt: impl Future<Output = ()>) -> Vec<StepResult> {
        let steps = plan.steps();
        let mut queue = Queue::new(steps);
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
                    let ended = in_step(&steps[position].id, self.attempt(&mut step, runner)).await;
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
                let unmet = step.needs.iter().find_map(|id| all[queue.positions[&**id]].obstacle());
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

    async fn attempt(&self, step: &mut Step, runner: &impl Runner) -> Result<()> {
        if step.action != Action::None && step.operation.is_none() {
            *step = Step { needs: step.needs.clone(), ..runner.replan(step).await? };
        }
        match step.action {
            Action::None => Ok(()),
            Action::Deferred => Err(anyhow!("it still cannot be planned: {}", step.reason)),
            _ if !self.approval.allows(step) => {
                Err(NotApproved { id: step.id.clone(), reason: step.reason.clone() }.into())
            }
            action => {
                self.events.emit(&Event::Started { step: step.id.to_string(), action });
                runner.run(step, &self.events.progress(&step.id)).await
            }
        }
    }

    fn announce(&self, planned: &Step, result: &StepResult) {
        if planned.action != Action::None {
            let StepResult { outcome, seconds, error, .. } = result.clone();
            self.events.emit(&Event::Finished { step: planned.id.to_string(), outcome, seconds, error });
        }
    }
}

/// The step's concurrency group, and how many steps of that run at once.
fn group(step: &Step) -> (&'static str, usize) {
    match step.id.target() {
        Target::Machine(_) => ("boot", 8),
        Target::Runtime(_) | Target::Upgrade(_) | Target::Join(_) | Target::Node(_) => ("host", 32),
        Target::Unit(_) | Target::RemovedUnits => ("unit", 8),
        Target::Stack(_) => ("stack", 4),
        Target::Playbook(_) => ("playbook", 1),
        _ => ("", usize::MAX),
    }
}

/// Knows which steps may start.
struct Queue<'a> {
    steps: &'a [Step],
    positions: HashMap<&'a str, usize>,
    dependants: Vec<Vec<usize>>,
    unmet: Vec<usize>,
    ready: BTreeMap<(&'static str, usize), VecDeque<usize>>,
    running: HashMap<&'static str, usize>,
}

impl<'a> Queue<'a> {
    fn new(steps: &'a [Step]) -> Self {
        let positions: HashMap<_, _> = steps.iter().enumerate().map(|(position, step)| (&*step.id, position)).collect();
        let mut dependants = vec![Vec::new(); steps.len()];
        let mut ready = BTreeMap::<_, VecDeque<_>>::new();
        for (position, step) in steps.iter().enumerate() {
            step.needs.iter().for_each(|id| dependants[positions[&**id]].push(position));
            if step.needs.is_empty() {
                ready.entry(group(step)).or_default().push_back(position);
            }
        }
        let unmet = steps.iter().map(|step| step.needs.len()).collect();
        Self { steps, positions, dependants, unmet, ready, running: HashMap::new() }
    }

    fn take(&mut self) -> Option<usize> {
        self.ready.iter_mut().find_map(|(&(group, limit), waiting)| {
            let running = self.running.entry(group).or_default();
            waiting.pop_front_if(|_| *running < limit).inspect(|_| *running += 1)
        })
    }

    fn finish(&mut self, position: usize, succeeded: bool) {
        self.running.entry(group(&self.steps[position]).0).and_modify(|running| *running -= 1);
        if succeeded {
            for &dependant in &self.dependants[position] {
                self.unmet[dependant] -= 1;
                if self.unmet[dependant] == 0 {
                    self.ready.entry(group(&self.steps[dependant])).or_default().push_back(dependant);
                }
            }
        }
    }
}
