//! Plays what there is no node for: pods start or complete, and claims bind.
//!
//! A Job's pod whose image ends in `:fails` fails.

use model::json::Fields;
use serde_json::{Value, json};

use super::{PAUSE, revision};

pub async fn play(api: api::Cluster) {
    let mut seen = String::new();
    loop {
        tokio::time::sleep(2 * PAUSE).await;
        if std::mem::replace(&mut seen, revision(&api).await) == seen {
            continue;
        }
        for pod in api.list("/api/v1/pods?fieldSelector=status.phase%3DPending").await.unwrap_or_default() {
            patch(&api, "pods", &pod, "/status", json!({"status": status_of(&pod)})).await;
        }
        let claims = api.list("/api/v1/persistentvolumeclaims").await.unwrap_or_default();
        for claim in claims.iter().filter(|claim| claim["status"]["phase"] != "Bound") {
            let volume = claim["spec"]["volumeName"].as_str().unwrap_or("played");
            patch(&api, "persistentvolumeclaims", claim, "", json!({"spec": {"volumeName": volume}})).await;
            let status = json!({"phase": "Bound", "capacity": claim["spec"]["resources"]["requests"]});
            patch(&api, "persistentvolumeclaims", claim, "/status", json!({"status": status})).await;
        }
    }
}

fn status_of(pod: &Value) -> Value {
    match pod.text_at("/spec/restartPolicy") {
        "Always" => json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
        _ if pod.text_at("/spec/containers/0/image").ends_with(":fails") => json!({"phase": "Failed"}),
        _ => json!({"phase": "Succeeded"}),
    }
}

async fn patch(api: &api::Cluster, plural: &str, object: &Value, part: &str, patch: Value) {
    let (namespace, name) = (object.text_at("/metadata/namespace"), object.text_at("/metadata/name"));
    // It may just have been deleted.
    let _ = api.merge(&format!("/api/v1/namespaces/{namespace}/{plural}/{name}{part}?fieldManager=node"), &patch).await;
}
