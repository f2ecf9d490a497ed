//! The kinds that a cluster serves. Listing all of them for each look would be most of a case's cost.

use model::json::Fields;

use crate::batch::Batch;

/// What Kubernetes keeps for itself.
const INTERNAL: [&str; 6] = ["Event", "Lease", "Endpoints", "EndpointSlice", "IPAddress", "APIService"];
/// What may appear although no file names it.
const IMPLIED: [&str; 13] = [
    "Namespace",
    "ServiceAccount",
    "ConfigMap",
    "Secret",
    "PersistentVolumeClaim",
    "Deployment",
    "ReplicaSet",
    "ControllerRevision",
    "Pod",
    "GitRepository",
    "HelmChart",
    "Kustomization",
    "Application",
];

#[derive(Clone)]
pub struct Kind {
    pub name: String,
    /// At its group's preferred version.
    pub collection: String,
}

pub async fn served(api: &api::Cluster) -> Vec<Kind> {
    let groups = api.get("/apis").await.unwrap().accepted().unwrap();
    let versions = groups.items_at("/groups").iter().map(|group| group.text_at("/preferredVersion/groupVersion"));
    let mut kinds = Vec::new();
    for root in versions.map(|version| format!("/apis/{version}")).chain(["/api/v1".to_owned()]) {
        for resource in api.get(&root).await.unwrap().body.items_at("/resources") {
            let (name, collection) = (resource.text_at("/kind"), format!("{root}/{}", resource.text_at("/name")));
            if resource.items_at("/verbs").contains(&"watch".into()) && !INTERNAL.contains(&name) {
                kinds.push(Kind { name: name.to_owned(), collection });
            }
        }
    }
    kinds
}

/// Those of which `batch` can have made objects.
pub async fn of_batch(api: &api::Cluster, at_start: &[Kind], batch: &Batch) -> Vec<Kind> {
    let mut kinds = if batch.mentions("CustomResourceDefinition") { served(api).await } else { at_start.to_vec() };
    kinds.retain(|kind| IMPLIED.contains(&kind.name.as_str()) || batch.mentions(&kind.name));
    kinds
}
