//! Argo CD: Applications, their sources, and the ApplicationSets that make them.

mod app_project;
mod application;
mod application_set;
mod clusters;
mod config;
mod directory;
mod generators;
mod helm;
mod ignored;
mod jq;
mod kustomize;
mod selection;
mod source;
pub(crate) mod template;

use model::Applier;
use model::json::Fields;
use project::ApplierKind;
use serde_json::Value;
use sources::{Outcome, Revision, Tree};

use super::Context;

pub(crate) use app_project::enforce as enforce_projects;
pub(crate) use application::render as render_application;
pub(crate) use application_set::generate;
pub(crate) use clusters::Clusters;
pub(crate) use config::{Config, is_newer, version};
pub(crate) use directory::read_root;
pub(crate) use generators::lists_clusters;
pub(crate) use ignored::ignored_by_set;

pub(crate) fn applier(kind: ApplierKind) -> Applier {
    Applier::forcing(kind, "argocd-controller")
}

/// The sync wave of `object`.
pub(crate) fn wave(object: &Value) -> i64 {
    let annotations = &object["metadata"]["annotations"];
    let given =
        ["argocd.argoproj.io/sync-wave", "helm.sh/hook-weight"].iter().find_map(|name| annotations[name].scalar());
    given.and_then(|wave| wave.trim().parse().ok()).unwrap_or_default()
}

/// The files of a git repository at a `targetRevision`.
async fn repository(context: &Context, url: &str, revision: &Value) -> Outcome<Tree> {
    let revision = revision.given().unwrap_or_else(|| "HEAD".to_owned());
    context.repository(url, &Revision::Named(revision), true).await
}
