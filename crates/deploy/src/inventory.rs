//! What hullwright has applied, kept in the cluster itself: one Secret for each unit, holding JSON in gzip.
//!
//! It is a Secret because a unit's digest covers its secret values.

use std::io::{BufReader, Write};

use anyhow::{Context, Result, ensure};
use api::Cluster;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use model::inventory::Record;
use model::json::Fields;
use serde_json::{Value, json};

const FORMAT: u32 = 1;
const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";
const LABEL: &str = "hullwright-inventory";
const OWNER_LABEL: &str = "hullwright-owner";

/// Tells the inventories of several projects in one cluster apart.
fn owner(cluster: &Cluster) -> String {
    cluster.tenant().guest.as_ref().map_or_else(|| "cluster".to_owned(), |guest| engine::sha256(guest)[..20].to_owned())
}

fn name(cluster: &Cluster, id: &str) -> String {
    format!("hullwright-{}", &engine::digest([&owner(cluster), id])[..20])
}

pub(crate) async fn read_all(cluster: &Cluster) -> Result<Vec<Record>> {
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

pub(crate) async fn write(cluster: &Cluster, record: &Record) -> Result<()> {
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

pub(crate) async fn remove(cluster: &Cluster, id: &str) -> Result<()> {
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
