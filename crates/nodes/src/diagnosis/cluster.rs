//! What the API server knows of nodes and pods.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Node, Pod};
use kube::api::ListParams;
use model::json::Fields;
use serde_json::{Value, json};

use crate::api::{Api, plainly};

/// The objects, as JSON. Pods hold their environments, so nothing here is shown whole.
#[derive(Debug, Default)]
pub struct ClusterEvidence {
    pub(super) nodes: Vec<Value>,
    /// Those that have not ended.
    pub(super) pods: Vec<Value>,
    /// The warnings about pods.
    pub(super) events: Vec<Value>,
}

async fn list<K>(api: &Api, fields: &str) -> Result<Vec<Value>>
where
    K: kube::Resource<DynamicType = ()> + Clone + std::fmt::Debug + serde::de::DeserializeOwned + serde::Serialize,
{
    let listed = kube::Api::<K>::all(api.client.clone()).list(&ListParams::default().fields(fields)).await;
    Ok(listed.map_err(plainly)?.iter().map(|object| json!(object)).collect())
}

/// The seconds from the time at `pointer` until `now`.
pub(super) fn age(object: &Value, pointer: &str, now: Timestamp) -> i64 {
    object.text_at(pointer).parse().map_or(0, |then: Timestamp| now.as_second() - then.as_second())
}

impl ClusterEvidence {
    /// Asks once, and waits out no outage.
    pub async fn gather(api: &Api) -> Result<Self> {
        let (nodes, pods, events) = tokio::try_join!(
            list::<Node>(api, ""),
            list::<Pod>(api, "status.phase!=Succeeded,status.phase!=Failed"),
            list::<Event>(api, "type=Warning,involvedObject.kind=Pod"),
        )?;
        Ok(Self { nodes, pods, events })
    }

    /// A line for each node's system, each of its conditions, and each pod.
    pub(super) fn describe(&self) -> String {
        let mut text = String::new();
        for node in &self.nodes {
            text += &format!("node {} {}\n", node.text_at("/metadata/name"), node["status"]["nodeInfo"]);
            text.extend(node.items_at("/status/conditions").iter().map(|condition| format!("  {condition}\n")));
        }
        for pod in &self.pods {
            let [namespace, name, node, phase] =
                ["/metadata/namespace", "/metadata/name", "/spec/nodeName", "/status/phase"].map(|at| pod.text_at(at));
            let restarts =
                pod.items_at("/status/containerStatuses").iter().filter_map(|one| one.number("/restartCount"));
            let (ready, restarts) = (pod.holds("Ready"), restarts.sum::<i64>());
            text += &format!("pod {namespace}/{name} node={node} phase={phase} ready={ready} restarts={restarts}\n");
        }
        text
    }
}
