//! Waiting out refusals that mean "not yet". A denial is final, and no webhook is ever removed or bypassed.

use std::time::{Duration, Instant};

use anyhow::Result;
use api::{Cluster, PARALLEL_REQUESTS, in_parallel};
use engine::Progress;
use model::Unit;
use serde_json::Value;

use crate::appliers::{self, Expendable, Refused, is_unanswered};

const PAUSE: Duration = Duration::from_millis(500);

/// Gives one unit its `timeout` to get past such refusals.
pub(crate) struct Retrier<'a> {
    unit: &'a Unit,
    progress: &'a Progress,
    started: Instant,
    has_said: bool,
}

impl<'a> Retrier<'a> {
    pub fn new(unit: &'a Unit, progress: &'a Progress) -> Self {
        Self { unit, progress, started: Instant::now(), has_said: false }
    }

    /// Pauses and says yes, if `words` are a passing refusal and there is time left.
    pub async fn retries(&mut self, words: &str) -> bool {
        if !(is_unanswered(words) || appliers::lacks_default_account(words))
            || self.started.elapsed() >= self.unit.timeout
        {
            return false;
        }
        if is_unanswered(words) && !std::mem::replace(&mut self.has_said, true) {
            self.progress.say("waiting for a webhook to answer");
        }
        tokio::time::sleep(PAUSE).await;
        true
    }

    /// Sends a batch, and again what is refused for a passing reason. Returns the refusals that stand.
    pub async fn send(
        &mut self,
        cluster: &Cluster,
        batch: &[&Value],
        expendable: Expendable<'_>,
    ) -> Result<Vec<Refused>> {
        let mut batch = batch.to_vec();
        loop {
            let refusals = appliers::send(cluster, self.unit, &batch, expendable).await?;
            let last_word = refusals
                .iter()
                .find(|one| !is_unanswered(&one.message) && !appliers::lacks_default_account(&one.message));
            match last_word.or(refusals.first()) {
                Some(refused) if self.retries(&refused.message).await => {}
                _ => return Ok(refusals),
            }
            (batch, _) = appliers::split_refused(&batch, &refusals);
        }
    }

    /// Waits until dry runs of the unit's objects get an answer. Asking through Helm would store a revision each time.
    pub async fn await_webhooks(&mut self, cluster: &Cluster) -> Result<()> {
        let unit = self.unit;
        let ask = async |object: &Value| {
            let Some(address) = cluster.address_of(object, &unit.namespace).await? else { return Ok(None) };
            let reply =
                cluster.apply(&format!("{}?dryRun=All&fieldManager=helm&force=true", address.path()), object).await?;
            Ok(reply.refusal().filter(|words| is_unanswered(words)))
        };
        loop {
            let unanswered =
                in_parallel(PARALLEL_REQUESTS, unit.members().into_iter().map(ask)).await?.into_iter().flatten().next();
            match unanswered {
                Some(words) if self.retries(&words).await => {}
                _ => return Ok(()),
            }
        }
    }
}
