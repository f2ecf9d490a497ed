//! How the command ends.

use engine::Finding;

/// The exit statuses that scripts rely on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Fine = 0,
    Failed = 1,
    Refused = 2,
    ChangesPending = 3,
}

impl Exit {
    /// An error among `findings` is a failure.
    pub fn after(findings: &[Finding]) -> Self {
        if findings.iter().any(Finding::is_error) { Self::Failed } else { Self::Fine }
    }
}
