//! Everything that a cluster holds.

use std::collections::BTreeMap;

use model::json::Fields;
use serde_json::Value;

use super::content::content;
use super::kinds::Kind;

/// `Kind/namespace/name`, or `Kind/name`. That is also hullwright's id for a unit.
pub fn key(object: &Value) -> String {
    let parts = ["/kind", "/metadata/namespace", "/metadata/name"].map(|pointer| object.text_at(pointer));
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/")
}

/// Whether the object of this key is one of Flux's or Argo CD's own.
pub fn is_gitops(key: &str) -> bool {
    let sources = ["GitRepository", "HelmRepository", "OCIRepository", "HelmChart"];
    let others = ["Kustomization", "HelmRelease", "Application", "ApplicationSet", "AppProject"];
    sources.iter().chain(&others).any(|kind| key.split('/').next() == Some(kind))
}

/// The objects of a collection such as `/api/v1/pods`, each with its `kind`, and with its own `path`.
pub async fn list(api: &api::Cluster, collection: &str) -> Vec<Value> {
    // A CRD may just have been deleted.
    let mut listing = api.get(collection).await.unwrap().found().unwrap().unwrap_or_default();
    let kind = listing.text_at("/kind").trim_end_matches("List").to_owned();
    let (root, plural) = collection.rsplit_once('/').unwrap();
    let mut objects = listing["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
    for object in &mut objects {
        let scope = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
        let name = api::encode(object.text_at("/metadata/name"));
        object["path"] = format!("{root}{}/{plural}/{name}", scope.unwrap_or_default()).into();
        object["kind"] = kind.as_str().into();
    }
    objects
}

pub async fn list_all(api: &api::Cluster, kinds: &[Kind]) -> Vec<Value> {
    let mut objects = Vec::new();
    for kind in kinds {
        objects.extend(list(api, &kind.collection).await);
    }
    objects
}

/// Grows with every write, so that one request tells whether there is anything new to list.
pub async fn revision(api: &api::Cluster) -> String {
    let listing = api.get("/api/v1/nodes").await.map(|reply| reply.body).unwrap_or_default();
    listing.text_at("/metadata/resourceVersion").to_owned()
}

#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    pub uid: String,
    pub content: Value,
}

/// The objects that a repository can be said to have made, by their keys.
#[derive(Debug, Clone, PartialEq)]
pub struct Snapshot(pub BTreeMap<String, Stored>);

impl From<&[Value]> for Snapshot {
    fn from(objects: &[Value]) -> Self {
        let stored = |object: &Value| Stored { uid: object.text_at("/metadata/uid").into(), content: content(object) };
        Self(objects.iter().filter(|object| counts(object)).map(|object| (key(object), stored(object))).collect())
    }
}

fn counts(object: &Value) -> bool {
    let metadata = &object["metadata"];
    let is_derived = match object.text_at("/kind") {
        "Pod" | "ReplicaSet" | "ControllerRevision" => metadata["ownerReferences"].is_array(),
        "ServiceAccount" => metadata["name"] == "default" && metadata["labels"].is_null(),
        "Secret" => object["type"] == "helm.sh/release.v1" || !object.label("hullwright-inventory").is_empty(),
        "ConfigMap" => metadata["namespace"] == "kube-system",
        "HelmChart" => true,
        _ => false,
    };
    !is_derived && metadata["deletionTimestamp"].is_null()
}
