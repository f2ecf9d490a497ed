//! What declarations and annotations say about deleting, as types.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::gitops::Kind;
use crate::json::Fields;

/// Whose rules decide what is deleted of a unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pruner {
    /// A workload, an add-on, or an entry point's own objects.
    Hullwright,
    /// kustomize-controller.
    Kustomization,
    /// helm-controller.
    HelmRelease,
    /// Argo CD.
    Application,
}

impl Pruner {
    /// That of the unit `id`.
    pub fn of(id: &str) -> Self {
        match id.split('/').next() {
            Some("Kustomization") => Self::Kustomization,
            Some("HelmRelease") => Self::HelmRelease,
            Some("Application") => Self::Application,
            _ => Self::Hullwright,
        }
    }
}

/// The annotations and labels by which an object asks to stay. Each pruner heeds its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeepMarks {
    /// `helm.sh/resource-policy: keep`.
    pub helm: bool,
    /// Flux's `prune: disabled`, `reconcile: disabled` or `ssa: Ignore`.
    pub flux: bool,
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
            argo_prune: forbids(options.split(','), "Prune"),
            argo_delete: forbids(options.split(','), "Delete"),
        }
    }
}

/// Whether Argo CD's sync `options` keep it from doing `action` by itself.
fn forbids<'a>(options: impl IntoIterator<Item = &'a str>, action: &str) -> bool {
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
    /// What counts once it has left the repository.
    pub removal: Removal,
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
    pub generator: Option<String>,
}

impl Default for Pruning {
    fn default() -> Self {
        let removal = Removal { cascades: true, marks: KeepMarks::default(), generator: None };
        Self { prune: true, allow_empty: true, suspended: false, removal }
    }
}

impl Pruning {
    /// Those of the unit that `declaration` stands for.
    pub(crate) fn of(kind: Kind, declaration: &Value) -> Self {
        let (metadata, spec) = (&declaration["metadata"], &declaration["spec"]);
        let (mut pruning, suspended) = (Self::default(), kind.is_flux() && spec["suspend"].is_true());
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
            Kind::HelmRelease | Kind::ApplicationSet => true,
        };
        let removal = Removal { cascades: cascades && !suspended, marks: KeepMarks::of(declaration), generator: None };
        Self { suspended, removal, ..pruning }
    }
}

/// With it, Argo CD deletes an Application's objects along with the Application.
pub(crate) const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// If `object` is an ApplicationSet: its id, and whether it deletes the Applications that it no longer makes.
pub fn generator(object: &Value, namespace: &str) -> Option<(String, bool)> {
    let kind = Kind::of(object).filter(|kind| *kind == Kind::ApplicationSet)?;
    let metadata = &object["metadata"];
    let policy = object["spec"]["syncPolicy"]["applicationsSync"].text();
    let id = kind.id(metadata["namespace"].text().unwrap_or(namespace), metadata["name"].text()?);
    Some((id, !matches!(policy, Some("create-only" | "create-update"))))
}
