//! What this host remembers of its clusters: the counterpart of a cloud's inventory.

use std::io::ErrorKind;
use std::net::Ipv4Addr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use engine::Refusal;
use ipnet::Ipv4Net;
use model::{Instance, Power, Tags};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use system::{Lock, Probe, wait_until};

use super::host;
use crate::{Owner, stored};

const FORMAT: u32 = 1;
const CLUSTER_FILE: &str = "cluster.json";
const MACHINE_FILE: &str = "machine.json";

/// Where disks and images are kept. Not the cache, which users may empty at any time.
pub(super) fn home() -> Result<PathBuf> {
    Ok(std::path::absolute(std::env::var_os("HULLWRIGHT_LOCAL_DIR").unwrap_or_else(|| "/var/lib/hullwright".into()))?)
}

/// Makes a folder that only root can enter, since what lies below has setuid programs and keys.
pub(super) fn create_private(folder: &Path) -> Result<()> {
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.with_context(|| format!("cannot create {}", folder.display()))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ClusterRecord {
    pub owner: Owner,
    pub folder: PathBuf,
    pub subnet: Ipv4Net,
    /// None while the network is being changed.
    pub egress: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct MachineRecord {
    pub tags: Tags,
    pub address: Ipv4Addr,
    pub image: ImageName,
    pub host_key: Option<String>,
}

/// A machine keeps the image it was made from for life, so it remembers both folders.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ImageName {
    pub system: String,
    pub layer: String,
}

impl MachineRecord {
    pub fn found(self, power: Power) -> Instance {
        Instance { host_key: self.host_key, ..Instance::new(self.tags, self.address, power) }
    }
}

#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    record: T,
}

pub(super) fn all_clusters(home: &Path) -> Result<Vec<ClusterRecord>> {
    let ids = names_in(&home.join("clusters"))?;
    ids.iter().filter_map(|id| Records::new(home, id).cluster().transpose()).collect()
}

/// One cluster's folder.
#[derive(Debug)]
pub(super) struct Records {
    home: PathBuf,
    folder: PathBuf,
}

impl Records {
    pub fn new(home: &Path, cluster: &str) -> Self {
        Self { home: home.to_owned(), folder: home.join("clusters").join(cluster) }
    }

    pub fn exist(&self) -> bool {
        self.folder.exists()
    }

    pub fn others(&self) -> Result<Vec<ClusterRecord>> {
        Ok(all_clusters(&self.home)?.into_iter().filter(|other| !self.folder.ends_with(&other.owner.cluster)).collect())
    }

    /// Keeps two clusters from choosing the same addresses.
    pub async fn lock_all(&self) -> Result<Lock> {
        create_private(&self.home)?;
        system::wait_for_lock(&self.home.join("lock")).await
    }

    pub fn resolver_file(&self) -> PathBuf {
        self.folder.join("resolv.conf")
    }

    pub fn machine_folder(&self, name: &str) -> PathBuf {
        self.folder.join("machines").join(name)
    }

    pub fn cluster(&self) -> Result<Option<ClusterRecord>> {
        load(&self.folder.join(CLUSTER_FILE))
    }

    pub fn save_cluster(&self, record: &ClusterRecord) -> Result<()> {
        create_private(&self.folder)?;
        save(&self.folder.join(CLUSTER_FILE), record)
    }

    /// Also those that are half made or half deleted, and so have no record.
    pub fn machine_names(&self) -> Result<Vec<String>> {
        names_in(&self.folder.join("machines"))
    }

    pub fn machines(&self) -> Result<Vec<MachineRecord>> {
        self.machine_names()?.iter().filter_map(|name| self.machine(name).transpose()).collect()
    }

    pub fn machine(&self, name: &str) -> Result<Option<MachineRecord>> {
        load(&self.machine_folder(name).join(MACHINE_FILE))
    }

    pub fn save_machine(&self, record: &MachineRecord) -> Result<()> {
        save(&self.machine_folder(&record.tags.name).join(MACHINE_FILE), record)
    }

    /// The record goes first, so that half a disk is never taken for a machine.
    pub async fn remove_machine(&self, name: &str) -> Result<()> {
        let folder = self.machine_folder(name);
        absent_is_fine(fs_err::remove_file(folder.join(MACHINE_FILE)))?;
        // A program that a killed run started may still be writing there.
        wait_until("the machine's disk to go", Duration::from_secs(60), || async {
            match fs_err::tokio::remove_dir_all(&folder).await {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(Probe::Waiting(error.to_string())),
                removed => absent_is_fine(removed).map(Probe::Ready),
            }
        })
        .await
    }

    pub async fn remove_all(&self) -> Result<()> {
        absent_is_fine(fs_err::tokio::remove_dir_all(&self.folder).await)
    }
}

pub(super) fn absent_is_fine<T: Default>(result: std::io::Result<T>) -> Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied && !rustix::process::geteuid().is_root() => {
            Err(Refusal::from(host::needs_root()).into())
        }
        other => Ok(other?),
    }
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = absent_is_fine(fs_err::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>))?;
    let mut names: Vec<_> = entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    Ok(names)
}

fn load<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let Some(text) = absent_is_fine(fs_err::read_to_string(file).map(Some))? else { return Ok(None) };
    stored::decode(&text, FORMAT).map(Some).with_context(|| format!("cannot read {}", file.display()))
}

fn save(file: &Path, record: &impl Serialize) -> Result<()> {
    system::write_atomically(file, serde_json::to_vec_pretty(&Versioned { format: FORMAT, record })?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What users' hosts hold. Never edit these: a new format gets a migration, and samples of its own.
    #[test]
    fn format_1_opens() {
        let cluster = r#"{"format": 1, "owner": {"project": "lab", "environment": "default", "cluster": "0123456789ab"},
            "folder": "/srv/lab", "subnet": "10.77.0.0/24", "egress": true}"#;
        let machine = r#"{"format": 1, "address": "10.77.0.2", "image": {"system": "debian-1", "layer": "kubernetes-1"},
            "tags": {"name": "one", "pool": "control", "role": "control-plane", "cores": 2, "memory": 2147483648,
                "protect": true, "user": "debian", "userdata": null}}"#;
        let home = tempfile::tempdir().unwrap();
        let records = Records::new(home.path(), "0123456789ab");
        create_private(&records.machine_folder("one")).unwrap();
        fs_err::write(records.folder.join(CLUSTER_FILE), cluster).unwrap();
        fs_err::write(records.machine_folder("one").join(MACHINE_FILE), machine).unwrap();
        assert_eq!(all_clusters(home.path()).unwrap()[0].owner.project, "lab");
        assert!(records.machines().unwrap()[0].tags.protect);

        fs_err::write(records.folder.join(CLUSTER_FILE), r#"{"format": 2}"#).unwrap();
        assert!(format!("{:#}", records.cluster().unwrap_err()).contains("from a newer hullwright"));
    }
}
