//! Waiting until CRDs are served.

use std::time::Duration;

use anyhow::Result;
use api::{Cluster, PARALLEL_REQUESTS, in_parallel};
use model::json::Fields;
use model::{ObjectRef, Readiness, kinds};
use serde_json::{Value, json};
use system::{Probe, wait_until};

use super::Refused;
use crate::health::readiness;

const CRD_LIMIT: Duration = Duration::from_secs(60);

/// Waits until the CRDs among `objects` are served, and returns those that never will be.
pub async fn await_crds(cluster: &Cluster, objects: &[&Value]) -> Result<Vec<Refused>> {
    let crds: Vec<&Value> = objects.iter().copied().filter(|object| kinds::is_crd(&ObjectRef::of(object))).collect();
    if crds.is_empty() {
        return Ok(Vec::new());
    }
    cluster.forget_kinds();
    let waits = crds.iter().map(|crd| await_crd(cluster, crd));
    Ok(in_parallel(PARALLEL_REQUESTS, waits).await?.into_iter().flatten().collect())
}

async fn await_crd(cluster: &Cluster, crd: &Value) -> Result<Option<Refused>> {
    wait_until(&ObjectRef::of(crd).to_string(), CRD_LIMIT, || async {
        let Some((_, stored)) = cluster.stored(crd, "").await? else { return Ok(Probe::Ready(None)) };
        // Its kinds are served once a certificate is injected, which may take the very workload that follows.
        if stored.condition("Established").is_some_and(|condition| condition["reason"] == "InvalidCABundle") {
            return Ok(Probe::Ready(None));
        }
        match readiness(&stored) {
            Readiness::Failed(reason) => return Ok(Probe::Ready(Some(Refused::new(crd, reason)))),
            Readiness::Waiting(reason) => return Ok(Probe::Waiting(reason)),
            Readiness::Ready => {}
        }
        for version in stored.items_at("/spec/versions").iter().filter(|version| version["served"] == true) {
            let api_version = format!("{}/{}", stored.text_at("/spec/group"), version.text_at("/name"));
            let sample = json!({"apiVersion": api_version, "kind": stored.text_at("/spec/names/kind")});
            if cluster.address_of(&sample, "").await?.is_none() {
                return Ok(Probe::Waiting(format!("{api_version} is not served yet")));
            }
        }
        Ok(Probe::Ready(None))
    })
    .await
}
