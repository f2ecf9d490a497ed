//! A node's labels and taints, as the API has them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;
use model::{Declared, NodeMetadata};
use serde_json::{Value, json};

const DECLARED: &str = "hullwright/declared";

/// None for a node that we never configured.
pub(crate) fn declared(node: &Node) -> Option<Declared> {
    serde_json::from_str(node.annotations().get(DECLARED)?).ok()
}

pub(crate) fn of(node: &Node) -> NodeMetadata {
    NodeMetadata {
        labels: node.labels().clone(),
        taints: taints(node).iter().map(plain).collect(),
        provider_id: node.spec.as_ref().and_then(|spec| spec.provider_id.clone()),
    }
}

/// Its taints as Kubernetes writes them.
pub(crate) fn taint_objects(metadata: &NodeMetadata) -> Vec<Taint> {
    let object = |project::Taint { key, value, effect }| Taint {
        key,
        value: Some(value).filter(|value| !value.is_empty()),
        effect,
        time_added: None,
    };
    metadata.taints.iter().cloned().map(object).collect()
}

/// The merge patch that gives `node` this `metadata`. It fails if a controller changes the node meanwhile.
pub(crate) fn patch(metadata: &NodeMetadata, node: &Node) -> Value {
    let (had, wanted) = (declared(node).unwrap_or_default(), metadata.declared());
    let dropped = had.labels.iter().map(|key| (key, None));
    let labels: BTreeMap<_, _> = dropped.chain(metadata.labels.iter().map(|(key, value)| (key, Some(value)))).collect();
    let is_ours = |taint: &Taint| had.has(&plain(taint)) || wanted.has(&plain(taint));
    let others = taints(node).iter().filter(|taint| !is_ours(taint)).cloned();
    json!({
        "metadata": {
            "resourceVersion": node.metadata.resource_version,
            "labels": labels,
            "annotations": {DECLARED: json!(wanted).to_string()},
        },
        "spec": {
            "taints": others.chain(taint_objects(metadata)).collect::<Vec<_>>(),
            "providerID": of(node).provider_id.or(metadata.provider_id.clone()),
        },
    })
}

fn taints(node: &Node) -> &[Taint] {
    node.spec.as_ref().and_then(|spec| spec.taints.as_deref()).unwrap_or_default()
}

fn plain(taint: &Taint) -> project::Taint {
    let Taint { key, value, effect, .. } = taint.clone();
    project::Taint { key, value: value.unwrap_or_default(), effect }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What users' nodes carry. Never edit it: a new format gets a migration, and a sample of its own.
    #[test]
    fn only_what_we_declared_is_taken_away() {
        let node = json!({
            "metadata": {"labels": {"ours": "1", "theirs": "1"}, "annotations": {DECLARED: r#"{"labels":["ours"],"taints":[["ours","NoExecute"]]}"#}},
            "spec": {"taints": [{"key": "ours", "effect": "NoExecute"}, {"key": "ours", "effect": "NoSchedule"}]},
        });
        let patch = patch(&NodeMetadata::default(), &serde_json::from_value(node).unwrap());
        assert_eq!(patch["metadata"]["labels"], json!({"ours": null}));
        assert_eq!(patch["spec"]["taints"], json!([{"key": "ours", "effect": "NoSchedule"}]));
    }
}
