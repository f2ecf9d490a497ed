//! The cache of API discovery.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Debug, Clone)]
pub(crate) struct Resource {
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

/// The resources seen so far, by API version. A kind that is not among them is asked for again.
#[derive(Debug, Default)]
pub(crate) struct Known(Mutex<HashMap<String, Vec<Resource>>>);

impl Known {
    pub fn lock(&self) -> MutexGuard<'_, HashMap<String, Vec<Resource>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Option<Resource> {
        self.lock().get(api_version)?.iter().find(|resource| resource.kind == kind).cloned()
    }
}
