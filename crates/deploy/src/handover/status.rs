//! How a controller is getting on with a unit, by the status of its declaration.

use anyhow::{Result, bail};
use api::Cluster;
use engine::Progress;
use model::ObjectRef;
use model::handover::{NOT_IN_CLUSTER, Pushed};
use model::json::Fields;
use model::{Readiness, Unit};
use serde_json::Value;
use serde_json::json;
use system::{Probe, wait_until};

use super::pushed;

pub(super) async fn live_declaration(cluster: &Cluster, unit: &Unit) -> Result<Option<Value>> {
    let Some(declaration) = &unit.declaration else { return Ok(None) };
    let namespace = unit.id.namespace();
    Ok(cluster.stored(&declaration.value, namespace).await?.map(|(_, stored)| stored))
}

/// What a declaration says of itself counts only once the unit that holds it has applied the pushed commit.
pub(super) async fn of(cluster: &Cluster, live: &Value, pushed: Option<&Pushed>) -> Result<Readiness> {
    let own = of_own(live, pushed);
    let Some(pushed) = pushed else { return Ok(own) };
    let holder = holder_of(cluster, live)
        .await?
        .filter(|holder| [live, holder].iter().all(|one| one["spec"]["suspend"] != true));
    let Some(holder) = holder else { return Ok(own) };
    let lag = pushed::lag_of(pushed, &holder)
        .or((own == Readiness::Ready && is_applying(&holder, live)).then(|| "it is being applied".to_owned()));
    let Some(lag) = lag.filter(|_| pushed::lag_of(pushed, live).is_none()) else { return Ok(own) };
    // The pushed commit may mend what has failed.
    let until_then =
        if let Readiness::Failed(reason) = own { format!("; until then, {reason}") } else { String::new() };
    Ok(Readiness::Waiting(format!("{} declares it; {lag}{until_then}", ObjectRef::of(&holder))))
}

/// Whether `holder` has fetched a commit, and may not yet have written its `live` object.
fn is_applying(holder: &Value, live: &Value) -> bool {
    let status = &holder["status"];
    if holder["kind"] != "Application" {
        // Health checks begin once all is applied.
        let is_open = |condition| holder.condition(condition).is_some_and(|found| found["status"] == "Unknown");
        return is_open("Ready")
            && !is_open("Healthy")
            && status["lastAppliedRevision"] != status["lastAttemptedRevision"];
    }
    let is_due = |one: &Value| {
        one["kind"] == live["kind"] && one["name"] == live["metadata"]["name"] && one["status"] == "OutOfSync"
    };
    let sync = &status["operationState"];
    let will_sync = !holder["spec"]["syncPolicy"]["automated"].is_null()
        && sync["syncResult"]["revision"] != status["sync"]["revision"];
    status["resources"].items().iter().any(is_due) && (will_sync || sync["phase"] == "Running")
}

/// The live Kustomization or Application that has applied `live`, by the marks that its controller leaves.
async fn holder_of(cluster: &Cluster, live: &Value) -> Result<Option<Value>> {
    let flux = |part: &str| live.label(&format!("kustomize.toolkit.fluxcd.io/{part}"));
    let tracked = live.annotation("argocd.argoproj.io/tracking-id").split(':').next().filter(|name| !name.is_empty());
    let (version, kind, namespace, name) =
        match (flux("name"), tracked.unwrap_or(live.label("app.kubernetes.io/instance"))) {
            ("", name) if name.is_empty() || live["kind"] != "Application" => return Ok(None),
            ("", name) => {
                let (namespace, name) = name.split_once('_').unwrap_or((live.text_at("/metadata/namespace"), name));
                ("argoproj.io/v1alpha1", "Application", namespace, name)
            }
            (name, _) => ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", flux("namespace"), name),
        };
    let named = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}});
    Ok(cluster.stored(&named, namespace).await?.map(|(_, stored)| stored))
}

/// Where the controller has given up, the text ends in the command that frees it.
fn of_own(live: &Value, pushed: Option<&Pushed>) -> Readiness {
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
            Ok(Some(live)) => {
                of(cluster, &live, pushed).await.unwrap_or_else(|error| Readiness::Waiting(format!("{error:#}")))
            }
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
