//! Waiting until objects are healthy.

pub(crate) mod diagnosis;
mod readiness;
mod steady;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use api::{Cluster, PARALLEL_REQUESTS, encode, in_parallel};
use engine::Progress;
use model::Readiness;
use model::inventory::Entry;
use model::json::Fields;
use serde_json::Value;
use steady::{Crashes, until_steady};

pub(crate) use readiness::readiness;

/// Only objects that are not ready yet are read again, so this costs the server little.
const PAUSE: Duration = Duration::from_millis(100);
const PAUSE_AFTER_A_MINUTE: Duration = Duration::from_millis(500);

/// Returns once every awaited entry is ready and stays so. The error says what the pods of those that are not have to say.
pub(crate) async fn until_healthy(
    cluster: &Cluster,
    entries: &[Entry],
    limit: Duration,
    progress: &Progress,
) -> Result<()> {
    let started = Instant::now();
    let mut pending: Vec<_> = entries.iter().filter(|entry| entry.awaited).collect();
    let (mut said, mut ready, mut crashes) = (String::new(), Vec::new(), Crashes::default());
    loop {
        let looks = in_parallel(PARALLEL_REQUESTS, pending.iter().map(|entry| look(cluster, entry))).await?;
        let (arrived, mut unready): (Vec<_>, Vec<_>) =
            pending.into_iter().zip(looks).partition(|(_, (state, _))| *state == Readiness::Ready);
        ready.extend(arrived.into_iter().filter_map(|(_, (_, stored))| stored));
        unready.sort_by_key(|(_, (state, _))| !matches!(state, Readiness::Failed(_)));
        let Some((first, (state, _))) = unready.first() else { return until_steady(cluster, &ready, progress).await };
        let reason = format!("{}: {}", first.key, state.reason().unwrap_or_default());
        let failed = matches!(state, Readiness::Failed(_));
        let stored: Vec<_> = unready.iter().filter_map(|(_, (_, stored))| stored.as_ref()).collect();
        if let Some(crash) = crashes.again(cluster, &stored).await {
            bail!("{}: {crash}{}", first.key, diagnosis::of_objects(cluster, &stored).await);
        }
        if failed || started.elapsed() >= limit {
            let details = diagnosis::of_objects(cluster, &stored).await;
            if failed {
                let again = if first.key.kind == "Job" {
                    "\n  to run it again, delete the Job or give it a new name"
                } else {
                    ""
                };
                bail!("{reason}{details}{again}");
            }
            bail!("not healthy after {} s: {reason}{details}", limit.as_secs());
        }
        if reason != said {
            progress.say(format!("waiting for {reason}"));
            said = reason;
        }
        pending = unready.into_iter().map(|(entry, _)| entry).collect();
        tokio::time::sleep(if started.elapsed().as_secs() < 60 { PAUSE } else { PAUSE_AFTER_A_MINUTE }).await;
    }
}

/// The object's readiness; but a PVC whose class binds it only for a pod is as ready as it can be until one comes.
pub(crate) async fn of(cluster: &Cluster, stored: &Value) -> Readiness {
    let is_unclaimed = stored["kind"] == "PersistentVolumeClaim"
        && stored.text_at("/status/phase") == "Pending"
        && stored.annotation("volume.kubernetes.io/selected-node").is_empty();
    if is_unclaimed
        && let Ok(class) = cluster
            .get(&format!(
                "/apis/storage.k8s.io/v1/storageclasses/{}",
                encode(stored.text_at("/spec/storageClassName"))
            ))
            .await
        && class.body["volumeBindingMode"] == "WaitForFirstConsumer"
    {
        return Readiness::Ready;
    }
    readiness(stored)
}

/// A server that does not answer for a moment is a reason to wait, like any other.
async fn look(cluster: &Cluster, entry: &Entry) -> Result<(Readiness, Option<Value>)> {
    Ok(match cluster.find(&entry.api_version, &entry.key, "").await {
        Ok(Some((_, stored))) => (of(cluster, &stored).await, Some(stored)),
        Ok(None) if entry.expires => (Readiness::Ready, None),
        Ok(None) => (Readiness::Failed("it was deleted".to_owned()), None),
        Err(error) => (Readiness::Waiting(format!("{error:#}")), None),
    })
}
