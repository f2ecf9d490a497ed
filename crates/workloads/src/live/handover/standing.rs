//! How a controller is getting on with a unit, by the status of its declaration.

use anyhow::{Result, bail};
use engine::Progress;
use model::Unit;
use model::json::Fields;
use serde_json::Value;
use system::{Probe, wait_until};

use super::{Pushed, live_declaration};
use crate::api::Cluster;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::live) enum Standing {
    Ready,
    /// The controller will get there by itself, or needs a push.
    Waiting(String),
    /// It has given up. The text ends in the command that frees it.
    Stalled(String),
}

impl Standing {
    pub fn of(unit: &Unit, live: Option<&Value>, pushed: Option<&Pushed>) -> Self {
        match live {
            _ if unit.declaration.is_none() => Self::Ready,
            None => Self::Waiting("it is not in the cluster yet".to_owned()),
            Some(live) if live["spec"]["suspend"] == true => Self::Ready,
            Some(live) if let Some(lag) = pushed.and_then(|pushed| pushed.lag_of(live)) => Self::Waiting(lag),
            Some(live) if live["kind"] == "Application" => of_application(live),
            Some(live) => of_flux(live),
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Ready => None,
            Self::Waiting(reason) | Self::Stalled(reason) => Some(reason),
        }
    }
}

fn of_flux(live: &Value) -> Standing {
    let (name, namespace) = (live.text_at("/metadata/name"), live.text_at("/metadata/namespace"));
    let target = format!("{} {name} -n {namespace}", live.text_at("/kind").to_lowercase());
    let words = |condition| {
        live.condition(condition).map_or("the controller has not looked at it yet", |found| found.text_at("/message"))
    };
    // A new generation resets Flux's count of failures, so what it said of an older one no longer holds.
    let said_of = live.condition("Stalled").and_then(|stalled| stalled["observedGeneration"].as_i64());
    if said_of.or(live.number("/status/observedGeneration")) < live.number("/metadata/generation") {
        return Standing::Waiting(words("Ready").to_owned());
    }
    match live.condition("Stalled").filter(|_| live.holds("Stalled")).map(|stalled| stalled.text_at("/reason")) {
        Some("MissingRollbackTarget") => Standing::Stalled(format!(
            "an upgrade failed, and there is no good revision to roll back to ({}); mend it, then run `flux reconcile {target} --force`",
            words("Ready")
        )),
        Some("RetriesExceeded") => Standing::Stalled(format!(
            "its retries are used up ({}); mend it, then run `flux reconcile {target} --reset`",
            words("Ready")
        )),
        Some(_) => Standing::Stalled(format!(
            "{}; mend it, then run `flux reconcile {target} --with-source`",
            words("Stalled")
        )),
        None if live.holds("Ready") => Standing::Ready,
        None => Standing::Waiting(words("Ready").to_owned()),
    }
}

fn of_application(live: &Value) -> Standing {
    let sync = format!("`argocd app sync {}/{}`", live.text_at("/metadata/namespace"), live.text_at("/metadata/name"));
    let error =
        live.items_at("/status/conditions").iter().find(|condition| condition.text_at("/type").ends_with("Error"));
    match (
        live.text_at("/status/sync/status"),
        live.text_at("/status/operationState/phase"),
        live.text_at("/status/health/status"),
    ) {
        ("Synced", _, "Healthy" | "Suspended") => Standing::Ready,
        ("OutOfSync", "Failed" | "Error", _) => Standing::Stalled(format!(
            "its sync failed, and Argo CD does not try this commit again ({}); mend it, or run {sync}",
            live.text_at("/status/operationState/message")
        )),
        _ if error.is_some() => Standing::Waiting(error.map_or("", |error| error.text_at("/message")).to_owned()),
        ("OutOfSync", phase, _) if phase != "Running" && live["spec"]["syncPolicy"]["automated"].is_null() => {
            Standing::Stalled(format!("it is out of sync, and does not sync by itself; run {sync}"))
        }
        ("", ..) => Standing::Waiting("the controller has not looked at it yet".to_owned()),
        (sync, _, health) => Standing::Waiting(format!("it is {sync} and {health}")),
    }
}

/// Waits until the controller has the pushed commit, and the unit is ready. Changes nothing.
pub(in crate::live) async fn await_controller(
    cluster: &Cluster,
    unit: &Unit,
    pushed: Option<&Pushed>,
    progress: &Progress,
) -> Result<()> {
    // By default Argo CD looks at its repository every three minutes.
    let limit = unit.timeout + std::time::Duration::from_secs(200);
    let said = std::sync::Mutex::new(String::new());
    wait_until("the controller", limit, || async {
        let live = match live_declaration(cluster, unit).await {
            Ok(live) => live,
            Err(error) => return Ok(Probe::Waiting(format!("{error:#}"))),
        };
        match Standing::of(unit, live.as_ref(), pushed) {
            Standing::Ready => Ok(Probe::Ready(())),
            Standing::Stalled(reason) => bail!("{reason}"),
            Standing::Waiting(reason) => {
                if said.lock().is_ok_and(|mut said| std::mem::replace(&mut *said, reason.clone()) != reason) {
                    progress.say(format!("waiting: {reason}"));
                }
                Ok(Probe::Waiting(reason))
            }
        }
    })
    .await
}
