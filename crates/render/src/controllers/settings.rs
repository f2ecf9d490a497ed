//! Reads what declarations ask of their controllers into types, so that no later stage reads their fields.

use std::time::Duration;

use model::json::Fields;
use model::{
    ControllerSettings, HelmAction, HelmSettings, HelmTest, IgnoredFields, KeepMarks, Pruning, ReleaseIdentity, Remedy,
    Removal, SyncOptions, UnitId, forbids,
};
use serde_json::Value;

use super::Kind;

const DEFAULT_HISTORY: u64 = 5;

pub(crate) fn settings(kind: Kind, declaration: &Value) -> ControllerSettings {
    let spec = &declaration["spec"];
    let helm = if kind == Kind::HelmRelease { helm(declaration) } else { HelmSettings::default() };
    let check = |check: &Value| (check.text_at("/kind").to_owned(), check.text_at("/name").to_owned());
    let health_checks = match kind {
        Kind::Kustomization | Kind::ResourceSet if !spec["wait"].is_true() => {
            Some(spec["healthChecks"].items().iter().map(check).collect())
        }
        Kind::HelmRelease if !(helm.install.waits && helm.upgrade.waits) => Some(Vec::new()),
        _ => None,
    };
    let of_argo = spec["ignoreDifferences"].items().iter().map(|rule| ignored(rule, &rule["jsonPointers"]));
    let of_flux = spec.items_at("/driftDetection/ignore").iter().map(|rule| ignored(&rule["target"], &rule["paths"]));
    ControllerSettings {
        helm,
        health_checks,
        ignored: of_argo.chain(of_flux).collect(),
        ignored_by_generator: Vec::new(),
        sync_options: SyncOptions(spec.items_at("/syncPolicy/syncOptions").iter().filter_map(Fields::scalar).collect()),
        value_secrets: value_secrets(spec).map(str::to_owned).collect(),
        lacks_namespace: match kind {
            // Its `targetNamespace` is written into the objects.
            Kind::Kustomization => true,
            Kind::Application => spec["destination"]["namespace"].text().is_none(),
            _ => false,
        },
        namespace_metadata: spec.pointer("/syncPolicy/managedNamespaceMetadata").filter(|one| one.is_object()).cloned(),
        service_account: spec["serviceAccountName"].given().filter(|_| spec["kubeConfig"].is_null()),
    }
}

/// The ConfigMaps and Secrets that a HelmRelease or Kustomization takes values from.
pub(crate) fn value_references(spec: &Value) -> impl Iterator<Item = &Value> {
    spec["valuesFrom"].items().iter().chain(spec.items_at("/postBuild/substituteFrom"))
}

fn value_secrets(spec: &Value) -> impl Iterator<Item = &str> {
    value_references(spec).filter(|one| one["kind"] == "Secret").map(|reference| reference.text_at("/name"))
}

/// Whether `declaration` has its controller decrypt files, or read values from Secrets.
pub fn reads_secrets(declaration: &Value) -> bool {
    declaration["spec"]["decryption"].is_object() || value_secrets(&declaration["spec"]).next().is_some()
}

pub(crate) fn ignored(selector: &Value, pointers: &Value) -> IgnoredFields {
    let wanted = |field: &str| selector[field].text().filter(|wanted| *wanted != "*").map(str::to_owned);
    IgnoredFields {
        selector: ["group", "kind", "namespace", "name"].map(wanted),
        pointers: pointers.items().iter().filter_map(Value::as_str).map(str::to_owned).collect(),
    }
}

fn helm(release: &Value) -> HelmSettings {
    let spec = &release["spec"];
    let (namespace, name) = (release.text_at("/metadata/namespace"), release.text_at("/metadata/name"));
    HelmSettings {
        install: action(spec, "install"),
        upgrade: action(spec, "upgrade"),
        rollback: action(spec, "rollback"),
        test: spec["test"]["enable"].is_true().then(|| test(spec)),
        renames_chart_in_place: spec["upgrade"]["chartNameChangeStrategy"] == "InPlaceUpdate",
        identity: Some(ReleaseIdentity {
            target_namespace: spec["targetNamespace"].text().unwrap_or(namespace).to_owned(),
            storage_namespace: spec["storageNamespace"].text().unwrap_or(namespace).to_owned(),
            name: release_name(spec, name),
            chart: String::new(),
        }),
    }
}

fn test(spec: &Value) -> HelmTest {
    let filter =
        |one: &Value| format!("{}name={}", if one["exclude"].is_true() { "!" } else { "" }, one.text_at("/name"));
    HelmTest {
        filters: spec.items_at("/test/filters").iter().map(filter).collect(),
        timeout: [&spec["test"], spec].iter().find_map(|holder| duration(&holder["timeout"])),
    }
}

/// The name of the release of the HelmRelease `name`, before Flux shortens it.
pub(crate) fn release_name(spec: &Value, name: &str) -> String {
    let by_namespace = || spec["targetNamespace"].text().map(|namespace| format!("{namespace}-{name}"));
    spec["releaseName"].text().map(str::to_owned).or_else(by_namespace).unwrap_or_else(|| name.to_owned())
}

