//! Health.

/// How far an object, or a controller with a unit, is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Readiness {
    /// It is what it asks for.
    Ready,
    /// Not yet, for this reason.
    Waiting(String),
    /// It will not get there without a change.
    Failed(String),
}

impl Readiness {
    /// Why it is not ready.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Ready => None,
            Self::Waiting(reason) | Self::Failed(reason) => Some(reason),
        }
    }
}
