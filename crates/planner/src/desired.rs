//! What the project asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use model::{Capabilities, Drift, StepId, Tags, Unit};
use project::{Machine, Network, Project, Role};

/// The project, with the files that it names read and rendered.
#[derive(Clone)]
pub struct Desired {
    /// The project file.
    pub project: Project,
    /// What its provider can do.
    pub capabilities: Capabilities,
    /// Where it has several, what that of each machine can do.
    pub capabilities_by_machine: BTreeMap<String, Capabilities>,
    /// What its distribution puts on nodes.
    pub drift: Rc<dyn Drift>,
    /// By pool.
    pub userdata: BTreeMap<String, UserDataDigest>,
    /// The add-ons and workloads, with all that they lead to.
    pub units: Vec<Unit>,
}

/// What a pool's cloud-init file does.
#[derive(Debug, Clone, Default)]
pub struct UserDataDigest {
    /// What new machines carry.
    pub current: Option<String>,
    /// The digests of whole texts that mean the same, which older machines carry.
    pub aliases: BTreeSet<String>,
}

impl Desired {
    /// `project`, with no cloud-init file and no unit yet.
    pub fn new(project: Project, capabilities: Capabilities, drift: Rc<dyn Drift>) -> Self {
        let (capabilities_by_machine, userdata, units) = Default::default();
        Self { project, capabilities, capabilities_by_machine, drift, userdata, units }
    }

    pub(crate) fn capabilities_of(&self, machine: &str) -> Capabilities {
        self.capabilities_by_machine.get(machine).copied().unwrap_or(self.capabilities)
    }

    /// The unit that brings the pod network, where that is not the built-in one.
    pub(crate) fn network_unit(&self) -> Option<StepId> {
        match self.project.spec.network() {
            Network::Unit(id) if self.units.iter().any(|unit| *unit.id == id) => Some(StepId::new(id)),
            _ => None,
        }
    }

    /// What the project file has the step `id` wait for.
    pub(crate) fn needs(&self, id: &str) -> Vec<StepId> {
        self.project.needs(id).iter().map(StepId::from).collect()
    }

    pub(crate) fn machine(&self, name: &str) -> Option<&Machine> {
        self.project.machines().iter().find(|machine| machine.name == name)
    }

    pub(crate) fn control_planes(&self) -> impl Iterator<Item = &Machine> {
        self.project.machines().iter().filter(|machine| machine.role == Role::ControlPlane)
    }

    pub(crate) fn tags(&self, machine: &Machine) -> Tags {
        let Machine { name, pool, role, cores, memory, protect, .. } = machine.clone();
        let userdata = self.userdata.get(&pool).and_then(|digest| digest.current.clone());
        Tags { name, pool, role, cores, memory, protect, user: self.project.spec.ssh.user.clone(), userdata }
    }
}
