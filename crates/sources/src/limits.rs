//! The limits that several kinds of source share. `docs/reference/limits.md` lists all for users.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Failure, Outcome, rule};

/// The most that one chart, artifact or Kustomize build may hold.
pub const MAX_TOTAL_BYTES: usize = 128 << 20;
/// The most files and folders below one folder.
pub(crate) const MAX_FILES: usize = 100_000;

/// The failure for something of more than `limit` bytes.
pub fn too_large(what: &str, limit: usize) -> Failure {
    Failure::broken(rule::LIMIT, format!("{what} is larger than the limit of {} MiB", limit >> 20))
}

pub(crate) fn too_many_files(what: &str) -> Failure {
    Failure::broken(rule::LIMIT, format!("{what} holds more than the limit of {MAX_FILES} files"))
}

/// Refuses a chart, archive or artifact with too many `files` or `bytes`.
pub fn check_size(what: &str, files: usize, bytes: usize) -> Outcome<()> {
    if files > MAX_FILES {
        return Err(too_many_files(what));
    }
    if bytes > MAX_TOTAL_BYTES { Err(too_large(what, MAX_TOTAL_BYTES)) } else { Ok(()) }
}

/// A limit on the sum of many parts, each of which may be small.
pub struct Budget {
    what: &'static str,
    limit: usize,
    spent: AtomicUsize,
}

impl Budget {
    /// `what` names the sum in the message.
    pub fn new(what: &'static str, limit: usize) -> Self {
        Self { what, limit, spent: AtomicUsize::new(0) }
    }

    /// Counts `bytes`, and fails once the sum is over the limit.
    pub fn spend(&self, bytes: usize) -> Outcome<()> {
        let spent = self.spent.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if spent > self.limit { Err(too_large(self.what, self.limit)) } else { Ok(()) }
    }
}
