//! HelmReleases that two revisions have in common. With their CRDs, they are most of a revision's memory and time.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use model::Content;

/// What one revision's HelmReleases have rendered to, by a digest of all that decides it.
#[derive(Default)]
pub struct Twins(HashMap<String, Content>);

/// A revision's part in that. The first takes none, as a twin's objects are placed at another's lines.
pub(crate) enum Pairing {
    Alone,
    First(Mutex<Twins>),
    Second(Twins),
}

impl Pairing {
    pub fn find(&self, key: &str) -> Option<Content> {
        let Self::Second(twins) = self else { return None };
        twins.0.get(key).cloned()
    }

    pub fn keep(&self, key: String, content: &Content) {
        if let Self::First(twins) = self {
            twins.lock().unwrap_or_else(PoisonError::into_inner).0.insert(key, content.clone());
        }
    }

    pub fn take(&self) -> Twins {
        let Self::First(twins) = self else { return Twins::default() };
        std::mem::take(&mut twins.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
