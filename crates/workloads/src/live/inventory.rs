//! What hullwright has applied, kept in the cluster itself: one Secret for each unit, holding JSON in gzip.
//!
//! It is a Secret because a unit's digest covers its secret values.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufReader, Write};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use model::json::Fields;
use model::{KeepMarks, ObjectRef, Removal, Unit, UnitId, UnitKind};
use project::ApplierKind;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::Cluster;
use crate::appliers::helm::ReleaseId;
use crate::deletions::{Installed, Occasion, keeps};
use crate::members::possible_keys;

const FORMAT: u32 = 1;
const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";
const LABEL: &str = "hullwright-inventory";
const OWNER_LABEL: &str = "hullwright-owner";

/// One unit as it was last applied.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub id: UnitId,
    pub digest: String,
    pub applier: ApplierKind,
    pub stage: Stage,
    pub needs: Vec<UnitId>,
    /// The unit that declares it.
    pub parent: Option<UnitId>,
    #[serde(flatten)]
    pub removal: Removal,
    pub release: Option<ReleaseId>,
    #[serde(default)]
    pub installed: Option<Installed>,
    /// Whether that release was there before hullwright, which then never uninstalls it.
    pub release_adopted: bool,
    pub objects: Vec<Entry>,
}

impl Record {
    /// Whether it has what would count, should `unit` leave the repository.
    pub fn knows_removal_of(&self, unit: &Unit) -> bool {
        (&self.removal, &self.parent) == (&unit.pruning.removal, &unit.parent)
    }
}

/// How far the last run came. It is written before each stage, so a crash leaves nothing unrecorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stage {
    Applying,
    Applied,
    Healthy,
}

/// One object of a unit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    pub api_version: String,
    /// With a namespace exactly if its kind has one.
    pub key: ObjectRef,
    /// Of the object as rendered, to say which ones changed.
    pub digest: String,
    /// Unknown until it is stored. An object with another uid is somebody else's.
    pub uid: Option<String>,
    /// Whether hullwright created it, and so may delete it.
    pub made: bool,
    /// Whether its manifest asks its applier not to prune it.
    pub kept: bool,
    /// Whether it may go by itself, as a finished Job does.
    pub expires: bool,
    /// Whether it has left the unit, and waits to be pruned.
    pub leaving: bool,
    /// Whether its health is part of the unit's.
    pub awaited: bool,
    /// How the fields that were sent were stored, to notice hand edits.
    pub shape: Value,
    /// The kind that it defines, if it is a CRD.
    pub defines: Option<String>,
    /// Digests of its lines of text that came from secrets, to hide them once it has others. None if not known.
    #[serde(default)]
    pub secrets: Option<BTreeSet<String>>,
}

impl Entry {
    pub fn new(unit: &Unit, object: &Value, key: ObjectRef) -> Self {
        let pruner = if unit.applier.kind.is_helm() { UnitKind::HelmRelease } else { unit.id.kind() };
        Self {
            api_version: object.text_at("/apiVersion").to_owned(),
            key,
            digest: object_digest(object),
            uid: None,
            made: false,
            leaving: false,
            awaited: is_awaited(unit, object),
            shape: Value::Null,
            secrets: None,
            defines: object["spec"]["names"]["kind"].as_str().map(str::to_owned),
            kept: keeps(pruner, KeepMarks::of(object), Occasion::Prune),
            expires: object.number("/spec/ttlSecondsAfterFinished").is_some(),
        }
    }

    /// Whether hullwright made the stored object with this uid.
    pub fn made(&self, uid: &str) -> bool {
        self.made && self.uid.as_deref().is_none_or(|own| own == uid)
    }
}

/// Where each key first stands in a list of entries.
#[derive(Debug)]
pub(super) struct Positions(HashMap<ObjectRef, usize>);

impl Positions {
    pub fn of(entries: &[Entry]) -> Self {
        Self(entries.iter().enumerate().rev().map(|(position, entry)| (entry.key.clone(), position)).collect())
    }

    /// That of the entry for `object` of `unit`.
    pub fn find(&self, unit: &Unit, object: &Value) -> Option<usize> {
        possible_keys(unit, object).iter().filter_map(|key| self.0.get(key).copied()).min()
    }
}

