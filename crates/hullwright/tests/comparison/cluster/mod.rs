//! A cluster without nodes: the real API server and workload controllers, and a played kubelet.

mod content;
mod kinds;
mod kubelet;
mod snapshot;
mod wipe;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use api::Server;
use model::json::Fields;
use programs::{KubernetesPart, Program, Programs, Scratch};
use project::DEFAULT_KUBERNETES;
use serde_json::{Value, json};

use self::kinds::Kind;
use self::snapshot::list_all;
pub use self::snapshot::{Snapshot, is_gitops, key, list, revision};
use crate::batch::Batch;
use crate::seal::program;

pub const PAUSE: Duration = Duration::from_millis(150);
const CONTROLLERS: &str = "garbagecollector,namespace,serviceaccount,deployment,replicaset,statefulset,daemonset,job";

pub struct Cluster {
    pub api: api::Cluster,
    /// What is there before any case.
    baseline: Snapshot,
    kinds: Vec<Kind>,
    kubelet: tokio::task::JoinHandle<()>,
    _controller_manager: Scratch,
    server: Server,
}

impl Cluster {
    /// `installed` are the CRDs and settings of a GitOps controller.
    pub async fn start(installed: &[Value]) -> Self {
        let server = Server::start(&Programs::from_env().unwrap(), &DEFAULT_KUBERNETES, "10.96.0.0/16").await.unwrap();
        let api = server.cluster().clone();
        api.expect_answers();
        for name in ["flux-system", "argocd"] {
            apply(&api, &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})).await;
        }
        for object in installed {
            apply(&api, object).await;
        }
        let manager = program(Program::Kubernetes(KubernetesPart::ControllerManager, DEFAULT_KUBERNETES)).await;
        let mut command = Command::new(manager);
        command.env_clear().env("GOGC", "400").arg("--kubeconfig").arg(server.kubeconfig());
        command.args(["--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"]);
        let mut scratch = Scratch::new("controller-manager").unwrap();
        scratch.spawn(command.arg(format!("--controllers={CONTROLLERS}")), "log").unwrap();
        while list(&api, "/api/v1/serviceaccounts").await.len() < list(&api, "/api/v1/namespaces").await.len() {
            assert!(scratch.ended().is_none(), "{}", fs_err::read_to_string(scratch.path().join("log")).unwrap());
            tokio::time::sleep(PAUSE).await;
        }
        let (kubelet, kinds) = (tokio::spawn(kubelet::play(api.clone())), kinds::served(&api).await);
        let baseline = Snapshot::from(list_all(&api, &kinds).await.as_slice());
        Self { api, baseline, kinds, kubelet, _controller_manager: scratch, server }
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.server.kubeconfig()
    }

    pub async fn snapshot(&self, batch: &Batch) -> Snapshot {
        Snapshot::from(list_all(&self.api, &kinds::of_batch(&self.api, &self.kinds, batch).await).await.as_slice())
    }

    /// Whether the object was there before any case.
    pub fn came_with(&self, key: &str) -> bool {
        self.baseline.0.contains_key(key)
    }

    /// Deletes what a case left, and tells whether the cluster is then as it was at the start.
    pub async fn wipe(&self, batch: &Batch) -> bool {
        wipe::down_to(&self.api, &self.baseline, &kinds::of_batch(&self.api, &self.kinds, batch).await).await
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.kubelet.abort();
    }
}

/// Applies what a user would with kubectl. Its CRD may be too new to be served yet.
pub async fn apply(api: &api::Cluster, object: &Value) {
    for _ in 0..200 {
        if let Some(address) = api.address_of(object, "argocd").await.unwrap() {
            let path = format!("{}?fieldManager=kubectl&force=true", address.path());
            return drop(api.apply(&path, object).await.unwrap().accepted().unwrap());
        }
        tokio::time::sleep(PAUSE).await;
    }
    panic!("nothing serves {}", object.text_at("/kind"));
}
