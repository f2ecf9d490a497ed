//! A stand-in for the controllers that make Deployments, StatefulSets and claims ready.

use std::time::Duration;

use api::Server;
use serde_json::{Value, json};

const COLLECTIONS: [(&str, &str); 3] =
    [("/apis/apps/v1", "deployments"), ("/apis/apps/v1", "statefulsets"), ("/api/v1", "persistentvolumeclaims")];

/// Plays them until it is dropped.
pub struct Controllers(tokio::task::JoinHandle<()>);

impl Controllers {
    pub async fn start(server: &Server) -> Self {
        let kubeconfig = kube::config::Kubeconfig::read_from(server.kubeconfig()).unwrap();
        let client = api::Connection::new(kubeconfig).await.unwrap().client;
        Self(tokio::spawn(async move {
            loop {
                for (root, plural) in COLLECTIONS {
                    let list = http::Request::get(format!("{root}/{plural}")).body(Vec::new()).unwrap();
                    let list = client.request::<Value>(list).await.unwrap_or_default();
                    for object in list["items"].as_array().into_iter().flatten() {
                        settle(&client, root, plural, object).await;
                    }
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }))
    }
}

async fn settle(client: &kube::Client, root: &str, plural: &str, object: &Value) {
    let (metadata, count) = (&object["metadata"], &object["spec"]["replicas"]);
    let status = match plural {
        "persistentvolumeclaims" if object["status"]["phase"] == "Bound" => return,
        "persistentvolumeclaims" => json!({"phase": "Bound", "capacity": object["spec"]["resources"]["requests"]}),
        _ if object["status"]["observedGeneration"] == metadata["generation"] => return,
        _ => json!({
            "observedGeneration": metadata["generation"],
            "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count,
        }),
    };
    let [namespace, name] = ["namespace", "name"].map(|key| metadata[key].as_str().unwrap());
    let patch = http::Request::patch(format!("{root}/namespaces/{namespace}/{plural}/{name}/status"))
        .header("Content-Type", "application/merge-patch+json");
    // It may just have been deleted.
    let _ = client.request::<Value>(patch.body(json!({"status": status}).to_string().into()).unwrap()).await;
}

impl Drop for Controllers {
    fn drop(&mut self) {
        self.0.abort();
    }
}
