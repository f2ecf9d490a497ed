//! How a controller is getting on with a unit, by the status of its declaration.

use anyhow::{Result, bail};
use api::Cluster;
use engine::Progress;
use model::handover::{NOT_IN_CLUSTER, Pushed};
use model::json::Fields;
use model::{Readiness, Unit};
use serde_json::Value;
use system::{Probe, wait_until};

use super::pushed;

pub(super) async fn live_declaration(cluster: &Cluster, unit: &Unit) -> Result<Option<Value>> {
    let Some(declaration) = &unit.declaration else { return Ok(None) };
    let namespace = unit.id.namespace();
    Ok(cluster.stored(&declaration.value, namespace).await?.map(|(_, stored)| stored))
}

/// Where the controller has given up, the text ends in the command that frees it.
pub(super) fn of(live: &Value, pushed: Option<&Pushed>) -> Readiness {
    match pushed.and_then(|pushed| pushed::lag_of(pushed, live)) {
        _ if live["spec"]["suspend"] == true => Readiness::Ready,
        Some(lag) => Readiness::Waiting(lag),
        None if live["kind"] == "Application" => of_application(live),
        None => of_flux(live),
    }
}

fn of_flux(live: &Value) -> Readiness {
    let (name, namespace) = (live.text_at("/metadata/name"), live.text_at("/metadata/namespace"));
    let target = format!("{} {name} -n {namespace}", live.text_at("/kind").to_lowercase());
    let words = |condition| {
        live.condition(condition).map_or("the controller has not reconciled it yet", |found| found.text_at("/message"))
    };
    // A new generation resets Flux's count of failures, so what it said of an older one no longer holds.
    let said_of = live.condition("Stalled").and_then(|stalled| stalled["observedGeneration"].as_i64());
    if said_of.or(live.number("/status/observedGeneration")) < live.number("/metadata/generation") {
        return Readiness::Waiting(words("Ready").to_owned());
    }
    match live.condition("Stalled").filter(|_| live.holds("Stalled")).map(|stalled| stalled.text_at("/reason")) {
        Some("MissingRollbackTarget") => Readiness::Failed(format!(
            "an upgrade failed, and there is no good revision to roll back to ({}); fix it, then run `flux reconcile {target} --force`",
            words("Ready")
        )),
        Some("RetriesExceeded") => Readiness::Failed(format!(
            "its retries are used up ({}); fix it, then run `flux reconcile {target} --reset`",
            words("Ready")
        )),
        Some(_) => {
            Readiness::Failed(format!("{}; fix it, then run `flux reconcile {target} --with-source`", words("Stalled")))
        }
        None if live.holds("Ready") => Readiness::Ready,
        None => Readiness::Waiting(words("Ready").to_owned()),
    }
}

fn of_application(live: &Value) -> Readiness {
    let sync = format!("`argocd app sync {}/{}`", live.text_at("/metadata/namespace"), live.text_at("/metadata/name"));
    let error =
        live.items_at("/status/conditions").iter().find(|condition| condition.text_at("/type").ends_with("Error"));
    match (
        live.text_at("/status/sync/status"),
        live.text_at("/status/operationState/phase"),
        live.text_at("/status/health/status"),
    ) {
        ("Synced", _, "Healthy" | "Suspended") => Readiness::Ready,
        ("OutOfSync", "Failed" | "Error", _) => Readiness::Failed(format!(
            "its sync failed, and Argo CD does not try this commit again ({}); fix it, or run {sync}",
            live.text_at("/status/operationState/message")
        )),
        _ if error.is_some() => Readiness::Waiting(error.map_or("", |error| error.text_at("/message")).to_owned()),
        ("OutOfSync", phase, _) if phase != "Running" && live["spec"]["syncPolicy"]["automated"].is_null() => {
            Readiness::Failed(format!("it is out of sync, and does not sync by itself; run {sync}"))
        }
        ("", ..) => Readiness::Waiting("the controller has not reconciled it yet".to_owned()),
        (sync, _, health) => Readiness::Waiting(format!("it is {sync} and {health}")),
    }
}

/// Waits until the controller has the pushed commit, and the unit is ready. Changes nothing.
pub(crate) async fn await_controller(
    cluster: &Cluster,
    unit: &Unit,
    pushed: Option<&Pushed>,
    progress: &Progress,
) -> Result<()> {
    // By default Argo CD looks at its repository every three minutes.
    let limit = unit.timeout + std::time::Duration::from_secs(200);
    let said = std::sync::Mutex::new(String::new());
    wait_until("the controller", limit, || async {
        let status = match live_declaration(cluster, unit).await {
            Ok(Some(live)) => of(&live, pushed),
            Ok(None) if unit.declaration.is_none() => Readiness::Ready,
            Ok(None) => Readiness::Waiting(NOT_IN_CLUSTER.to_owned()),
            Err(error) => return Ok(Probe::Waiting(format!("{error:#}"))),
        };
        match status {
            Readiness::Ready => Ok(Probe::Ready(())),
            Readiness::Failed(reason) => bail!("{reason}"),
            Readiness::Waiting(reason) => {
                if said.lock().is_ok_and(|mut said| std::mem::replace(&mut *said, reason.clone()) != reason) {
                    progress.say(format!("waiting: {reason}"));
                }
                Ok(Probe::Waiting(reason))
            }
        }
    })
    .await
}
