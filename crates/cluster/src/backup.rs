//! A cluster in one file: a snapshot of etcd, and the keys that its nodes and accounts trust.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use programs::Host;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::etcd::{self, SCRATCH};
use crate::files::{self, EXCLUSIVELY};
use crate::kubeadm::INIT_CONFIG;
use crate::{ClusterSettings, NodeSettings};

const FORMAT: u32 = 1;
const LIMIT: Duration = Duration::from_secs(3600);
const DESCRIPTION: &str = "backup.json";
const SNAPSHOT: &str = "etcd.db";
/// What all control planes have in common, below /etc/kubernetes.
pub(crate) const SHARED_KEYS: &str = "pki/ca.crt pki/ca.key pki/front-proxy-ca.crt pki/front-proxy-ca.key pki/etcd/ca.crt pki/etcd/ca.key pki/sa.key pki/sa.pub";

/// What a backup says about itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    format: u32,
    /// When it was taken.
    pub taken: Timestamp,
    /// The cluster's settings.
    pub cluster: ClusterSettings,
}

/// A tar file that is known to be whole.
#[derive(Debug, Clone)]
pub struct Backup {
    file: PathBuf,
    /// What it says about itself.
    pub description: Description,
}

/// Writes a backup of the cluster with these settings to `file`, from its control plane `host`.
pub async fn take(host: &Host, cluster: &ClusterSettings, file: &Path) -> Result<Backup> {
    let description = Description { format: FORMAT, taken: Timestamp::now(), cluster: cluster.clone() };
    let script = [
        EXCLUSIVELY,
        &etcd::tools(etcd::OWN_IMAGE),
        &format!("trap 'rm -rf {SCRATCH}/{{{SNAPSHOT},{DESCRIPTION}}}' EXIT\n"),
        &files::write(&format!("{SCRATCH}/{DESCRIPTION}"), &json!(description).to_string(), "600"),
        // A member that is cut off from the others would give an old snapshot.
        "etcdctl endpoint health >&2\n",
        &format!("etcdctl snapshot save {SCRATCH}/{SNAPSHOT} >&2\n"),
        &format!("tar -cf - -C {SCRATCH} {DESCRIPTION} -C /etc/kubernetes {SHARED_KEYS} -C {SCRATCH} {SNAPSHOT}\n"),
    ];
    let remote = host.as_root("take a snapshot of etcd", &["bash", "-euo", "pipefail", "-c", &script.concat()]);
    let mut logged = remote.announce();
    let mut call = tokio::process::Command::from(remote.into_std());
    call.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut ssh = logged.watch(call.spawn()).context("cannot start ssh")?;
    let (mut archive, mut target) =
        (ssh.stdout.take().context("ssh has no output")?, fs_err::tokio::File::create(file).await?);
    let copy = async { tokio::try_join!(tokio::io::copy(&mut archive, &mut target), ssh.wait_with_output()) };
    let (_, ended) = logged.watch(tokio::time::timeout(LIMIT, copy).await.context("the snapshot took too long")?)?;
    logged.end(programs::ending(ended.status));
    let complaint = String::from_utf8_lossy(&ended.stderr);
    ensure!(ended.status.success(), "on {}: {}", host.name, complaint.lines().last().unwrap_or("ssh failed"));
    target.sync_all().await?;
    Backup::open(file)
}

impl Backup {
    /// Reads `file` to its end, to see that nothing is missing or damaged.
    pub fn open(file: &Path) -> Result<Self> {
        let mut missing: Vec<_> = SHARED_KEYS.split(' ').chain([SNAPSHOT]).collect();
        let mut description = None;
        for entry in tar::Archive::new(fs_err::File::open(file)?).entries()? {
            // The parser's own message would quote the file.
            let mut entry = entry.ok().context("it is damaged, or no backup of hullwright's")?;
            let name = entry.path()?.to_string_lossy().into_owned();
            ensure!(entry.header().entry_type().is_file(), "{name} in it is not a plain file");
            missing.retain(|other| *other != name);
            match name.as_str() {
                DESCRIPTION => match serde_json::from_reader::<_, Value>(entry.take(1 << 20))? {
                    read if read["format"] == FORMAT => description = Some(serde_json::from_value(read)?),
                    read => bail!("it has format {}, from a newer hullwright", read["format"]),
                },
                SNAPSHOT => ensure!(is_intact(entry.size(), &mut entry), "its snapshot of etcd is damaged"),
                _ => {}
            }
        }
        let description = description.context("it is no backup of hullwright's")?;
        ensure!(missing.is_empty(), "it lacks {}", missing.join(", "));
        Ok(Self { file: file.to_owned(), description })
    }

