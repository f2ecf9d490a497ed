//! Flux: Kustomizations, HelmReleases, ResourceSets, and the sources that they name.

mod artifact;
mod chart;
pub(crate) mod envsubst;
mod kustomization;
mod post_render;
mod release;
mod resource_set;
mod set_inputs;
mod source;
mod variables;

use model::UnitId;
use model::json::Fields;
use serde_json::{Value, json};

use super::{Declared, Index, Kind};
use crate::controllers::settings::value_references;
use crate::documents::json;

pub(crate) use kustomization::{applier, build as build_kustomization, render as render_kustomization};
pub(crate) use post_render::patch;
pub use post_render::post_render;
pub(crate) use release::render as render_release;
pub(crate) use resource_set::{reads_other_objects, render as render_resource_set};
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
        let kind = match declared.kind {
            Kind::ResourceSet => Kind::of(entry).filter(|_| entry["ready"].is_true()),
            own => Some(own),
        };
        // A ResourceSet may also wait for any object to exist, which says nothing about the order of units.
        kind.map_or(declared.parent.clone(), |kind| kind.id(namespace, entry.text_at("/name")))
    };
    declared.spec()["dependsOn"].items().iter().map(id).collect()
}

/// `commonMetadata`, and the labels by which the controller knows its objects.
fn metadata(declared: &Declared) -> Value {
    let group = match declared.kind {
        Kind::HelmRelease => "helm.toolkit.fluxcd.io",
        Kind::ResourceSet => "resourceset.fluxcd.controlplane.io",
        _ => "kustomize.toolkit.fluxcd.io",
    };
    let mut metadata = json!({});
    json::merge(&mut metadata, &declared.spec()["commonMetadata"]);
    let own = json!({"labels": {
        format!("{group}/name"): declared.name,
        format!("{group}/namespace"): declared.namespace,
    }});
    json::merge(&mut metadata, &own);
    metadata
}

/// What a controller makes of `object` that is not worked out here.
pub(crate) fn unsupported(object: &Value) -> Option<&'static str> {
    match (object["apiVersion"].as_str()?.split_once('/')?.0, object["kind"].as_str()?) {
        ("source.extensions.fluxcd.io", "ArtifactGenerator") if object["spec"]["pathPattern"].is_string() => {
            Some("the artifacts that a `pathPattern` makes are not put together")
        }
        _ => None,
    }
}
