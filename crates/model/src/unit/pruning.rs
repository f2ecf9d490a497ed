//! What declarations and annotations say about deleting, as types.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::UnitId;
use crate::json::Fields;

/// The annotations and labels by which an object asks to stay. Each pruner heeds its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeepMarks {
    /// `helm.sh/resource-policy: keep`.
    pub helm: bool,
    /// Flux's `prune: disabled`, `reconcile: disabled` or `ssa: Ignore`.
    pub flux: bool,
    /// flux-operator's `prune: disabled`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub operator: bool,
    /// Argo CD's `Prune=false` or `Prune=confirm`.
    pub argo_prune: bool,
    /// Argo CD's `Delete=false` or `Delete=confirm`.
    pub argo_delete: bool,
}

impl KeepMarks {
    /// Those of `object`.
    pub fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let is = |part: &str, key: &str, word: &str| {
            metadata[part][key].text().is_some_and(|given| given.trim().eq_ignore_ascii_case(word))
        };
        let flux = |(name, word)| {
            let key = format!("kustomize.toolkit.fluxcd.io/{name}");
            is("annotations", &key, word) || is("labels", &key, word)
        };
        let options = metadata["annotations"]["argocd.argoproj.io/sync-options"].text().unwrap_or_default();
        Self {
            helm: is("annotations", "helm.sh/resource-policy", "keep"),
            flux: [("prune", "disabled"), ("reconcile", "disabled"), ("ssa", "ignore")].into_iter().any(flux),
            operator: ["annotations", "labels"].iter().any(|part| is(part, "fluxcd.controlplane.io/prune", "disabled")),
            argo_prune: forbids(options.split(','), "Prune"),
            argo_delete: forbids(options.split(','), "Delete"),
        }
    }
}

/// Whether Argo CD's sync `options` keep it from doing `action` by itself.
pub fn forbids<'a>(options: impl IntoIterator<Item = &'a str>, action: &str) -> bool {
    options.into_iter().any(|option| matches!(option.trim().strip_prefix(action), Some("=false" | "=confirm")))
}

/// A unit's settings for deleting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pruning {
    /// Whether objects that leave it are deleted.
    pub prune: bool,
    /// Whether that holds even if they all leave.
    pub allow_empty: bool,
    /// Whether its controller does nothing for it.
    pub suspended: bool,
    /// Whether its controller drops from its inventory what it applies only if that is not present.
    pub forgets_skipped: bool,
    /// What counts once it has left the repository.
    pub removal: Removal,
    /// The ApplicationSets among its objects, and whether each deletes the Applications that it no longer makes.
    pub generators: Vec<(UnitId, bool)>,
}

/// What decides whether a removed unit takes its objects along. The inventory stores it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Removal {
    /// Whether its objects go when its declaration is deleted.
    pub cascades: bool,
    /// The marks of the object in its parent that it comes from: its declaration, or its ApplicationSet.
    #[serde(default)]
    pub marks: KeepMarks,
    /// The id of that ApplicationSet.
    #[serde(default)]
    pub generator: Option<UnitId>,
    /// Whether its release is uninstalled without hooks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_hooks: bool,
}

impl Default for Pruning {
    fn default() -> Self {
        let removal = Removal { cascades: true, marks: KeepMarks::default(), generator: None, skips_hooks: false };
        Self {
            prune: true,
            allow_empty: true,
            suspended: false,
            forgets_skipped: false,
            removal,
            generators: Vec::new(),
        }
    }
}
