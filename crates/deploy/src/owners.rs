//! Following the owner references of all that holds data.

use std::collections::HashMap;

use anyhow::Result;
use api::{Cluster, PARALLEL_REQUESTS, in_parallel};
use futures::FutureExt;
use futures::future::try_join_all;
use model::deletions::{DataOwners, OwnerUids};
use model::json::Fields;
use model::{ObjectRef, Unit, deletions};
use serde_json::{Value, json};

/// The collections of all that [`kinds::holds_data`].
const DATA: [&str; 4] = [
    "/api/v1/persistentvolumeclaims",
    "/api/v1/persistentvolumes",
    "/api/v1/namespaces",
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
];

pub(crate) async fn read(cluster: &Cluster) -> Result<DataOwners> {
    let data = try_join_all(DATA.map(|collection| cluster.list_metadata(collection)));
    let (data, sets) = tokio::try_join!(data, cluster.list("/apis/apps/v1/statefulsets"))?;
    // The items of a list do not say what they are.
    let sets =
        sets.into_iter().map(|set| json!({"kind": "StatefulSet", "metadata": set["metadata"], "spec": set["spec"]}));
    let sets: Vec<_> = sets.collect();
    let data = data.iter().flatten().chain(sets.iter().filter(|set| deletions::holds_data(set)));
    let scaling = sets.iter().filter(|set| deletions::scales_its_claims(set));
    let (of_data, of_scaling_sets) =
        tokio::try_join!(above(cluster, data.cloned().collect()), above(cluster, scaling.cloned().collect()))?;
    Ok(DataOwners { of_data, of_scaling_sets })
}

/// Those of `objects` that exist, and whose deletion would lose data.
pub(crate) async fn among(
    owners: &DataOwners,
    cluster: &Cluster,
    unit: &Unit,
    objects: Vec<&Value>,
) -> Result<Vec<ObjectRef>> {
    let reads = objects.into_iter().map(|object| cluster.stored(object, &unit.namespace));
    let stored = in_parallel(PARALLEL_REQUESTS, reads).await?.into_iter().flatten();
    Ok(stored.filter(|(_, stored)| owners.holds_data(stored)).map(|(address, _)| address.key).collect())
}

/// The uids of the owners of `objects`, of their owners, and so on.
async fn above(cluster: &Cluster, mut objects: Vec<Value>) -> Result<OwnerUids> {
    let mut found = OwnerUids::default();
    while !objects.is_empty() {
        let mut owners = HashMap::new();
        for object in &objects {
            for owner in object.items_at("/metadata/ownerReferences") {
                let named = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "metadata": {"name": owner["name"]}});
                owners.insert(owner.text_at("/uid"), (named, object.text_at("/metadata/namespace")));
            }
        }
        owners.retain(|uid, _| found.uids.insert((*uid).to_owned()));
        let reads = owners.values().map(|(owner, namespace)| cluster.stored(owner, namespace).map(Ok));
        let stored = in_parallel(PARALLEL_REQUESTS, reads).await?;
        found.is_partial |= stored.iter().any(Result::is_err);
        objects = stored.into_iter().flatten().flatten().map(|(_, stored)| stored).collect();
    }
    Ok(found)
}