/// To Flux, a Kustomization is ready once it is applied, unless it asks for more.
fn is_awaited(unit: &Unit, object: &Value) -> bool {
    let is_checked = |(kind, name): &(String, String)| object["kind"] == **kind && object["metadata"]["name"] == **name;
    (unit.gitops.is_none() || unit.parent.is_some())
        && unit.settings.health_checks.as_ref().is_none_or(|checks| checks.iter().any(is_checked))
}

pub(super) fn object_digest(object: &Value) -> String {
    engine::digest([object.to_string()])[..16].to_owned()
}

/// Tells the inventories of several projects in one cluster apart.
fn owner(cluster: &Cluster) -> String {
    cluster
        .client_of()
        .guest
        .as_ref()
        .map_or_else(|| "cluster".to_owned(), |guest| engine::sha256(guest)[..20].to_owned())
}

fn name(cluster: &Cluster, id: &str) -> String {
    format!("hullwright-{}", &engine::digest([&owner(cluster), id])[..20])
}

pub(super) async fn read_all(cluster: &Cluster) -> Result<Vec<Record>> {
    let secrets = cluster.list(&format!("{SECRETS}?labelSelector={LABEL},{OWNER_LABEL}%3D{}", owner(cluster))).await?;
    let mut records = secrets.iter().map(decode).collect::<Result<Vec<_>>>()?;
    records.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(records)
}

fn decode(secret: &Value) -> Result<Record> {
    let place = format!("the inventory in Secret kube-system/{}", secret.text_at("/metadata/name"));
    let format = secret.label(LABEL);
    ensure!(format == FORMAT.to_string(), "{place} has format {format}, which needs a newer hullwright");
    let damaged = || format!("{place} is damaged; delete it, and the next apply adopts its objects");
    let packed = STANDARD.decode(secret.text_at("/data/record")).with_context(damaged)?;
    serde_json::from_reader(BufReader::new(GzDecoder::new(packed.as_slice()))).with_context(damaged)
}

pub(super) async fn write(cluster: &Cluster, record: &Record) -> Result<()> {
    let name = name(cluster, &record.id);
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(&serde_json::to_vec(record)?)?;
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "labels": {LABEL: FORMAT.to_string(), OWNER_LABEL: owner(cluster)}, "annotations": {"hullwright-unit": record.id}},
        "data": {"record": STANDARD.encode(packed.finish()?)},
    });
    let reply = cluster.apply(&format!("{SECRETS}/{name}?fieldManager=hullwright&force=true"), &secret).await?;
    reply.accepted().map(drop).context("cannot write the inventory")
}

pub(super) async fn remove(cluster: &Cluster, id: &str) -> Result<()> {
    cluster.delete(&format!("{SECRETS}/{}", name(cluster, id)), None).await
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What users' clusters hold. Never edit it: a new format gets a migration, and a sample of its own.
    #[test]
    fn format_1_opens() {
        let record = br#"{"id": "workload/web", "digest": "d", "applier": "helm4", "stage": "healthy", "needs": [], "parent": null,
            "cascades": true, "release": {"name": "web", "namespace": "default"}, "release_adopted": false,
            "objects": [{"apiVersion": "v1", "key": {"group": "", "kind": "ConfigMap", "namespace": "default", "name": "web"},
                "digest": "d", "uid": "u", "made": true, "kept": false, "expires": false, "leaving": false, "awaited": true,
                "shape": {"data": {"word": "0123abcd"}}, "defines": null}]}"#;
        let mut packed = GzEncoder::new(Vec::new(), Compression::default());
        packed.write_all(record).unwrap();
        let mut secret = json!({"metadata": {"labels": {LABEL: "1"}}, "data": {"record": STANDARD.encode(packed.finish().unwrap())}});
        assert!(decode(&secret).unwrap().objects[0].made("u"));
        secret["metadata"]["labels"][LABEL] = "2".into();
        assert!(decode(&secret).unwrap_err().to_string().contains("needs a newer hullwright"));
    }
}
