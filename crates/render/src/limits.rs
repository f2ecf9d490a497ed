//! The limits that several kinds of source share. `docs/reference/limits.md` lists all for users.

use std::sync::atomic::{AtomicUsize, Ordering};

use model::json::Fields;
use serde_json::Value;

use crate::failure::{Failure, Outcome, rule};

/// The most that one chart, artifact or Kustomize build may hold.
pub(crate) const MAX_TOTAL_BYTES: usize = 128 << 20;
/// The most files and folders below one folder.
pub(crate) const MAX_FILES: usize = 100_000;
/// What a value takes in memory, beside its text.
const VALUE_WEIGHT: usize = 64;

pub(crate) fn too_large(what: &str, limit: usize) -> Failure {
    Failure::broken(rule::LIMIT, format!("{what} is larger than the limit of {} MiB", limit >> 20))
}

pub(crate) fn too_many_files(what: &str) -> Failure {
    Failure::broken(rule::LIMIT, format!("{what} holds more than the limit of {MAX_FILES} files"))
}

/// About how many bytes `value` takes in memory.
pub(crate) fn weight(value: &Value) -> usize {
    let entries: usize = value.entries().map(|(key, child)| key.len() + weight(child)).sum();
    VALUE_WEIGHT + value.as_str().map_or(0, str::len) + entries + value.items().iter().map(weight).sum::<usize>()
}

/// A limit on the sum of many parts, each of which may be small.
pub(crate) struct Budget {
    what: &'static str,
    limit: usize,
    spent: AtomicUsize,
}

impl Budget {
    pub fn new(what: &'static str, limit: usize) -> Self {
        Self { what, limit, spent: AtomicUsize::new(0) }
    }

    pub fn spend(&self, bytes: usize) -> Outcome<()> {
        let spent = self.spent.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if spent > self.limit { Err(too_large(self.what, self.limit)) } else { Ok(()) }
    }
}
