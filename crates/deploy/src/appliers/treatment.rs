//! What the annotations of Flux, Argo CD and Helm change about how one object is applied.

use anyhow::Result;
use api::Cluster;
use model::json::Fields;
use model::{ObjectRef, SyncOption, Unit, UnitKind, kinds};
use project::ApplierKind;
use serde_json::Value;

use super::IMMUTABILITY_SIGNS;

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// The request that carries an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Client,
    Server,
    Replace,
    CreateOnly,
    Skip,
}

/// When an object is deleted and recreated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Recreate {
    Never,
    /// Neither Flux nor kubectl tells an immutable field from any other fault.
    WhenInvalid,
    /// Argo CD runs `kubectl auth reconcile` first.
    ForAnotherRole,
    Always,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Treatment {
    pub way: Way,
    pub recreate: Recreate,
    /// Whether the server is asked to refuse unknown fields. A server-side apply refuses them anyway.
    pub strict: bool,
}

impl Treatment {
    pub fn of(unit: &Unit, object: &Value) -> Self {
        let flux = |name| flux_option(unit, object, name);
        let (is_argo, argo) = (unit.is_application(), |option| unit.sync_option(option, object));
        let way = if flux("ssa") == "ignore" || flux("reconcile") == "disabled" {
            Way::Skip
        } else if flux("ssa") == "ifnotpresent" {
            Way::CreateOnly
        } else if argo(SyncOption::Replace) == Some("true") {
            Way::Replace
        } else if argo(SyncOption::ServerSideApply).map_or(unit.applier.kind == ApplierKind::Client, |on| on != "true")
        {
            Way::Client
        } else {
            Way::Server
        };
        // Argo CD reads this option from the object alone.
        let is_forced = is_argo && object.lists(SYNC_OPTIONS, "Force=true");
        let key = ObjectRef::of(object);
        let recreate = match way {
            _ if kinds::is_core(&key, "Namespace") => Recreate::Never,
            Way::Replace if is_forced && kinds::is_crd(&key) => Recreate::Never,
            Way::Replace if is_forced && argo(SyncOption::ApplyOutOfSyncOnly) != Some("true") => Recreate::Always,
            Way::Replace | Way::Client if is_forced => Recreate::WhenInvalid,
            Way::Client if is_argo && key.group == "rbac.authorization.k8s.io" => Recreate::ForAnotherRole,
            _ if unit.applier.recreate || flux("force") == "enabled" => Recreate::WhenInvalid,
            _ => Recreate::Never,
        };
        Self { way, recreate, strict: !is_argo }
    }

    /// The same, with what the stored object adds. Argo CD heeds its `Force` and `Replace` too, also as they are removed.
    pub async fn against_stored(cluster: &Cluster, unit: &Unit, object: &Value) -> Result<Self> {
        let stored = if unit.is_application() { cluster.stored(object, &unit.namespace).await? } else { None };
        let Some((_, stored)) = stored else { return Ok(Self::of(unit, object)) };
        let mut marked = object.clone();
        for option in ["Force=true", "Replace=true"].into_iter().filter(|option| stored.lists(SYNC_OPTIONS, option)) {
            marked["metadata"]["annotations"][SYNC_OPTIONS] =
                format!("{},{option}", marked.annotation(SYNC_OPTIONS)).into();
        }
        let treatment = Self::of(unit, &marked);
        // With `ApplyOutOfSyncOnly`, a forced replacement spares only an object that is as it should be.
        let is_out_of_sync =
            || stored.annotation(SYNC_OPTIONS) != object.annotation(SYNC_OPTIONS) || !is_within(object, &stored);
        match (treatment.way, treatment.recreate) {
            (Way::Replace, Recreate::WhenInvalid) if is_out_of_sync() => {
                Ok(Self { recreate: Recreate::Always, ..treatment })
            }
            _ => Ok(treatment),
        }
    }

    /// Whether the server's refusal of an update, in these `words`, has the object recreated.
    pub fn recreates_after(&self, words: &str) -> bool {
        match self.recreate {
            Recreate::Never => false,
            Recreate::ForAnotherRole => {
                words.contains("roleRef") && IMMUTABILITY_SIGNS.iter().any(|sign| words.contains(sign))
            }
            _ => words.contains(" is invalid") || IMMUTABILITY_SIGNS.iter().any(|sign| words.contains(sign)),
        }
    }
}

/// Whether `object` asks not to be changed once it exists.
pub fn is_left_alone(unit: &Unit, object: &Value) -> bool {
    matches!(Treatment::of(unit, object).way, Way::Skip | Way::CreateOnly)
}

/// Whether `stored` has all that `sent` has. It has defaults besides.
fn is_within(sent: &Value, stored: &Value) -> bool {
    match sent {
        Value::Object(fields) => fields.iter().all(|(key, field)| field.is_null() || is_within(field, &stored[key])),
        Value::Array(items) => {
            items.len() == stored.items().len()
                && items.iter().zip(stored.items()).all(|(one, other)| is_within(one, other))
        }
        _ => sent.scalar() == stored.scalar(),
    }
}

fn flux_option(unit: &Unit, object: &Value, name: &str) -> String {
    if unit.id.kind() != UnitKind::Kustomization {
        return String::new();
    }
    let key = format!("kustomize.toolkit.fluxcd.io/{name}");
    [object.annotation(&key), object.label(&key)].into_iter().find(|set| !set.is_empty()).unwrap_or("").to_lowercase()
}
