//! Telling an API server that is unavailable from one that refuses.

use std::time::Duration;

use ::api::{Answer, plainly};
use anyhow::Result;
use k8s_openapi::api::core::v1::Namespace;
use system::Probe;

use super::{Api, SYSTEM_NAMESPACE};

/// An API server that takes longer over a small request is treated as unavailable.
const ANSWER_LIMIT: Duration = Duration::from_secs(20);

impl Api {
    /// Asks once whether the server is there for us. Fails if it is there, and refuses or cannot be trusted.
    pub async fn probe(&self) -> Result<Probe<()>> {
        let namespaces = kube::Api::<Namespace>::all(self.client.clone());
        match tokio::time::timeout(ANSWER_LIMIT, self.ask(|| namespaces.get(SYSTEM_NAMESPACE))).await {
            Ok(Answer::Unavailable(Err(error))) => Ok(Probe::Waiting(plainly(error).to_string())),
            Ok(Answer::Final(result) | Answer::Unavailable(result)) => {
                result.map(|_| Probe::Ready(())).map_err(plainly)
            }
            Err(_) => Ok(Probe::Waiting("cannot reach the API server: it does not answer".to_owned())),
        }
    }
}

#[cfg(test)]
mod server {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use kube::core::Status;
    use programs::Programs;
    use project::DEFAULT_KUBERNETES;
    use serde_json::json;
    use tokio::net::{TcpListener, TcpStream};

    use super::*;
    use crate::api::{Lease, dns, join_token};

    /// A way to the server of `kubeconfig` that drops its first three connections.
    async fn away_at_first(kubeconfig: &str) -> Api {
        let parsed = yaml::parse_one(kubeconfig).unwrap().to_json();
        let server = parsed["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("https://", "");
        let (listener, seen) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
        let kubeconfig = kubeconfig.replace(&server, &listener.local_addr().unwrap().to_string());
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                if seen.fetch_add(1, Ordering::Relaxed) >= 3 {
                    let mut server = TcpStream::connect(&server).await.unwrap();
                    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
                }
            }
        });
        // A join token carries the CA, which this kubeconfig names only as a file.
        Api { authority: Some(String::new()), ..Api::connect(&kubeconfig).await.unwrap() }
    }

    #[tokio::test]
    async fn every_request_outlasts_an_outage_and_none_waits_out_a_refusal() {
        programs::install_tls_provider();
        let programs = Programs::from_env().unwrap();
        let server = ::api::Server::start(&programs, &DEFAULT_KUBERNETES, "10.96.0.0/16").await.unwrap();
        let kubeconfig = fs_err::read_to_string(server.kubeconfig()).unwrap();
        let (direct, away) = (Api::connect(&kubeconfig).await.unwrap(), || away_at_first(&kubeconfig));
        let metadata = |name: &str| json!({"name": name, "namespace": "default"});
        let pod = |metadata| {
            let spec = json!({"nodeName": "one", "containers": [{"name": "main", "image": "none"}]});
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        };
        let mut kept = metadata("kept");
        kept["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "a", "uid": "a", "controller": true}]);
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata("default")});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "one"}});
        for object in [account, node, pod(metadata("bare")), pod(kept)] {
            direct.apply(&object).await.unwrap();
        }

        assert!(matches!(away().await.probe().await.unwrap(), Probe::Waiting(_)));
        tokio::join!(
            async { assert_eq!(away().await.identity().await.unwrap(), direct.identity().await.unwrap()) },
            async { assert_eq!(away().await.version().await.unwrap(), DEFAULT_KUBERNETES) },
            async { assert_eq!(away().await.nodes().await.unwrap().len(), 1) },
            async { assert!(away().await.node("one").await.unwrap().is_some()) },
            async { assert!(away().await.local_volumes().await.unwrap().is_empty()) },
            async { assert_eq!(away().await.bare_pods().await.unwrap()["one"], ["default/bare"]) },
            async { assert_eq!(dns::observe(&away().await).await.unwrap(), None) },
            async { away().await.cordon("one").await.unwrap() },
            async { away().await.delete_node("other").await.unwrap() },
            async {
                join_token::delete(&away().await, &join_token::create(&away().await).await.unwrap()).await.unwrap()
            },
            async { assert!(Lease::take(&away().await, "turn", "me").await.unwrap().is_some()) },
        );

        let mut unknown = yaml::parse_one(&kubeconfig).unwrap().to_json();
        unknown["users"][0]["user"]["token"] = "wrong".into();
        let unknown = Api::connect(&unknown.to_string()).await.unwrap();
        assert_eq!(unknown.probe().await.unwrap_err().to_string(), "Unauthorized");

        // Only a server that is ready means it when it forbids something.
        let forbid =
            || async { Err::<(), _>(kube::Error::Api(Status::failure("no", "Forbidden").with_code(403).boxed())) };
        assert!(matches!(direct.ask(forbid).await, Answer::Final(Err(_))));
        assert!(matches!(away().await.ask(forbid).await, Answer::Unavailable(_)));
    }
}
