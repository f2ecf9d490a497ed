//! Running one plan: the scheduler picks a step, the planner completes it if need be, and the executor does it.

use anyhow::Result;
use engine::{Events, Progress};
use model::{Approval, Observation, Plan, Step, Target};
use planner::{Desired, Planner};
use tokio::sync::OnceCell;

use crate::execute::{Executor, World};
use crate::scheduler::{Runner, Scheduler, StepResult};

/// A plan, with what it was made from.
pub struct Round<'a> {
    /// The steps.
    pub plan: &'a Plan,
    /// What the project asks for.
    pub desired: &'a Desired,
    /// What was observed.
    pub seen: &'a Observation,
    /// Which steps may destroy.
    pub approval: &'a Approval,
}

struct Running<'a> {
    round: &'a Round<'a>,
    executor: Executor<'a>,
    /// The units' steps, as of the first that had to be planned again.
    unit_steps: OnceCell<Vec<Step>>,
}

impl Round<'_> {
    /// Runs the plan on `world`, until it is done or `interrupt` completes. Returns a result for each step.
    pub async fn run(&self, world: World<'_>, events: &Events, interrupt: impl Future<Output = ()>) -> Vec<StepResult> {
        let executor = Executor::new(world, &self.plan.topology, self.seen.clone());
        let running = Running { round: self, executor, unit_steps: OnceCell::new() };
        Scheduler { approval: self.approval, events }.run(self.plan, &running, interrupt).await
    }
}

impl Runner for Running<'_> {
    async fn replan(&self, step: &Step) -> Result<Step> {
        let Self { round: Round { desired, .. }, executor, .. } = self;
        let workstation = executor.world.workstation;
        match step.id.target() {
            Target::Unit(_) | Target::RemovedUnits => {
                let plan = async || {
                    anyhow::Ok(planner::plan_units(&desired.units, Some(&*workstation.observe_units().await?)))
                };
                return planner::replan_unit(step, self.unit_steps.get_or_try_init(plan).await?);
            }
            Target::Playbook(name) => {
                let now = workstation.fingerprint(name, &executor.seen.borrow())?;
                executor.seen.borrow_mut().fingerprints.insert(name.to_owned(), now);
            }
            Target::Join(name) | Target::Node(name) if !executor.untouched.borrow().contains(name) => {
                executor.refresh_facts(name).await?;
            }
            Target::Dns => executor.refresh_dns().await?,
            _ => {}
        }
        Planner::new(desired, &executor.seen.borrow()).replan(step)
    }

    async fn run(&self, step: &Step, progress: &Progress) -> Result<()> {
        self.executor.run(step, self.round.approval.covers(&step.id), progress).await
    }
}
