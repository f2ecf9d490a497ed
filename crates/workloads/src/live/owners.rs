//! Which live objects take data along when they are deleted or scaled down, by owner references.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use futures::FutureExt;
use futures::future::try_join_all;
use model::json::Fields;
use model::{ObjectRef, Unit};
use serde_json::{Value, json};

use crate::api::Cluster;
use crate::parallel::{PARALLEL_REQUESTS, in_parallel};
use crate::{deletions, kinds};

/// The collections of all that [`kinds::holds_data`].
const DATA: [&str; 4] = [
    "/api/v1/persistentvolumeclaims",
    "/api/v1/persistentvolumes",
    "/api/v1/namespaces",
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
];

/// Objects by their uids.
#[derive(Debug, Default)]
pub(super) struct Owners {
    /// Those that own data, directly or through others: a StatefulSet, an operator's database, a tenant.
    of_data: Above,
    /// Those that own a StatefulSet which deletes claims as it shrinks.
    of_scaling_sets: Above,
}

#[derive(Debug, Default)]
struct Above {
    uids: HashSet<String>,
    /// Whether an owner could not be read, as while its conversion webhook is down. Any custom resource may own that one.
    is_partial: bool,
}

impl Above {
    fn has(&self, key: &ObjectRef, uid: &str) -> bool {
        self.uids.contains(uid) || (self.is_partial && !kinds::is_built_in(&key.group))
    }
}

impl Owners {
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        let data = try_join_all(DATA.map(|collection| cluster.list_metadata(collection)));
        let (data, sets) = tokio::try_join!(data, cluster.list("/apis/apps/v1/statefulsets"))?;
        // The items of a list do not say what they are.
        let sets = sets
            .into_iter()
            .map(|set| json!({"kind": "StatefulSet", "metadata": set["metadata"], "spec": set["spec"]}));
        let sets: Vec<_> = sets.collect();
        let data = data.iter().flatten().chain(sets.iter().filter(|set| deletions::holds_data(set)));
        let scaling = sets.iter().filter(|set| deletions::scales_its_claims(set));
        let (of_data, of_scaling_sets) =
            tokio::try_join!(above(cluster, data.cloned().collect()), above(cluster, scaling.cloned().collect()))?;
        Ok(Self { of_data, of_scaling_sets })
    }

    /// Whether deleting `stored` loses more than its manifest can bring back.
    pub fn holds_data(&self, stored: &Value) -> bool {
        deletions::holds_data(stored) || self.of_data.has(&ObjectRef::of(stored), stored.text_at("/metadata/uid"))
    }

    /// Whether the object with this uid is an operator's resource, and claims may go if it is scaled down.
    pub fn sheds_claims(&self, key: &ObjectRef, uid: &str) -> bool {
        !kinds::is_built_in(&key.group) && (self.of_data.has(key, uid) || self.of_scaling_sets.has(key, uid))
    }

    /// Those of `objects` that exist, and whose deletion would lose data.
    pub async fn among(&self, cluster: &Cluster, unit: &Unit, objects: Vec<&Value>) -> Result<Vec<ObjectRef>> {
        let reads = objects.into_iter().map(|object| cluster.stored(object, &unit.namespace));
        let stored = in_parallel(PARALLEL_REQUESTS, reads).await?.into_iter().flatten();
        Ok(stored.filter(|(_, stored)| self.holds_data(stored)).map(|(address, _)| address.key).collect())
    }
}

/// The uids of the owners of `objects`, of their owners, and so on.
async fn above(cluster: &Cluster, mut objects: Vec<Value>) -> Result<Above> {
    let mut found = Above::default();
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

/// Whether it is data, or of a kind that is likely to come to own some.
pub(super) fn may_hold_data(object: &Value) -> bool {
    let key = ObjectRef::of(object);
    kinds::holds_data(&key) || key.kind == "StatefulSet" || !kinds::is_built_in(&key.group)
}
