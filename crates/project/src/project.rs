//! A valid project, and what can be asked of it.

use std::path::PathBuf;
use std::sync::Arc;

use engine::Location;
use indexmap::IndexSet;
use yaml::{Node, Segment, path};

use crate::needs::Needs;
use crate::variables::Uses;
use crate::{FILE_NAME, Gaps, Machine, Reference, Selection, Spec};

/// A valid project in one environment, with its variables filled in.
///
/// Loading reads nothing but the project file: secrets are placeholders until [`Project::with_secrets`], and stacks'
/// outputs until [`Project::with_outputs`].
#[derive(Debug, Clone)]
pub struct Project {
    /// The project's folder: absolute, and free of links.
    pub root: PathBuf,
    /// The environment's name.
    pub environment: String,
    /// What the file says.
    pub spec: Spec,
    /// What its checkout holds that is not to be read.
    pub gaps: Arc<Gaps>,
    pub(crate) machines: Vec<Machine>,
    pub(crate) needs: Needs,
    pub(crate) tree: Node,
    pub(crate) source: Arc<(Node, Selection)>,
    pub(crate) uses: Uses,
    pub(crate) secrets_read: bool,
}

impl Project {
    /// Whether secrets have their real values, not placeholders.
    pub fn secrets_read(&self) -> bool {
        self.secrets_read
    }

    /// Whether any value at or below `path` comes from a secret.
    pub fn uses_secrets(&self, path: &[Segment]) -> bool {
        self.uses.secrets.iter().any(|secret| secret.path.starts_with(path))
    }

    /// Every use of a stack's output.
    pub fn references(&self) -> &[Reference] {
        &self.uses.outputs
    }

    /// A use at or below `path` of an output that is not known.
    pub fn awaited(&self, path: &[Segment]) -> Option<&Reference> {
        self.references().iter().find(|used| used.path.starts_with(path) && used.output.value.is_none())
    }

    /// A use of an output that is not known, and without which the machines or the cluster are not either.
    pub fn awaited_by_cluster(&self) -> Option<&Reference> {
        self.references().iter().find(|used| used.shapes_cluster() && used.output.value.is_none())
    }

    /// A use of an output that is not known, and without which the playbook, add-on or workload `step` is not either.
    pub fn awaited_by(&self, step: &str) -> Option<&Reference> {
        let own = step.split_once('/').and_then(|(kind, name)| self.awaited(&path![&format!("{kind}s"), name]));
        self.awaited_by_cluster().or(own)
    }

    /// Whether it has stacks, and neither a cluster nor anything that needs one.
    pub fn has_only_stacks(&self) -> bool {
        let Spec { stacks, machines, kubernetes, playbooks, addons, workloads, .. } = &self.spec;
        let is_bare = machines.is_empty() && kubernetes.kubeconfig.is_none();
        !stacks.is_empty() && is_bare && playbooks.is_empty() && addons.all().next().is_none() && workloads.is_empty()
    }

    /// Every machine of every pool.
    pub fn machines(&self) -> &[Machine] {
        &self.machines
    }

    /// The names of the providers that its machines come from, that of the first control plane first.
    pub fn providers_in_use(&self) -> Vec<&str> {
        let all =
            [self.spec.provider_in_use()].into_iter().chain(self.machines.iter().map(|machine| &*machine.provider));
        all.collect::<IndexSet<_>>().into_iter().collect()
    }

    /// The same project with only the machines of the provider `name`.
    pub fn of_provider(&self, name: &str) -> Self {
        let machines = self.machines.iter().filter(|machine| machine.provider == name).cloned().collect();
        Self { machines, ..self.clone() }
    }

    /// With the user's own distribution, the machine that has the kubeconfig.
    pub fn kubeconfig_machine(&self) -> Option<&Machine> {
        self.spec.kubernetes.kubeconfig.as_ref()?.machine_among(&self.machines)
    }

    /// The step ids that the `needs` of `step` stand for, and those of the stacks whose outputs it uses.
    pub fn needs(&self, step: &str) -> &[String] {
        self.needs.get(step).map_or(&[], |needs| needs)
    }

    /// The part of the file at `path`, with variables filled in and secrets as placeholders.
    pub fn node(&self, path: &[Segment]) -> Option<&Node> {
        self.tree.at(path)
    }

    /// The line of `path` in the project file, or of the nearest key above it.
    pub fn locate(&self, path: &[Segment]) -> Location {
        Location::new(FILE_NAME, self.tree.line_of(path))
    }
}
