//! What a HelmRelease says about an install or an upgrade, with Flux's defaults.

use std::time::Duration;

use project::ApplierKind;
use render::Unit;
use serde_json::Value;

/// Flux would go on for ever; a command has to end.
const RETRIES_FOR_UNLIMITED: u64 = 3;
const DEFAULT_HISTORY: u64 = 5;

/// What undoes a failed attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Remedy {
    Rollback,
    Uninstall,
}

/// For a release that no HelmRelease declares, Helm's own defaults: one attempt, and no remedy.
#[derive(Debug, Clone, Copy)]
pub(super) struct Policy<'a> {
    spec: &'a Value,
    action: &'a Value,
    is_upgrade: bool,
    kind: ApplierKind,
}

impl<'a> Policy<'a> {
    pub fn of(unit: &'a Unit, is_upgrade: bool) -> Self {
        let release = unit.declaration.as_ref().filter(|_| unit.id.starts_with("HelmRelease/"));
        let spec = release.map_or(&Value::Null, |release| &release.value["spec"]);
        Self {
            spec,
            action: &spec[if is_upgrade { "upgrade" } else { "install" }],
            is_upgrade,
            kind: unit.applier.kind,
        }
    }

    pub fn retries(&self) -> u64 {
        let retries = &self.action["remediation"]["retries"];
        retries.as_u64().or(retries.as_i64().map(|_| RETRIES_FOR_UNLIMITED)).unwrap_or(0)
    }

    /// What follows failure number `failures`.
    pub fn remedy(&self, failures: u64) -> Option<Remedy> {
        let remediation = &self.action["remediation"];
        let also_the_last =
            remediation["remediateLastFailure"].as_bool().unwrap_or(self.is_upgrade && self.retries() > 0);
        let remedy = if self.is_upgrade && remediation["strategy"] != "uninstall" {
            Remedy::Rollback
        } else {
            Remedy::Uninstall
        };
        (self.action["strategy"]["name"] != "RetryOnFailure" && (failures <= self.retries() || also_the_last))
            .then_some(remedy)
    }

    /// Whether a failed upgrade deletes the objects that it made.
    pub fn cleans_up(&self) -> bool {
        self.is_upgrade && self.action["cleanupOnFail"] == true
    }

    pub fn runs_hooks(&self) -> bool {
        self.action["disableHooks"] != true
    }

    pub fn runs_uninstall_hooks(&self) -> bool {
        self.spec["uninstall"]["disableHooks"] != true
    }

    /// This action's own time limit, if it has one.
    pub fn timeout(&self) -> Option<Duration> {
        [self.action, self.spec].iter().find_map(|holder| humantime::parse_duration(holder["timeout"].as_str()?).ok())
    }

    /// Helm's flags for the install or upgrade.
    pub fn flags(&self, may_clean_up: bool) -> Vec<String> {
        let mut flags = self.shared_flags(self.action, self.is_upgrade);
        flags.extend((self.cleans_up() && may_clean_up).then(|| "--cleanup-on-fail".to_owned()));
        flags.extend(
            (self.action["disableOpenAPIValidation"] == true).then(|| "--disable-openapi-validation".to_owned()),
        );
        flags
    }

    pub fn rollback_flags(&self) -> Vec<String> {
        let rollback = &self.spec["rollback"];
        let mut flags = self.shared_flags(rollback, true);
        flags.extend((rollback["disableHooks"] == true).then(|| "--no-hooks".to_owned()));
        flags
    }

    /// Helm does the waiting, so that its history says which revision failed.
    fn shared_flags(&self, action: &Value, has_history: bool) -> Vec<String> {
        let waits = !self.spec.is_null() && action["disableWait"] != true;
        let history = self.spec["maxHistory"].as_u64().unwrap_or(DEFAULT_HISTORY);
        let flags = [
            (waits, if self.kind == ApplierKind::Helm4 { "--wait=watcher" } else { "--wait" }.to_owned()),
            (waits && action["disableWaitForJobs"] != true, "--wait-for-jobs".to_owned()),
            (has_history && !self.spec.is_null(), format!("--history-max={history}")),
        ];
        flags.into_iter().filter_map(|(applies, flag)| applies.then_some(flag)).collect()
    }

    /// The worst that a failure leads to, for the plan.
    pub fn worst(&self) -> Option<String> {
        let remedy = match self.remedy(1)? {
            Remedy::Rollback => "rolled back",
            Remedy::Uninstall => "uninstalled",
        };
        Some(match self.retries() {
            0 => format!("if it fails, it is {remedy}"),
            retries => format!(
                "if it fails, it is {remedy} and tried up to {retries} more time{}",
                if retries == 1 { "" } else { "s" }
            ),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn remedies(action: &Value, is_upgrade: bool) -> Vec<Option<Remedy>> {
        let policy = Policy { spec: action, action, is_upgrade, kind: ApplierKind::Helm4 };
        (1..=policy.retries() + 1).map(|failures| policy.remedy(failures)).collect()
    }

    #[test]
    fn only_an_upgrade_remedies_its_last_failure_by_default() {
        let once = json!({"remediation": {"retries": 1}});
        assert_eq!(remedies(&once, false), [Some(Remedy::Uninstall), None]);
        assert_eq!(remedies(&once, true), [Some(Remedy::Rollback); 2]);
        assert_eq!(remedies(&json!({}), true), [None]);
        assert_eq!(
            remedies(&json!({"remediation": {"remediateLastFailure": true, "strategy": "uninstall"}}), true),
            [Some(Remedy::Uninstall)]
        );
        assert_eq!(
            remedies(&json!({"strategy": {"name": "RetryOnFailure"}, "remediation": {"retries": -1}}), true),
            [None; 4]
        );
    }
}
