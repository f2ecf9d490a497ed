//! The clusters that Argo CD knows: its own, and those whose Secrets are in the repository.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use model::json::Fields;
use serde_json::{Value, json};

use crate::controllers::Index;

const OWN_SERVER: &str = "https://kubernetes.default.svc";
const OWN_NAME: &str = "in-cluster";

pub(super) struct Cluster {
    pub name: String,
    pub server: String,
    pub project: String,
    /// Of its Secret, if it has one: `labels` and `annotations`.
    pub metadata: Value,
}

pub(crate) struct Clusters {
    pub(super) with_secrets: Vec<Cluster>,
}

fn is_own(server: &str) -> bool {
    let rest = server.trim_end_matches('/').trim_end_matches(":443").strip_prefix(OWN_SERVER);
    rest.is_some_and(|domain| domain.is_empty() || domain.starts_with('.'))
}

impl Clusters {
    pub fn new(index: &Index) -> Self {
        let secrets = index.of_kind("Secret").map(|known| &known.object.value);
        let of_cluster = |secret: &&Value| {
            secret["kind"] == "Secret" && secret["metadata"]["labels"]["argocd.argoproj.io/secret-type"] == "cluster"
        };
        let cluster = |secret: &Value| {
            let decoded = |key: &str| String::from_utf8(BASE64.decode(secret["data"][key].text()?).ok()?).ok();
            let field = |key: &str| secret["stringData"][key].scalar().or_else(|| decoded(key)).unwrap_or_default();
            // One that is applied has annotations, whatever its manifest says.
            let part = |key: &str| secret["metadata"].get(key).cloned().unwrap_or_else(|| json!({}));
            let metadata = json!({"labels": part("labels"), "annotations": part("annotations")});
            Cluster { name: field("name"), server: field("server"), project: field("project"), metadata }
        };
        Self { with_secrets: secrets.filter(of_cluster).map(cluster).collect() }
    }

    /// Argo CD's own cluster, unless a Secret describes it.
    pub(super) fn implied(&self) -> Option<Cluster> {
        let is_described = self.with_secrets.iter().any(|cluster| is_own(&cluster.server));
        (!is_described).then(|| Cluster {
            name: OWN_NAME.to_owned(),
            server: OWN_SERVER.to_owned(),
            project: String::new(),
            metadata: Value::Null,
        })
    }

    /// The name and server of the cluster that `destination` means, each as far as it is known.
    pub(super) fn resolve(&self, destination: &Value) -> [Option<String>; 2] {
        let (name, server, own) = (destination["name"].text(), destination["server"].text(), self.implied());
        let mut all = self.with_secrets.iter().chain(&own);
        let known = all.find(|cluster| Some(&*cluster.name) == name || Some(&*cluster.server) == server);
        known
            .map_or([name, server], |cluster| [Some(&cluster.name), Some(&cluster.server)])
            .map(|one| one.map(str::to_owned))
    }

    /// The name of the cluster that `destination` means; none for the one that Argo CD runs in.
    pub fn name_of(&self, destination: &Value) -> Option<String> {
        let (name, server) = (destination["name"].text(), destination["server"].text());
        let known =
            self.with_secrets.iter().find(|cluster| Some(&*cluster.name) == name || Some(&*cluster.server) == server);
        let (name, server) = known.map_or((name, server), |cluster| (Some(&cluster.name), Some(&cluster.server)));
        if server.map_or(name == Some(OWN_NAME), is_own) { None } else { name.or(server).map(str::to_owned) }
    }
}
