//! The handle on one API server, live or rehearsed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderName, Method};
use kube::config::Kubeconfig;
use programs::{Programs, Scratch};
use semver::Version;
use serde_json::{Value, json};

use crate::resources::Known;
use crate::{Connection, Reply};

const JSON: (HeaderName, &str) = (CONTENT_TYPE, "application/json");
const ONLY_METADATA: (HeaderName, &str) = (ACCEPT, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1");

/// A connection to one cluster, with the programs that talk to it. Clones share it.
///
/// A refusal of a request is a reply; only a server that does not answer is an error.
#[derive(Clone)]
pub struct Cluster(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub connection: Connection,
    pub kubeconfig: PathBuf,
    pub programs: Programs,
    pub kubernetes: Version,
    /// `HOME` for kubectl and helm, so that they neither read the user's settings nor fill the user's caches.
    pub home: Scratch,
    pub resources: Known,
    pub tenant: OnceLock<Tenant>,
}

/// The project that uses a cluster.
#[derive(Debug, Clone, Default)]
pub struct Tenant {
    /// Its name, if the cluster is not its own: several projects may share that, each with its own inventory.
    pub guest: Option<String>,
    /// Its git checkout, which tells what a GitOps controller can know of it.
    pub checkout: Option<PathBuf>,
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Cluster").field(&self.0.kubeconfig).finish()
    }
}

impl Cluster {
    /// A handle on the cluster of `kubeconfig`. Nothing is sent yet.
    pub async fn connect(kubeconfig: &Path, programs: &Programs, kubernetes: &Version) -> Result<Self> {
        let unusable = || format!("cannot use the kubeconfig {}", kubeconfig.display());
        // The parser's own message quotes the file, keys included.
        let file = Kubeconfig::read_from(kubeconfig).map_err(|_| anyhow!("{}: missing or malformed", unusable()))?;
        Ok(Self(Arc::new(Shared {
            connection: Connection::new(file).await.with_context(unusable)?,
            kubeconfig: std::path::absolute(kubeconfig)?,
            programs: programs.clone(),
            kubernetes: kubernetes.clone(),
            home: Scratch::new("client")?,
            resources: Known::default(),
            tenant: OnceLock::new(),
        })))
    }

    /// From now on, silence means that the server is unavailable for a moment, and not that there is none.
    pub fn expect_answers(&self) {
        self.0.connection.expect_answers();
    }

    /// Reads.
    pub async fn get(&self, path: &str) -> Result<Reply> {
        self.0.connection.send(Method::GET, path, JSON, None).await
    }

    /// The items of a collection.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        self.get(path).await?.into_items()
    }

    /// As [`Cluster::list`], with nothing of each object but its `metadata`.
    pub async fn list_metadata(&self, path: &str) -> Result<Vec<Value>> {
        self.0.connection.send(Method::GET, path, ONLY_METADATA, None).await?.into_items()
    }

    /// Creates.
    pub async fn post(&self, path: &str, object: &Value) -> Result<Reply> {
        self.0.connection.send(Method::POST, path, JSON, Some(object)).await
    }

    /// Replaces.
    pub async fn put(&self, path: &str, object: &Value) -> Result<Reply> {
        self.0.connection.send(Method::PUT, path, JSON, Some(object)).await
    }

    /// A dry run of creating `object`. The server validates and warns before it notices that the name is taken.
    pub async fn try_create(&self, collection: &str, object: &Value) -> Result<Reply> {
        self.post(&format!("{collection}?dryRun=All"), object).await
    }

    /// A JSON merge patch.
    pub async fn merge(&self, path: &str, patch: &Value) -> Result<Reply> {
        self.0.connection.send(Method::PATCH, path, (CONTENT_TYPE, "application/merge-patch+json"), Some(patch)).await
    }

    /// A server-side apply; `path` names the field manager.
    pub async fn apply(&self, path: &str, object: &Value) -> Result<Reply> {
        self.0.connection.send(Method::PATCH, path, (CONTENT_TYPE, "application/apply-patch+yaml"), Some(object)).await
    }

    /// Deletes the object at `path`, if it is there and, where `uid` is given, still the same one.
    pub async fn delete(&self, path: &str, uid: Option<&str>) -> Result<()> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
        let reply = self.0.connection.send(Method::DELETE, path, JSON, Some(&options)).await?;
        if matches!(reply.code, 404 | 409) { Ok(()) } else { reply.accepted().map(drop) }
    }

    /// The same handle, for `tenant`. It must be said before the handle is used.
    pub fn serving(self, tenant: Tenant) -> Self {
        self.0.tenant.get_or_init(|| tenant);
        self
    }

    /// The project that it serves.
    pub fn tenant(&self) -> &Tenant {
        self.0.tenant.get_or_init(Tenant::default)
    }

    /// Where helm and kubectl come from.
    pub fn programs(&self) -> &Programs {
        &self.0.programs
    }

    /// Every ConfigMap and plain Secret, for units that read their values or variables from the cluster.
    pub async fn value_sources(&self) -> Result<Vec<Value>> {
        let (maps, secrets) = tokio::try_join!(
            self.list("/api/v1/configmaps"),
            self.list("/api/v1/secrets?fieldSelector=type%3DOpaque")
        )?;
        let mut all = Vec::new();
        for (kind, items) in [("ConfigMap", maps), ("Secret", secrets)] {
            let whole = |item: Value| {
                json!({"apiVersion": "v1", "kind": kind, "data": item["data"],
                "metadata": {"name": item["metadata"]["name"], "namespace": item["metadata"]["namespace"]}})
            };
            all.extend(items.into_iter().map(whole));
        }
        Ok(all)
    }

    /// A private folder that lasts as long as the handle.
    pub fn scratch(&self) -> &Path {
        self.0.home.path()
    }
}
