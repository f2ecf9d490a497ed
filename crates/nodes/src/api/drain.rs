//! What a drain needs to know of the cluster.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use api::{PARALLEL_REQUESTS, in_parallel};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;
use system::{Probe, wait_until};

use super::Api;
use super::plainly;

const ELECTION_LIMIT: Duration = Duration::from_secs(90);

/// After a restart no controller manager leads for a while, and a Service would go on sending requests to evicted pods.
///
/// One that never renews its lease may run without elections, so that does not stop the drain.
pub(super) async fn await_controllers(api: &Api) {
    let first = OnceCell::new();
    let renewed = wait_until("the controller manager", ELECTION_LIMIT, || async {
        Ok(match api.system::<Lease>().get_opt("kube-controller-manager").await {
            Ok(None) => Probe::Ready(()),
            Ok(Some(Lease { spec, .. })) if *first.get_or_init(|| spec.clone()) != spec => Probe::Ready(()),
            _ => Probe::Waiting("it does not renew its lease".to_owned()),
        })
    });
    let _ = renewed.await;
}

impl Api {
    /// The pods that no controller would make again after a drain, by node.
    pub async fn bare_pods(&self) -> Result<BTreeMap<String, Vec<String>>> {
        let pods = kube::Api::<Pod>::all(self.client.clone());
        let unfinished = ListParams::default().fields("status.phase!=Succeeded,status.phase!=Failed");
        let listed = self.persistently(|| pods.list_metadata(&unfinished)).await.map_err(plainly)?;
        let bare = listed.iter().filter(|pod| {
            let is_kept = pod.owner_references().iter().any(|owner| owner.controller == Some(true));
            !is_kept && pod.metadata.deletion_timestamp.is_none()
        });
        let placed = bare.map(async |pod| {
            let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
            let neighbours = kube::Api::<Pod>::namespaced(self.client.clone(), &namespace);
            let whole = self.persistently(|| neighbours.get_opt(&name)).await.map_err(plainly)?;
            anyhow::Ok(whole.and_then(|pod| pod.spec?.node_name).map(|node| (node, format!("{namespace}/{name}"))))
        });
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for (node, pod) in in_parallel(PARALLEL_REQUESTS, placed).await?.into_iter().flatten() {
            by_node.entry(node).or_default().push(pod);
        }
        Ok(by_node)
    }
}
