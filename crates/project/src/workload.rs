//! The `workloads` section.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use yaml::path;

use crate::Timeout;
use crate::problem::Problems;

/// Helm keeps ten characters of a name's 63 for suffixes.
const LONGEST_RELEASE_NAME: usize = 53;

/// One URL, or several.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a URL or a list of URLs")]
pub enum Repository {
    /// One.
    One(String),
    /// Several.
    Several(Vec<String>),
}

impl Default for Repository {
    fn default() -> Self {
        Self::Several(Vec::new())
    }
}

impl Repository {
    /// All of them.
    pub fn urls(&self) -> &[String] {
        match self {
            Self::One(url) => std::slice::from_ref(url),
            Self::Several(urls) => urls,
        }
    }
}

/// The way objects reach the API server. The same change can pass with one and fail with another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ApplierKind {
    /// kubectl's three-way merge.
    Client,
    /// Server-side apply.
    Server,
    /// Helm 3 and its three-way merge.
    Helm3,
    /// Helm 4 with server-side apply.
    Helm4,
}

impl ApplierKind {
    /// Whether Helm does the applying.
    pub fn is_helm(self) -> bool {
        matches!(self, Self::Helm3 | Self::Helm4)
    }
}

/// Who applies what is below a Flux or Argo CD entry point.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AppliedBy {
    /// hullwright does the controller's work.
    Hullwright,
    /// hullwright starts the controller off, and then only waits for it.
    Controller,
}

/// Something that runs in the cluster: a folder of manifests, a chart, or all that Flux or Argo CD reads.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Workload {
    /// A file or folder of plain YAML, or a Kustomize folder.
    pub path: Option<PathBuf>,
    /// A Helm chart: a path, an `oci://` URL, or a name in `repo`.
    pub chart: Option<String>,
    /// A Flux entry point: the folder that the cluster syncs.
    pub flux: Option<PathBuf>,
    /// The cluster's Flux, such as 2.7. By default, the one that the repository installs, or else the newest.
    pub flux_version: Option<String>,
    /// An Argo CD entry point: a file, folder or chart with the root Applications or ApplicationSets.
    pub argocd: Option<PathBuf>,
    /// Who applies an entry point. By default its controller, if one is declared or running.
    pub applied_by: Option<AppliedBy>,
    /// The URL of the chart's Helm repository.
    pub repo: Option<String>,
    /// The chart's version, or a range.
    pub version: Option<String>,
    /// Helm values. They win over `valuesFiles`, and may use `${secret.NAME}`.
    pub values: Option<Map<String, Value>>,
    /// Files of Helm values; later ones win.
    pub values_files: Vec<PathBuf>,
    /// The Helm release's name. By default, the workload's.
    pub release: Option<String>,
    /// The namespace of objects that name none. It is created if it is missing. By default, `default`,
    /// or the controller's own for an entry point.
    pub namespace: Option<String>,
    /// By default `server` for a `path`, and `helm4` for a `chart`. Below an entry point, the controller decides.
    pub applier: Option<ApplierKind>,
    /// How long its objects, or those of each Application below it, may take to become healthy. By default, 5m.
    pub timeout: Option<Timeout>,
    /// What must be done first: step ids, or names of other workloads.
    pub needs: Vec<String>,
}

fn is_flux_version(text: &str) -> bool {
    let rest = text.strip_prefix('v').unwrap_or(text).strip_prefix("2.");
    rest.is_some_and(|rest| rest.splitn(2, '.').all(|part| part == "x" || part.parse::<u64>().is_ok()))
}

impl Workload {
    pub(crate) fn validate(&self, name: &str, problems: &mut Problems) {
        let here = path!["workloads", name];
        let key = |key: &str| path!["workloads", name, key];
        problems.require_label(&here, name);
        if let Some(namespace) = &self.namespace {
            problems.require_label(&key("namespace"), namespace);
        }
        let kinds = [self.path.is_some(), self.chart.is_some(), self.flux.is_some(), self.argocd.is_some()];
        if kinds.into_iter().filter(|given| *given).count() != 1 {
            problems.add(&here, "a workload takes exactly one of `path`, `chart`, `flux` and `argocd`");
            return;
        }
        if self.applied_by.is_some() && self.flux.is_none() && self.argocd.is_none() {
            problems.add(&key("appliedBy"), "`appliedBy` has an effect only beside `flux` or `argocd`");
        }
        match &self.flux_version {
            Some(_) if self.flux.is_none() => {
                problems.add(&key("fluxVersion"), "`fluxVersion` has an effect only beside `flux`");
            }
            Some(version) if !is_flux_version(version) => {
                problems
                    .add(&key("fluxVersion"), format!("`{version}` is no version of Flux 2"))
                    .hint("write it as 2.7 or 2.7.5");
            }
            _ => {}
        }
        if self.chart.is_some() {
            if let Some(release) = &self.release {
                problems.require_label(&key("release"), release);
            }
            if self.release.as_deref().unwrap_or(name).len() > LONGEST_RELEASE_NAME {
                problems
                    .add(
                        &key("release"),
                        format!("a Helm release's name has at most {LONGEST_RELEASE_NAME} characters"),
                    )
                    .hint("set a shorter `release`");
            }
            return;
        }
        let chart_keys = [
            ("repo", self.repo.is_some()),
            ("version", self.version.is_some()),
            ("values", self.values.is_some()),
            ("valuesFiles", !self.values_files.is_empty()),
            ("release", self.release.is_some()),
        ];
        for (given, _) in chart_keys.into_iter().filter(|(_, given)| *given) {
            problems.add(&key(given), format!("`{given}` has an effect only beside `chart`"));
        }
        if self.applier.is_some_and(ApplierKind::is_helm) {
            problems.add(&key("applier"), "Helm applies only charts").hint("use `server` or `client`");
        }
    }
}