    /// Sends it to the machine, and returns the commands that put it in place for `kubeadm init`.
    pub(crate) async fn send(&self, host: &Host, node: &NodeSettings) -> Result<String> {
        let archive = format!("{SCRATCH}/backup.tar");
        host.feed(&self.file, &format!("{EXCLUSIVELY}install -d -m 700 {SCRATCH}; cat >{archive}")).await?;
        let (name, peer) = (&node.machine.name, format!("https://{}:2380", node.address));
        let tools = etcd::tools(&format!("$(kubeadm config images list --config {INIT_CONFIG} | grep /etcd:)"));
        // The jump in revisions makes every watcher of the old cluster list again.
        Ok(format!(
            "trap 'rm -rf {SCRATCH}' EXIT
mkdir -p /etc/kubernetes /var/lib/etcd
tar -xf {archive} -C /etc/kubernetes {SHARED_KEYS}
tar -xf {archive} -C {SCRATCH} {SNAPSHOT}
rm -rf {SCRATCH}/data
{tools}ctr --namespace k8s.io images list --quiet | grep -Fx \"$image\" >/dev/null || kubeadm config images pull --config {INIT_CONFIG} >/dev/null
{}chmod 700 /var/lib/etcd
mv {SCRATCH}/data/member /var/lib/etcd/
",
            crate::kubeadm::logged(&format!(
                "in_etcd etcdutl snapshot restore {SCRATCH}/{SNAPSHOT} --data-dir {SCRATCH}/data --name {name} \
                 --initial-cluster {name}={peer} --initial-advertise-peer-urls {peer} --bump-revision 1000000000 --mark-compacted"
            ))
        ))
    }
}

/// etcd ends a snapshot with the SHA-256 of all before it.
fn is_intact(size: u64, snapshot: &mut impl Read) -> bool {
    use sha2::{Digest, Sha256};
    let (mut hasher, mut piece, mut recorded) = (Sha256::new(), vec![0; 1 << 16], [0; 32]);
    let mut body = snapshot.take(size.saturating_sub(32));
    while let Ok(length @ 1..) = body.read(&mut piece) {
        hasher.update(&piece[..length]);
    }
    snapshot.read_exact(&mut recorded).is_ok() && hasher.finalize()[..] == recorded
}

#[cfg(test)]
mod tests {
    use sha2::Digest;

    use super::*;

    /// What users' backups hold. Never edit it: a new format gets a migration, and a sample of its own.
    const FORMAT_1: &str = r#"{"format": 1, "taken": "2026-12-26T08:00:00Z", "cluster": {"version": "1.34.3",
        "pods": "10.244.0.0/16", "services": "10.96.0.0/16", "network": "bridge", "kube_proxy": true,
        "artifacts": "packages", "endpoint": null}}"#;

    fn archive(description: &str) -> Vec<u8> {
        let snapshot = [&b"data"[..], &sha2::Sha256::digest(b"data")].concat();
        let keys = SHARED_KEYS.split(' ').map(|name| (name, &b"key"[..]));
        let mut tar = tar::Builder::new(Vec::new());
        for (name, content) in keys.chain([(DESCRIPTION, description.as_bytes()), (SNAPSHOT, &snapshot)]) {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            tar.append_data(&mut header, name, content).unwrap();
        }
        tar.into_inner().unwrap()
    }

    fn open(bytes: &[u8]) -> Result<Backup> {
        let file = tempfile::NamedTempFile::new()?;
        fs_err::write(&file, bytes)?;
        Backup::open(file.path())
    }

    #[test]
    fn format_1_opens_and_damage_shows() {
        let mut whole = archive(FORMAT_1);
        assert_eq!(open(&whole).unwrap().description.cluster.version.minor, 34);
        let snapshot = whole.windows(4).rposition(|bytes| bytes == b"data").unwrap();
        assert!((0..snapshot + 36).step_by(97).all(|length| open(&whole[..length]).is_err()));
        whole[snapshot] ^= 1;
        assert!(open(&whole).unwrap_err().to_string().contains("damaged"));
        assert!(open(&archive(r#"{"format": 2}"#)).unwrap_err().to_string().contains("newer hullwright"));
    }
}
