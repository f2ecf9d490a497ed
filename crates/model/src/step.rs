//! One step of a plan.

use std::collections::BTreeSet;
use std::fmt;

use engine::Action;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{ObjectRef, Operation, StepId, Wave};

/// One piece of work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// What it acts on.
    pub id: StepId,
    /// What it does to that.
    pub action: Action,
    /// Why, in a few words.
    pub reason: String,
    /// The steps that must be done first.
    pub needs: Vec<StepId>,
    /// All machines and data that it may destroy.
    pub destroys: Vec<Loss>,
    /// What the executor does. None until all of its inputs are known: the step is then planned again in its turn.
    pub operation: Option<Operation>,
}

/// Something that cannot be brought back.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// A machine, with its disk.
    Machine(String),
    /// The Kubernetes that somebody else put on this machine. Only an approval by name covers it.
    Adopted(String),
    /// A pod without a controller, as `NAMESPACE/NAME`.
    Pod(String),
    /// An OpenTofu resource, by its address.
    Resource(String),
    /// An object that holds data, such as a PersistentVolumeClaim.
    Object(ObjectRef),
    /// Any PVCs that this resource of an operator deletes as it is scaled down.
    ClaimsOf(ObjectRef),
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Machine(name) | Self::Pod(name) | Self::Resource(name) => name.fmt(f),
            Self::Adopted(name) => write!(f, "the Kubernetes that {name} was adopted with"),
            Self::Object(key) => key.fmt(f),
            Self::ClaimsOf(key) => write!(f, "any PVCs that {key} deletes as it scales down"),
        }
    }
}

impl Step {
    /// A step that needs no other and destroys nothing.
    pub fn new(id: impl Into<StepId>, action: Action, reason: impl Into<String>) -> Self {
        Self { id: id.into(), action, reason: reason.into(), needs: Vec::new(), destroys: Vec::new(), operation: None }
    }

    /// Adds to what it needs.
    pub fn needs<S: Into<StepId>>(mut self, ids: impl IntoIterator<Item = S>) -> Self {
        self.needs.extend(ids.into_iter().map(Into::into));
        self
    }

    /// Adds to what it may destroy.
    pub fn destroys(mut self, losses: impl IntoIterator<Item = Loss>) -> Self {
        self.destroys.extend(losses);
        self
    }

    /// Gives it its operation.
    pub fn runs(self, operation: impl Into<Option<Operation>>) -> Self {
        Self { operation: operation.into(), ..self }
    }

    /// Takes its work away, and leaves it as `action`.
    pub fn cancel(&mut self, action: Action) {
        (self.action, self.destroys, self.operation) = (action, Vec::new(), None);
    }

    /// Whether it needs approval.
    pub fn is_destructive(&self) -> bool {
        !self.destroys.is_empty()
    }

    /// Whether only an approval that names it lets it run.
    pub fn must_be_named(&self) -> bool {
        self.destroys.iter().any(|loss| matches!(loss, Loss::Adopted(_)))
    }

    /// The machine that it deletes or replaces.
    pub fn deleted_machine(&self) -> Option<&str> {
        self.destroys.iter().find_map(|loss| if let Loss::Machine(name) = loss { Some(&**name) } else { None })
    }

    /// What `--format json` shows of it.
    pub fn summary(&self) -> Value {
        let Self { id, action, reason, needs, .. } = self;
        json!({"id": id, "action": action, "destructive": self.is_destructive(), "reason": reason, "needs": needs})
    }
}

/// Which destructive steps the user has agreed to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Approval {
    /// Every one that need not be named, and those with these ids.
    All(BTreeSet<StepId>),
    /// Those with these ids.
    Steps(BTreeSet<StepId>),
}

impl Approval {
    /// Whether the step `id` may destroy.
    pub fn covers(&self, id: &StepId) -> bool {
        match self {
            Self::All(_) => true,
            Self::Steps(ids) => ids.contains(id),
        }
    }

    /// Whether `step` may run.
    pub fn allows(&self, step: &Step) -> bool {
        let (Self::All(named) | Self::Steps(named)) = self;
        if step.must_be_named() { named.contains(&step.id) } else { !step.is_destructive() || self.covers(&step.id) }
    }
}

impl Wave {
    /// The step that stands for it. `name` says what to call an id.
    pub fn step(&self, name: impl Fn(&str) -> String) -> Step {
        Step::new(name(&self.id), Action::None, "stands for the Applications of a sync wave")
            .needs(self.members.iter().map(|id| name(id)))
    }
}
