//! Giving each step its operation, with all of its inputs.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use engine::{Action, Refusal};
use model::{ClusterSettings, NodeMetadata, NodeSpec, Operation, Peer, Plan, Step, StepId, Target, Topology};
use project::{Machine, Role};

use crate::Planner;
use crate::stages::with_needs;

/// What the operations of one plan are made with.
struct Outlook {
    /// Whether the step's turn has come, so that nothing more will be learnt.
    is_due: bool,
    /// Whether every machine and node has said which part of the pod range it holds.
    knows_ranges: bool,
    /// The steps that a restart or replacement waits for. None until it is known which machines have one.
    awaited: Option<HashSet<StepId>>,
}

impl Planner<'_> {
    pub(crate) fn with_operations(&self, mut steps: Vec<Step>) -> Result<Plan> {
        let is_silent = |name: &String| self.seen.facts(name).is_none() && !self.seen.pod_ranges.contains_key(name);
        let outlook = Outlook {
            is_due: false,
            knows_ranges: !self.is_down() && !self.seen.machines.keys().any(is_silent),
            awaited: (self.desired.network_unit().is_some() && !self.machines().any(|one| self.is_unknown(one)))
                .then(|| with_needs(&steps, self.disruptions().map(|(_, entry)| entry))),
        };
        for step in steps.iter_mut().filter(|step| step.operation.is_none()) {
            step.operation = self.operation(step, &outlook);
        }
        let mut plan = Plan::new(steps)?;
        plan.topology = self.topology(&outlook);
        Ok(plan)
    }

    /// Completes a step that is deferred or lacks its operation, now that all that it needs is done.
    pub fn replan(&self, step: &Step) -> Result<Step> {
        let target = step.id.target();
        if let Target::Runtime(name) = target
            && let Some((machine, facts)) = self.desired.machine(name).zip(self.seen.facts(name))
        {
            // The first plan could not know what a silent machine was formed with.
            let ahead = self.control_plane_ahead().filter(|_| machine.role == Role::ControlPlane);
            let conflicts = self.orphaned_worker().into_iter().chain(ahead).chain(self.changed_settings(facts));
            Refusal::unless_empty(conflicts.chain(self.adopted_host_conflict(machine)).collect())?;
            if let Some(had) = self.outdated(machine) {
                bail!(
                    "it has Kubernetes {had}, and an upgrade is planned only when all machines are up: run `apply` again"
                );
            }
        }
        let planned = match (step.action, target) {
            (Action::Deferred, Target::Playbook(name)) => Some(self.playbook(name)),
            (Action::Deferred, _) => self.step(target),
            _ => Some(step.clone()),
        };
        let planned = planned.with_context(|| format!("{} cannot be planned again", step.id))?;
        let operation = self.operation(&planned, &Outlook { is_due: true, knows_ranges: true, awaited: None });
        if operation.is_none() && !matches!(planned.action, Action::None | Action::Deferred) {
            bail!("`podCIDR` is exhausted until other nodes are gone; remove those in an earlier `apply`");
        }
        Ok(planned.runs(operation))
    }

    /// None if it has nothing to do, or if one of its inputs is not known yet.
    fn operation(&self, step: &Step, outlook: &Outlook) -> Option<Operation> {
        let machine = |name| self.desired.machine(name);
        let tags = |name| Some(self.desired.tags(machine(name)?));
        let node = |name| self.known_spec(machine(name)?, outlook).map(Box::new);
        let control_planes = || self.desired.control_planes().map(|machine| self.known_spec(machine, outlook));
        // Whether a node's pods have anywhere to go shows only once the API server answers.
        let drains = |name| (outlook.is_due || !self.is_down()).then(|| self.drains(name));
        let project = &self.desired.project;
        let join = |name, awaits_ready| match self.has_own_distribution() {
            true => Some(Operation::AwaitJoin {
                metadata: NodeMetadata::of(project, machine(name)?),
                name: name.to_owned(),
                authorized_keys: project.spec.ssh.authorized_keys.clone(),
                awaits_ready,
            }),
            false => Some(Operation::JoinNode { node: node(name)?, awaits_ready }),
        };
        Some(match (step.id.target(), step.action) {
            (_, Action::None | Action::Deferred)
            | (Target::Nodes | Target::Wave(_) | Target::RemovedUnits | Target::Unit(_), _) => {
                return None;
            }
            (Target::Provider(_), Action::Delete) => Operation::ClearProvider,
            (Target::Provider(_), _) => Operation::PrepareProvider,
            (Target::Machine(name), Action::Create) => Operation::CreateMachine(tags(name)?),
            (Target::Machine(name), Action::Replace) => {
                Operation::ReplaceMachine { tags: tags(name)?, has_cluster: self.has_cluster() }
            }
            (Target::Machine(name), Action::Delete) => Operation::DeleteMachine(name.to_owned()),
            (Target::Machine(name), _) => {
                let reboots = self.reboots(machine(name)?);
                let drains = reboots && drains(name)?;
                let maintenance = self.maintain(machine(name)?, drains).filter(|_| reboots);
                maintenance.unwrap_or(Operation::UpdateMachine { tags: tags(name)?, reboots, drains })
            }
            (Target::Runtime(name), _) => Operation::SetUpRuntime(node(name)?),
            (Target::Cluster, _) if self.has_own_distribution() => {
                Operation::AwaitOwnCluster(project.kubeconfig_machine()?.name.clone())
            }
            (Target::Cluster, Action::Create) => Operation::InitCluster(node(&self.first_control_plane()?.name)?),
            (Target::Cluster, _) => Operation::StartCluster(control_planes().flatten().collect()),
            (Target::Node(name), Action::Delete) => Operation::RemoveNode(name.to_owned()),
            (Target::Node(name), _) if self.desired.network_unit().is_some() => Operation::AwaitNode(name.to_owned()),
            (Target::Node(name), _) => join(name, true)?,
            (Target::Join(name), _) => {
                // The next machine's turn rests on this step. With none to come, the network's unit may be what mends the node.
                let awaits_ready = match outlook.is_due {
                    true => self.disruptions().any(|(other, _)| other.name != name),
                    false => outlook.awaited.as_ref()?.contains(&step.id),
                };
                join(name, awaits_ready)?
            }
            (Target::Snapshot, _) => Operation::Snapshot(self.snapshot_name()),
            (Target::Upgrade(name), _) => {
                let may_be_first = machine(name)?.role == Role::ControlPlane && !self.upgrade_has_begun();
                let is_first = may_be_first && (outlook.is_due || self.first_to_upgrade()?.name == name);
                Operation::UpgradeNode { node: node(name)?, is_first, drains: drains(name)? }
            }
            (Target::ControlPlane(name), _) => Operation::ReconfigureControlPlane(node(name)?),
            (Target::Encryption, _) => Operation::EncryptSecrets(control_planes().collect::<Option<_>>()?),
            (Target::Bridge, _) => Operation::WriteRoutes,
            (Target::Firewall, _) => Operation::WriteFirewall,
            (Target::Dns, _) if self.is_adopted() => Operation::UpgradeAddons,
            (Target::Dns, _) => Operation::InstallDns,
            (Target::Stack(name), _) => Operation::ApplyStack(name.to_owned()),
            (Target::Playbook(name), Action::Delete) => Operation::ForgetPlaybook(name.to_owned()),
            (Target::Playbook(name), _) => Operation::RunPlaybook(name.to_owned()),
        })
    }

    /// Whether a cluster of ours may exist, and its API server does not answer.
    fn is_down(&self) -> bool {
        self.seen.control_plane().is_some() && self.seen.cluster.is_none()
    }

    fn known_spec(&self, machine: &Machine, outlook: &Outlook) -> Option<NodeSpec> {
        self.spec(machine).filter(|_| outlook.knows_ranges || self.seen.pod_ranges.contains_key(&machine.name))
    }

    fn topology(&self, outlook: &Outlook) -> Topology {
        let project = &self.desired.project;
        let peer = |machine: &Machine| Peer {
            name: machine.name.clone(),
            role: machine.role,
            ports: self.ports(machine).map(<[_]>::to_vec),
            pod_range: self.pod_ranges().get(&machine.name).copied().filter(|_| outlook.knows_ranges),
            is_rolled: self.is_rolled(machine),
        };
        Topology {
            cluster: (!self.is_external()).then(|| ClusterSettings::of(project)),
            filters_ports: !self.desired.capabilities.filters_ports,
            machines: self.machines().map(peer).collect(),
        }
    }
}
