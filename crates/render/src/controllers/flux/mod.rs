//! Flux: Kustomizations, HelmReleases, and the sources that they name.

mod artifact;
mod chart;
pub(crate) mod envsubst;
mod kustomization;
mod post_render;
mod release;
mod source;
mod variables;

use model::UnitId;
use model::json::Fields;
use serde_json::{Value, json};

use super::{Declared, Index, Kind};
use crate::controllers::settings::value_references;
use crate::documents::json;

pub(crate) use kustomization::{applier, render as render_kustomization};
pub use post_render::post_render;
pub(crate) use release::render as render_release;
pub(crate) use source::{awaits_source, is_checkout};

/// The name of Flux's own namespace, and of the source that bootstrapping makes.
pub(crate) const SYSTEM: &str = "flux-system";

/// Whether a ConfigMap or Secret that `declared` reads is not in `index`, or not yet.
pub(crate) fn awaits_values(declared: &Declared, index: &Index) -> bool {
    value_references(declared.spec()).any(|reference| index.referenced(reference, &declared.namespace).is_none())
}

/// The id that each entry of `dependsOn` stands for.
pub(crate) fn dependencies(declared: &Declared) -> Vec<UnitId> {
    let id = |entry: &Value| {
        let namespace = entry["namespace"].text().unwrap_or(&declared.namespace);
        declared.kind.id(namespace, entry["name"].text().unwrap_or_default())
    };
    declared.spec()["dependsOn"].items().iter().map(id).collect()
}

/// `commonMetadata`, and the labels by which the controller knows its objects.
fn metadata(declared: &Declared) -> Value {
    let group = if declared.kind == Kind::HelmRelease { "helm" } else { "kustomize" };
    let mut metadata = json!({});
    json::merge(&mut metadata, &declared.spec()["commonMetadata"]);
    let own = json!({"labels": {
        format!("{group}.toolkit.fluxcd.io/name"): declared.name,
        format!("{group}.toolkit.fluxcd.io/namespace"): declared.namespace,
    }});
    json::merge(&mut metadata, &own);
    metadata
}

/// What a controller makes of `object` that is not worked out here.
pub(crate) fn unsupported(object: &Value) -> Option<&'static str> {
    match (object["apiVersion"].as_str()?.split_once('/')?.0, object["kind"].as_str()?) {
        ("fluxcd.controlplane.io", "ResourceSet") => Some("the objects that a ResourceSet makes are not rendered"),
        ("source.extensions.fluxcd.io", "ArtifactGenerator") if object["spec"]["pathPattern"].is_string() => {
            Some("the artifacts that a `pathPattern` makes are not put together")
        }
        _ => None,
    }
}
