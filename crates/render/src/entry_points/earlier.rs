//! The units that earlier walks of one entry point have rendered.
//!
//! It is walked again once its controllers' settings are known, and again once its cluster's APIs are. Most units come
//! out the same.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::controllers::{Context, Declared};
use crate::state::Finished;

/// By their keys, each with the APIs that it was told of.
#[derive(Default)]
pub(super) struct Earlier(Mutex<HashMap<String, (Vec<String>, Finished)>>);

impl Earlier {
    /// The unit of `declared`, if it was rendered from all the same. `learnt` is a digest of the units before it.
    pub fn get(&self, context: &Context, learnt: &str, declared: &Declared) -> Option<Finished> {
        let (key, mut known) = (key(context, learnt, declared), self.known());
        let (told, finished) = known.get(&key)?;
        if *told == context.apis.told_to(&declared.id()) {
            return Some(finished.clone());
        }
        known.remove(&key);
        None
    }

    pub fn keep(&self, context: &Context, learnt: &str, declared: &Declared, finished: &Finished) {
        if !finished.asks.is_put_off {
            let told = context.apis.told_to(&declared.id());
            self.known().insert(key(context, learnt, declared), (told, finished.clone()));
        }
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, (Vec<String>, Finished)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(context: &Context, learnt: &str, declared: &Declared) -> String {
    let settings = (context.flux, context.switches.of_controller(declared.kind), declared.has_secrets);
    format!("{} {learnt} {settings:?}", declared.id())
}
