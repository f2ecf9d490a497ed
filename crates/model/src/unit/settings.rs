//! What a Kustomization, HelmRelease or Application asks of its controller. The defaults are those of a workload.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Flux would go on for ever; a command has to end.
const RETRIES_FOR_UNLIMITED: u64 = 3;

/// The settings of one unit.
#[derive(Debug, Clone, Default)]
pub struct ControllerSettings {
    /// Those of a HelmRelease.
    pub helm: HelmSettings,
    /// The kind and name of each object whose health counts. None if that of all does.
    pub health_checks: Option<Vec<(String, String)>>,
    /// Argo CD's `ignoreDifferences`, and Flux's `driftDetection.ignore`.
    pub ignored: Vec<IgnoredFields>,
    /// The fields of an Application that its ApplicationSet sets only once, as JSON pointers.
    pub ignored_by_generator: Vec<String>,
    /// An Application's `syncOptions`.
    pub sync_options: SyncOptions,
    /// The names of the Secrets in `valuesFrom` and `substituteFrom`.
    pub value_secrets: Vec<String>,
    /// Whether it has no namespace to give to an object that names none.
    pub lacks_namespace: bool,
    /// An Application's `managedNamespaceMetadata`.
    pub namespace_metadata: Option<Value>,
    /// The ServiceAccount that Flux impersonates, in the declaration's namespace.
    pub service_account: Option<String>,
}

/// Fields that are left to somebody else, such as the replicas that an autoscaler sets.
#[derive(Debug, Clone)]
pub struct IgnoredFields {
    /// The group, kind, namespace and name of the objects; none for any.
    pub selector: [Option<String>; 4],
    /// The fields, as JSON pointers.
    pub pointers: Vec<String>,
}

/// Options such as `Replace=true`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SyncOptions(pub Vec<String>);

/// The options that change how an object is sent.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "the names are Argo CD's")]
pub enum SyncOption {
    Replace,
    ServerSideApply,
    ApplyOutOfSyncOnly,
    PruneLast,
    SkipDryRunOnMissingResource,
}

impl SyncOptions {
    /// The value of `option` for an object whose `sync-options` annotation is `own`, which wins.
    pub fn get<'a>(&'a self, option: SyncOption, own: &'a str) -> Option<&'a str> {
        let (name, mut all) = (format!("{option:?}="), own.split(',').chain(self.0.iter().map(String::as_str)));
        all.find_map(|given| given.trim().strip_prefix(&name))
    }

    /// Whether ignored fields keep their live values when the object is sent.
    pub fn respects_ignored(&self) -> bool {
        self.0.iter().any(|option| option == "RespectIgnoreDifferences=true")
    }
}

/// What a HelmRelease says about the life of its release.
#[derive(Debug, Clone, Default)]
#[expect(missing_docs, reason = "the names are Flux's")]
pub struct HelmSettings {
    pub install: HelmAction,
    pub upgrade: HelmAction,
    pub rollback: HelmAction,
    pub test: Option<HelmTest>,
    /// Whether a chart with another name is an upgrade, and no new install.
    pub renames_chart_in_place: bool,
    /// Without its chart, which may be out of reach.
    pub identity: Option<ReleaseIdentity>,
}

impl HelmSettings {
    /// The upgrade or the install.
    pub fn action(&self, is_upgrade: bool) -> &HelmAction {
        if is_upgrade { &self.upgrade } else { &self.install }
    }
}

/// The chart's tests, which follow each install and upgrade.
#[derive(Debug, Clone)]
pub struct HelmTest {
    /// As `helm test --filter` takes them.
    pub filters: Vec<String>,
    /// For each test.
    pub timeout: Option<Duration>,
}

/// If one of these changes, the release is uninstalled and reinstalled. An empty one is unknown, or does not count.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names are Flux's")]
pub struct ReleaseIdentity {
    pub target_namespace: String,
    pub storage_namespace: String,
    pub name: String,
    pub chart: String,
}

/// An install, upgrade or rollback. By default as in Helm: one attempt, and no remediation.
#[derive(Debug, Clone, Default)]
#[expect(missing_docs, reason = "the names are Flux's")]
pub struct HelmAction {
    /// Negative for no limit.
    pub retries: i64,
    /// None with the strategy `RetryOnFailure`.
    pub remedy: Option<Remedy>,
    pub remediates_last_failure: bool,
    /// Whether a failed upgrade deletes the objects that it made.
    pub cleans_up: bool,
    /// Whether objects are replaced and not patched. A release that is applied server-side ignores it.
    pub replaces: bool,
    /// Whether it is applied server-side even if the revision before was not.
    pub turns_server_side: bool,
    pub reuses_values: bool,
    pub ignores_test_failures: bool,
    pub skips_hooks: bool,
    pub skips_validation: bool,
    pub skips_schema: bool,
    pub waits: bool,
    pub waits_for_jobs: bool,
    pub timeout: Option<Duration>,
    pub max_history: Option<u64>,
}

/// What undoes a failed attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// `helm rollback`.
    Rollback,
    /// `helm uninstall`.
    Uninstall,
}

impl HelmAction {
    /// How often hullwright tries again.
    pub fn retry_limit(&self) -> u64 {
        self.retries.try_into().unwrap_or(RETRIES_FOR_UNLIMITED)
    }

    /// What follows failure number `failures`.
    pub fn remedy_after(&self, failures: u64) -> Option<Remedy> {
        self.remedy.filter(|_| failures <= self.retry_limit() || self.remediates_last_failure)
    }
}
