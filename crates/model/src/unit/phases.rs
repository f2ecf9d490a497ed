//! The order within a unit: its hooks, and Argo CD's sync waves.

use serde_json::Value;

use crate::json::Fields;
use crate::{SyncOption, Unit, UnitKind};

/// The annotation that makes an object a hook of Argo CD.
pub const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
/// The same for Helm.
pub const HELM_HOOK: &str = "helm.sh/hook";

/// When a hook runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Before the unit's other objects are sent.
    Before,
    /// With them.
    During,
    /// Once the unit is healthy.
    After,
    /// When it has failed.
    OnFailure,
}

impl Unit {
    /// Whether it is an Argo CD Application.
    pub fn is_application(&self) -> bool {
        self.id.kind() == UnitKind::Application
    }

    /// The value of a sync option for `object`. Only an Application has any.
    pub fn sync_option<'a>(&'a self, option: SyncOption, object: &'a Value) -> Option<&'a str> {
        let own = object.annotation("argocd.argoproj.io/sync-options");
        self.settings.sync_options.get(option, own).filter(|_| self.is_application())
    }

    /// The sync wave of `object`, or its weight as a hook.
    pub fn wave(&self, object: &Value) -> i64 {
        let number = |annotation| object.annotation(annotation).trim().parse().ok();
        let wave = number("argocd.argoproj.io/sync-wave").filter(|_| self.is_application());
        wave.or_else(|| number("helm.sh/hook-weight")).unwrap_or(0)
    }

    /// The hooks that run in `phase`.
    pub fn hooks(&self, phase: Phase, is_upgrade: bool) -> Vec<&Value> {
        let (argo, helm) = match phase {
            Phase::Before => ("PreSync", Some(["pre-install", "pre-upgrade"])),
            Phase::During => ("Sync", None),
            Phase::After => ("PostSync", Some(["post-install", "post-upgrade"])),
            Phase::OnFailure => ("SyncFail", None),
        };
        let all = || self.objects().iter().filter(|object| object.hook).map(|object| &object.value);
        // One hook of Argo CD's own turns off those of the chart; and it cannot tell an install from an upgrade.
        let has_own = all().any(|hook| !hook.annotation(ARGO_HOOK).is_empty());
        let runs = |hook: &&Value| match (self.is_application(), has_own) {
            (true, true) => hook.lists(ARGO_HOOK, argo),
            (true, false) => helm.iter().flatten().any(|event| hook.lists(HELM_HOOK, event)),
            (false, _) => helm.is_some_and(|events| hook.lists(HELM_HOOK, events[usize::from(is_upgrade)])),
        };
        all().filter(runs).collect()
    }
}
