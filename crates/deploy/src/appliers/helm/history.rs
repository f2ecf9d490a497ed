//! Helm's records of its releases, read without helm. Their labels say nearly all that is needed, and their content is large.

use std::collections::{BTreeSet, HashMap};
use std::io::BufReader;

use anyhow::{Context, Result};
use api::{Cluster, PARALLEL_REQUESTS, encode, in_parallel};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use model::ReleaseId;
use model::json::Fields;
use serde_json::Value;

fn secrets(namespace: &str) -> String {
    format!("/api/v1/namespaces/{}/secrets", encode(namespace))
}

async fn records(cluster: &Cluster, namespace: &str, selector: &str) -> Result<Vec<Value>> {
    cluster.list_metadata(&format!("{}?labelSelector={}", secrets(namespace), encode(selector))).await
}

/// The states of a release's stored revisions, oldest first.
#[derive(Debug, Clone, Default)]
pub struct History(Vec<Revision>);

#[derive(Debug, Clone)]
struct Revision {
    number: u64,
    secret: String,
    status: String,
}

impl History {
    /// That of the release `id`.
    pub async fn read(cluster: &Cluster, id: &ReleaseId) -> Result<Self> {
        Ok(Self::of(&records(cluster, &id.namespace, &format!("owner=helm,name={}", id.name)).await?))
    }

    /// Those of all releases in `namespaces`.
    pub async fn read_all(cluster: &Cluster, namespaces: BTreeSet<&str>) -> Result<HashMap<ReleaseId, Self>> {
        let lists = namespaces.iter().map(|namespace| records(cluster, namespace, "owner=helm"));
        let mut releases = HashMap::<_, Vec<_>>::new();
        for record in in_parallel(PARALLEL_REQUESTS, lists).await?.into_iter().flatten() {
            let (name, namespace) = (record.label("name").to_owned(), record.text_at("/metadata/namespace").to_owned());
            releases.entry(ReleaseId { name, namespace }).or_default().push(record);
        }
        Ok(releases.into_iter().map(|(id, records)| (id, Self::of(&records))).collect())
    }

    fn of(records: &[Value]) -> Self {
        let revision = |secret: &Value| Revision {
            number: secret.label("version").parse().unwrap_or_default(),
            secret: secret.text_at("/metadata/name").to_owned(),
            status: secret.label("status").to_owned(),
        };
        let mut revisions: Vec<_> = records.iter().map(revision).collect();
        revisions.sort_by_key(|revision| revision.number);
        Self(revisions)
    }

    /// The state of the latest revision, such as `deployed`.
    pub fn status(&self) -> Option<&str> {
        self.0.last().map(|revision| revision.status.as_str())
    }

    /// Whether there is something to upgrade from.
    pub fn is_installed(&self) -> bool {
        self.status() != Some("uninstalled") && self.last_good().is_some()
    }

    /// The revision to roll back to. One that failed and was rolled back from is `superseded` too, so it comes second.
    pub fn last_good(&self) -> Option<u64> {
        let last = |status: &str| self.0.iter().rfind(|revision| revision.status == status);
        last("deployed").or(last("superseded")).map(|revision| revision.number)
    }

    /// Whether a revision, by default the latest, was applied server-side. Helm 3 never does that.
    pub(super) async fn was_server_side(&self, cluster: &Cluster, id: &ReleaseId, number: Option<u64>) -> Result<bool> {
        #[derive(serde::Deserialize)]
        struct Stored {
            apply_method: Option<String>,
        }
        let revision = self.0.iter().rfind(|revision| number.is_none_or(|number| revision.number == number));
        let name = &revision.with_context(|| format!("release {} has no such revision", id.name))?.secret;
        let secret = cluster.get(&format!("{}/{}", secrets(&id.namespace), encode(name))).await?.accepted()?;
        let read = || {
            let packed = STANDARD.decode(STANDARD.decode(secret.text_at("/data/release"))?)?;
            anyhow::Ok(serde_json::from_reader::<_, Stored>(BufReader::new(GzDecoder::new(&*packed)))?)
        };
        let stored = read().with_context(|| format!("Helm's record in Secret {}/{name} is damaged", id.namespace))?;
        Ok(stored.apply_method.as_deref() == Some("ssa"))
    }

    /// Deletes Helm's records, and leaves the release's objects as they are.
    pub async fn forget(self, cluster: &Cluster, id: &ReleaseId) -> Result<()> {
        for revision in self.0 {
            cluster.delete(&format!("{}/{}", secrets(&id.namespace), encode(&revision.secret)), None).await?;
        }
        Ok(())
    }

    /// Forgets revisions that an interrupted helm left unfinished: while one is there, Helm refuses all work.
    pub async fn unlock(&mut self, cluster: &Cluster, id: &ReleaseId) -> Result<()> {
        while let Some(last) = self.0.pop_if(|last| last.status.starts_with("pending") || last.status == "uninstalling")
        {
            cluster.delete(&format!("{}/{}", secrets(&id.namespace), encode(&last.secret)), None).await?;
        }
        Ok(())
    }
}
