//! The plans of `stop` and `start`. They take the machines as they are, whatever the project says of them by now.

use anyhow::Result;
use engine::Action;
use model::{MachineState, Operation, Plan, Power, Site, Step, Target};
use project::Role;

use crate::Planner;

fn name(seen: &MachineState) -> &str {
    &seen.instance.tags.name
}

fn is_control_plane(seen: &&MachineState) -> bool {
    seen.instance.tags.role == Role::ControlPlane
}

/// A step that runs `operation` for `reason`, if it `is_due`.
fn step(target: Target<'_>, is_due: bool, reason: &str, operation: Operation) -> Step {
    match is_due {
        true => Step::new(target, Action::Update, reason).runs(operation),
        false => Step::new(target, Action::None, "nothing to do"),
    }
}

impl Planner<'_> {
    /// The plan of `stop`. Workers go first, as their pods may need the API server to shut down.
    pub fn stop(&self) -> Result<Plan> {
        let machines = || self.seen.machines.values();
        let stop = |seen: &MachineState| {
            let (is_on, operation) = (seen.instance.power == Power::Running, Operation::StopMachine(name(seen).into()));
            let earlier = machines().filter(|other| is_control_plane(&seen) && !is_control_plane(other));
            step(Target::Machine(name(seen)), is_on, "it is shut down, and keeps its data", operation)
                .needs(earlier.map(|worker| Target::Machine(name(worker))))
        };
        self.with_operations(machines().map(stop).collect())
    }

    /// The plan of `start`.
    pub fn start(&self) -> Result<Plan> {
        let (seen, provider) = (self.seen, self.provider_id());
        let is_down = format!("{} is down", self.desired.capabilities.site);
        let mut steps = vec![step(provider, seen.site == Site::Down, &is_down, Operation::PrepareProvider)];
        for machine in seen.machines.values() {
            let (id, operation) = (Target::Machine(name(machine)), Operation::StartMachine(name(machine).into()));
            let reason =
                if machine.instance.power == Power::Stopped { "it starts with its data" } else { "wait for SSH" };
            steps.push(step(id, machine.facts.is_err(), reason, operation).needs([provider]));
        }
        let control_planes = seen.machines.values().filter(is_control_plane).map(|one| Target::Machine(name(one)));
        let answers = "wait until the API server answers";
        steps.push(
            step(Target::Cluster, seen.cluster.is_none(), answers, Operation::AwaitCluster).needs(control_planes),
        );
        for machine in seen.machines.values() {
            let (name, facts) = (name(machine), machine.facts.as_ref().ok());
            let is_ready = seen.node(name).zip(facts).is_some_and(|(node, facts)| node.is_ready_with(facts));
            let node = step(Target::Node(name), !is_ready, "wait until it is Ready", Operation::AwaitNode(name.into()));
            steps.push(node.needs([Target::Machine(name), Target::Cluster]));
        }
        self.with_operations(steps)
    }
}
