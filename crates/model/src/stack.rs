//! What OpenTofu would do to a stack.

use std::fmt;

/// What happens to a resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResourceAction {
    /// It is made.
    Create,
    /// It changes in place.
    Update,
    /// It is deleted and made again, in either order.
    Replace,
    /// It is deleted.
    Delete,
    /// It exists, and enters the state unchanged.
    Import,
    /// It only gets another address in the state.
    Move,
    /// It leaves the state, and goes on existing.
    Forget,
}

/// One resource that a plan changes. It holds no value, so no secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResourceChange {
    /// As in `module.edge.aws_instance.main[0]`.
    pub address: String,
    /// What happens to it.
    pub action: ResourceAction,
    /// The attributes that force a replacement, as in `disk[0].size`.
    pub forced_by: Vec<String>,
    /// Whether it is replaced because making it failed.
    pub is_tainted: bool,
}

impl ResourceChange {
    /// Whether something that exists is lost.
    pub fn is_destructive(&self) -> bool {
        matches!(self.action, ResourceAction::Replace | ResourceAction::Delete)
    }
}

impl fmt::Display for ResourceChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", format!("{:?}", self.action).to_lowercase(), self.address)?;
        match (self.is_tainted, self.forced_by.is_empty()) {
            (true, _) => write!(f, " (making it failed)"),
            (false, false) => write!(f, " (forced by {})", self.forced_by.join(", ")),
            (false, true) => Ok(()),
        }
    }
}

/// What is known of a stack.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StackState {
    /// It can be planned only after other steps.
    Waiting,
    /// tofu objects to it.
    Broken,
    /// There is nothing to do.
    Settled,
    /// These change; if none does, its outputs do.
    Changing {
        /// The resources.
        resources: Vec<ResourceChange>,
        /// Whether its state is empty.
        is_new: bool,
    },
}

impl StackState {
    /// The resources that change.
    pub fn resources(&self) -> &[ResourceChange] {
        if let Self::Changing { resources, .. } = self { resources } else { &[] }
    }

    /// Whether a resource is created, replaced or deleted.
    pub fn makes_or_deletes(&self) -> bool {
        self.resources().iter().any(|change| change.is_destructive() || change.action == ResourceAction::Create)
    }
}
