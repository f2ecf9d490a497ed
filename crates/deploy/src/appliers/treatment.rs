//! What the annotations of Flux, Argo CD and Helm change about how one object is applied.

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
    Always,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Treatment {
    pub way: Way,
    pub recreate: Recreate,
    /// Whether unknown fields are refused.
    pub strict: bool,
}

impl Treatment {
    pub fn of(unit: &Unit, object: &Value) -> Self {
        let flux = |name| flux_option(unit, object, name);
        let is_argo = unit.id.kind() == UnitKind::Application;
        let argo = |option| unit.settings.sync_options.get(option, object.annotation(SYNC_OPTIONS)).filter(|_| is_argo);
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
        let is_forced =
            object.annotation(SYNC_OPTIONS).split(',').any(|option| option.trim() == "Force=true") && is_argo;
        let key = ObjectRef::of(object);
        let recreate = match way {
            _ if kinds::is_core(&key, "Namespace") => Recreate::Never,
            Way::Replace if is_forced && kinds::is_crd(&key) => Recreate::Never,
            Way::Replace if is_forced && argo(SyncOption::ApplyOutOfSyncOnly) != Some("true") => Recreate::Always,
            Way::Replace | Way::Client if is_forced => Recreate::WhenInvalid,
            _ if unit.applier.recreate || flux("force") == "enabled" => Recreate::WhenInvalid,
            _ => Recreate::Never,
        };
        Self { way, recreate, strict: argo(SyncOption::Validate) != Some("false") }
    }

    /// Whether the server's refusal of an update, in these `words`, has the object recreated.
    pub fn recreates_after(&self, words: &str) -> bool {
        self.recreate != Recreate::Never
            && (words.contains(" is invalid") || IMMUTABILITY_SIGNS.iter().any(|sign| words.contains(sign)))
    }
}

/// Whether `object` asks not to be changed once it exists.
pub fn is_left_alone(unit: &Unit, object: &Value) -> bool {
    matches!(Treatment::of(unit, object).way, Way::Skip | Way::CreateOnly)
}

fn flux_option(unit: &Unit, object: &Value, name: &str) -> String {
    if unit.id.kind() != UnitKind::Kustomization {
        return String::new();
    }
    let key = format!("kustomize.toolkit.fluxcd.io/{name}");
    [object.annotation(&key), object.label(&key)].into_iter().find(|set| !set.is_empty()).unwrap_or("").to_lowercase()
}
