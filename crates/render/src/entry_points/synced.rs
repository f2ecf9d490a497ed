//! The source and the root Kustomization that flux-operator makes from a FluxInstance's `sync`.

use model::json::Fields;
use model::{Object, UnitId};
use programs::Programs;
use serde_json::{Value, json};
use sources::{Failure, Outcome};
use yaml::path;

use crate::controllers::{Kind, flux};
use crate::documents::Document;

#[derive(Clone)]
pub(super) struct Synced {
    pub source: Object,
    pub root: Object,
    /// The instance's `kustomize`, with only the patches that may be for these two.
    settings: Document,
}

impl Synced {
    /// If `object` is a FluxInstance or a release of its chart, and syncs anything.
    pub fn of(object: &Object, default_namespace: &str) -> Option<Self> {
        let value = &object.value;
        let own = &value["metadata"]["namespace"];
        let (at, namespace) = match value["kind"].as_str()? {
            "FluxInstance" => (path!["spec"].to_vec(), own),
            "HelmRelease" => {
                (path!["spec", "values", "instance"].to_vec(), value["spec"].get("targetNamespace").unwrap_or(own))
            }
            _ => return None,
        };
        let (sync, namespace) = (&value.at(&at)?["sync"], namespace.text().unwrap_or(default_namespace));
        let (url, kind) = (sync["url"].text()?, sync["kind"].text().unwrap_or("GitRepository"));
        let (name, instance) = (sync["name"].text().unwrap_or(namespace), Document::of(object).part(&at));
        let made = |group: &str, kind: &str, spec: Value| {
            let (version, metadata) =
                (format!("{group}.toolkit.fluxcd.io/v1"), json!({"name": name, "namespace": namespace}));
            let value = json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec});
            Object::new(value, instance.place.of(&path!["sync"]))
        };
        let reference = if kind == "GitRepository" { "name" } else { "tag" };
        let source = made("source", kind, json!({"url": url, "interval": "1m", "ref": {reference: sync["ref"]}}));
        let path = sync["path"].text().unwrap_or(".");
        let root = json!({"path": path, "interval": "10m", "prune": true, "sourceRef": {"kind": kind, "name": name}});
        let is_for_them = |patch: &&Value| {
            let is_named = |kind: &str| match patch["target"].is_object() {
                true => patch.text_at("/target/kind").contains(kind),
                false => patch.text_at("/patch").lines().any(|line| line.trim_end() == format!("kind: {kind}")),
            };
            is_named(kind) || is_named("Kustomization")
        };
        let patches: Vec<_> = instance.value.items_at("/kustomize/patches").iter().filter(is_for_them).collect();
        let settings = Document { value: json!({"patches": patches}), place: instance.get("kustomize").place.pinned() };
        Some(Self { source, root: made("kustomize", "Kustomization", root), settings })
    }

    pub fn has_patches(&self) -> bool {
        !self.settings.value["patches"].items().is_empty()
    }

    pub async fn patched(self, programs: &Programs) -> Outcome<Self> {
        let objects = flux::patch(&self.settings, vec![self.source, self.root], programs, false).await?;
        let Ok([source, root]) = <[Object; 2]>::try_from(objects) else {
            let message = "these patches remove what syncs the repository, so what Flux applies is not known";
            return Err(Failure::unknown(message).at(self.settings.place.here()));
        };
        Ok(Self { source, root, settings: self.settings })
    }

    pub fn root_id(&self) -> UnitId {
        let part = |key| self.root.value["metadata"][key].text().unwrap_or_default();
        Kind::Kustomization.id(part("namespace"), part("name"))
    }
}
