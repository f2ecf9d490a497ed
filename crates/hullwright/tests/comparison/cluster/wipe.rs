//! Empties a cluster for the next case, which is several times cheaper than starting another.

use model::json::Fields;
use serde_json::{Value, json};

use super::kinds::Kind;
use super::snapshot::{Snapshot, is_gitops, key, list_all};

pub async fn down_to(api: &api::Cluster, baseline: &Snapshot, kinds: &[Kind]) -> bool {
    let is_original = |object: &Value| {
        let namespace = object.text_at("/metadata/namespace");
        let is_account = key(object) == format!("ServiceAccount/{namespace}/default");
        baseline.0.contains_key(&if is_account { format!("Namespace/{namespace}") } else { key(object) })
            || (namespace == "kube-system" && object["kind"] == "ConfigMap")
    };
    for _ in 0..10 {
        let all = list_all(api, kinds).await;
        let mut extra: Vec<_> = all.iter().filter(|object| !is_original(object)).collect();
        if extra.is_empty() {
            api.forget_kinds();
            let is_listed = |key: &str| kinds.iter().any(|kind| key.split('/').next() == Some(&kind.name));
            return Snapshot::from(all.as_slice()).0.iter().eq(baseline.0.iter().filter(|(key, _)| is_listed(key)));
        }
        // These go on making objects until they are being deleted, and must not take others with them.
        for maker in extra.iter().filter(|object| object["kind"] == "ApplicationSet" || object["kind"] == "Namespace") {
            delete_with(api, maker, &["example.com/hold"]).await;
        }
        extra.sort_by_key(|object| match object.text_at("/kind") {
            "Namespace" | "CustomResourceDefinition" => 3,
            "ApplicationSet" => 1,
            _ if is_gitops(&key(object)) => 0,
            _ => 2,
        });
        for object in extra {
            delete_with(api, object, &[]).await;
            if object["kind"] == "Namespace" {
                let finalized = json!({"metadata": {"name": object["metadata"]["name"]}, "spec": {"finalizers": []}});
                api.put(&format!("{}/finalize", object.text_at("/path")), &finalized).await.unwrap();
            }
        }
    }
    false
}

/// Without its own finalizers, so that no controller is still at work when the next case begins.
async fn delete_with(api: &api::Cluster, object: &Value, finalizers: &[&str]) {
    let path = object.text_at("/path");
    api.merge(path, &json!({"metadata": {"finalizers": finalizers}})).await.unwrap();
    // What cannot be deleted is found again by the next pass.
    let _ = api.delete(path, None).await;
}
