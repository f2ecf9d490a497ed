//! What the units of one run share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use crate::Outcome;

/// Work that is done once in a run, however many units ask for it at the same time.
pub struct Memo<T>(Mutex<HashMap<String, Arc<OnceCell<Outcome<T>>>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    /// The result of the first `work` that was given for `key`.
    pub async fn once(&self, key: String, work: impl Future<Output = Outcome<T>>) -> Outcome<T> {
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_init(|| work).await.clone()
    }
}
