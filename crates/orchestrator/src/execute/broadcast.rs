//! Sending the same news to many machines. When many come or go at once, one round serves them all.

use std::collections::HashSet;

use anyhow::Result;
use futures::{StreamExt, stream};
use model::Peer;
use programs::PARALLEL_HOSTS;

/// The latest news, and who has it.
#[derive(Default)]
pub(super) struct Broadcast<T> {
    latest: T,
    pub reached: HashSet<String>,
}

impl<T: PartialEq + Clone> Broadcast<T> {
    /// Calls `send` for those of `machines` that do not have `news` yet. One that fails does not keep it from the others.
    pub async fn send<'m>(
        &mut self,
        news: &T,
        mut machines: Vec<&'m Peer>,
        send: impl AsyncFn(&Peer) -> Result<()>,
    ) -> Vec<(&'m Peer, anyhow::Error)> {
        if self.latest != *news {
            *self = Self { latest: news.clone(), reached: HashSet::new() };
        }
        machines.retain(|machine| !self.reached.contains(&machine.name));
        let sent = stream::iter(machines).map(async |machine| (machine, send(machine).await));
        let mut failures = Vec::new();
        for (machine, result) in sent.buffer_unordered(PARALLEL_HOSTS).collect::<Vec<_>>().await {
            match result {
                Ok(()) => drop(self.reached.insert(machine.name.clone())),
                Err(error) => failures.push((machine, error)),
            }
        }
        failures
    }
}