pub(crate) fn duration(value: &Value) -> Option<Duration> {
    humantime::parse_duration(value.text()?).ok()
}

fn action(spec: &Value, name: &str) -> HelmAction {
    let (action, is_upgrade) = (&spec[name], name == "upgrade");
    let (remediation, waits) = (&action["remediation"], !action["disableWait"].is_true());
    let retries = remediation["retries"].as_i64().unwrap_or(0);
    let remedy =
        if is_upgrade && remediation["strategy"] != "uninstall" { Remedy::Rollback } else { Remedy::Uninstall };
    HelmAction {
        retries,
        remedy: (action["strategy"]["name"] != "RetryOnFailure").then_some(remedy),
        remediates_last_failure: remediation["remediateLastFailure"].as_bool().unwrap_or(is_upgrade && retries != 0),
        cleans_up: is_upgrade && action["cleanupOnFail"].is_true(),
        replaces: action["force"].is_true(),
        turns_server_side: action["serverSideApply"] == "enabled",
        reuses_values: action["preserveValues"].is_true(),
        ignores_test_failures: remediation["ignoreTestFailures"]
            .as_bool()
            .unwrap_or(spec["test"]["ignoreFailures"].is_true()),
        skips_hooks: action["disableHooks"].is_true(),
        skips_validation: action["disableOpenAPIValidation"].is_true(),
        skips_schema: action["disableSchemaValidation"].is_true(),
        waits,
        waits_for_jobs: waits && !action["disableWaitForJobs"].is_true(),
        timeout: [action, spec].iter().find_map(|holder| duration(&holder["timeout"])),
        max_history: (name != "install").then(|| spec["maxHistory"].as_u64().unwrap_or(DEFAULT_HISTORY)),
    }
}

/// What is deleted of the unit that `declaration` stands for.
pub(crate) fn pruning(kind: Kind, declaration: &Value) -> Pruning {
    let (metadata, spec) = (&declaration["metadata"], &declaration["spec"]);
    let suspended = match kind {
        Kind::ResourceSet => declaration.annotation(OPERATOR_RECONCILE).eq_ignore_ascii_case("disabled"),
        _ => kind.is_flux() && spec["suspend"].is_true(),
    };
    let mut pruning = Pruning::default();
    let cascades = match kind {
        Kind::Kustomization => {
            pruning.prune = spec["prune"].is_true();
            match spec["deletionPolicy"].text() {
                None | Some("MirrorPrune") => pruning.prune,
                Some(policy) => matches!(policy, "Delete" | "WaitForTermination"),
            }
        }
        Kind::Application => {
            let automated = &spec["syncPolicy"]["automated"];
            let options = || spec["syncPolicy"]["syncOptions"].items().iter().filter_map(Fields::text);
            let is_reconciled = metadata["annotations"]["argocd.argoproj.io/skip-reconcile"] != "true";
            let is_automated = is_reconciled && automated["enabled"] != false;
            pruning.prune = is_automated && automated["prune"].is_true() && !forbids(options(), "Prune");
            pruning.allow_empty = automated["allowEmpty"].is_true();
            let mut finalizers = metadata["finalizers"].items().iter().filter_map(Fields::text);
            is_reconciled && finalizers.any(|name| name.starts_with(FINALIZER)) && !forbids(options(), "Delete")
        }
        Kind::HelmRelease | Kind::ApplicationSet | Kind::ResourceSet => true,
    };
    let removal = Removal {
        cascades: cascades && !suspended,
        marks: KeepMarks::of(declaration),
        generator: None,
        skips_hooks: spec["uninstall"]["disableHooks"].is_true(),
    };
    Pruning { suspended, removal, ..pruning }
}

/// The annotation that switches off a ResourceSet, or one of its objects.
pub(crate) const OPERATOR_RECONCILE: &str = "fluxcd.controlplane.io/reconcile";

/// With it, Argo CD deletes an Application's objects along with the Application.
pub(crate) const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// If `object` is an ApplicationSet: its id, and whether it deletes the Applications that it no longer makes.
pub(crate) fn generator(object: &Value, namespace: &str) -> Option<(UnitId, bool)> {
    let kind = Kind::of(object).filter(|kind| *kind == Kind::ApplicationSet)?;
    let metadata = &object["metadata"];
    let policy = object["spec"]["syncPolicy"]["applicationsSync"].text();
    let id = kind.id(metadata["namespace"].text().unwrap_or(namespace), metadata["name"].text()?);
    Some((id, !matches!(policy, Some("create-only" | "create-update"))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn remedies(action: &Value, is_upgrade: bool) -> Vec<Option<Remedy>> {
        let policy = super::action(
            &json!({"install": action, "upgrade": action}),
            if is_upgrade { "upgrade" } else { "install" },
        );
        (1..=policy.retry_limit() + 1).map(|failures| policy.remedy_after(failures)).collect()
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
