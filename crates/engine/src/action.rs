//! What a step does, and how it ends.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a step does to the thing it is named after.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// Makes it.
    Create,
    /// Changes it in place.
    Update,
    /// Deletes it and makes it anew.
    Replace,
    /// Deletes it.
    Delete,
    /// Runs it.
    Run,
    /// Not known yet: it is planned again once the steps it needs are done.
    Deferred,
    /// Leaves it as it is.
    None,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Run => "run",
            Self::Deferred => "deferred",
            Self::None => "none",
        })
    }
}

/// How a step ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// Its result was verified, or it had nothing to do.
    Done,
    /// It may be half done; the next run carries on from there.
    Failed,
    /// It failed and undid its change.
    RolledBack,
    /// It did not start.
    Skipped,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::RolledBack => "rolled back",
            Self::Skipped => "skipped",
        })
    }
}

/// Context for a step's error which says that the step undid what it had done.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("rolled back")]
pub struct RolledBack;
