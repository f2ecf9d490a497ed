//! A cluster in one encrypted file: a snapshot of etcd, and the keys that its nodes and accounts trust.
//!
//! It is encrypted and decrypted on its way through SSH, so no disk of this host holds it in the clear.

mod archive;
mod keys;

use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use model::ClusterSettings;
use programs::{Host, Script};
use serde_json::json;
use tokio::task::spawn_blocking;

pub use self::archive::Description;
use self::archive::{KEYS, LATER_KEYS, inspect};
pub use self::keys::{BackupKey, Envelope, Identity, is_usual_recipient, recipients_of};
use super::script::ETCD;
use crate::files;

const LIMIT: Duration = Duration::from_secs(3600);

trait Content: Read + Seek + Send {}
impl<T: Read + Seek + Send> Content for T {}

/// A backup that is open, and known to be whole.
#[derive(Clone)]
pub struct Backup {
    content: Arc<Mutex<dyn Content>>,
    files: Vec<&'static str>,
    /// What it says about itself.
    pub description: Description,
}

/// Writes to `copy` all that is read through it.
struct Tee<R, W> {
    source: R,
    copy: W,
    /// The archive's reader would take it for damage.
    failure: Option<std::io::Error>,
}

impl<R: Read, W: Write> Read for Tee<R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.source.read(buffer)?;
        self.copy.write_all(&buffer[..length]).map_err(|error| self.failure.insert(error).kind())?;
        Ok(length)
    }
}

/// Encrypts `archive` into `file`. The outer error is of the file, and the inner one of the archive.
fn encrypt_and_inspect(archive: impl Read, envelope: Envelope, file: std::fs::File) -> Result<Result<()>> {
    let mut tee = Tee { source: archive, copy: envelope.around(file)?, failure: None };
    let inspected = inspect(&mut tee);
    tee.failure.map_or(Ok(()), Err)?;
    tee.copy.finish()?.sync_all()?;
    Ok(inspected.map(drop))
}

/// Only the functions for backups, because a script whose input or output is an archive travels as an argument.
pub(super) fn script() -> Script {
    Script::new(&[files::FUNCTIONS, ETCD]).set("required_keys", KEYS).set("optional_keys", LATER_KEYS)
}

/// Writes a backup of the cluster with these settings to `file`, from its control plane `host`.
pub async fn take(host: &Host, cluster: &ClusterSettings, envelope: Envelope, file: std::fs::File) -> Result<()> {
    let script = script().call("take_backup", &[&json!(Description::now(cluster)).to_string()]);
    let remote = host.as_root("take a snapshot of etcd", &["bash", "-euo", "pipefail", "-c", &script]);
    let (mut logged, (archive, output)) = (remote.announce(), programs::one_at_a_time(std::io::pipe)?);
    let mut call = tokio::process::Command::from(remote.into_std());
    call.stdin(Stdio::null()).stdout(output).stderr(Stdio::piped()).kill_on_drop(true);
    let ssh = logged.watch(programs::one_at_a_time(|| call.spawn())).context("cannot start ssh")?;
    // It holds the pipe's other end.
    drop(call);
    let encrypting = spawn_blocking(move || encrypt_and_inspect(archive, envelope, file));
    let ended = tokio::time::timeout(LIMIT, ssh.wait_with_output()).await.context("the snapshot took too long")?;
    let ended = logged.watch(ended)?;
    logged.end(programs::ending(ended.status));
    let inspected = encrypting.await?.context("cannot write the backup")?;
    let complaint = String::from_utf8_lossy(&ended.stderr);
    ensure!(ended.status.success(), "on {}: {}", host.name, complaint.lines().last().unwrap_or("ssh failed"));
    inspected
}

/// Whether `file` is a whole backup that is not encrypted.
pub fn lies_in_the_clear(file: &Path) -> bool {
    fs_err::File::open(file).is_ok_and(|mut file| inspect(&mut file).is_ok())
}

/// Writes the backup `plain` to `file`, encrypted.
pub fn encrypt(plain: &Path, envelope: Envelope, file: std::fs::File) -> Result<()> {
    encrypt_and_inspect(fs_err::File::open(plain)?, envelope, file)?
}

impl Backup {
    /// Reads `file` to its end, to see that nothing is missing or damaged. One of `identities` must decrypt it, if it is encrypted.
    pub fn open(file: &Path, identities: &[Identity]) -> Result<Self> {
        let mut file = fs_err::File::open(file)?;
        if keys::is_age_file(&mut file)? { Self::of(keys::decrypt(&file, identities)?) } else { Self::of(file) }
    }

    fn of(mut content: impl Content + 'static) -> Result<Self> {
        let (description, files) = inspect(&mut content)?;
        Ok(Self { content: Arc::new(Mutex::new(content)), files, description })
    }

    fn write_to(&self, output: &mut impl Write) -> std::io::Result<()> {
        let mut content = self.content.lock().unwrap_or_else(PoisonError::into_inner);
        content.rewind()?;
        std::io::copy(&mut *content, output).map(drop)
    }

    /// Unpacks it on the machine, where `kubeadm init` is to start from it.
    pub(super) async fn send(&self, host: &Host) -> Result<()> {
        let ((archive, mut input), backup) = (programs::one_at_a_time(std::io::pipe)?, self.clone());
        // tar says so if the archive ends early, and need not read the padding at its end.
        spawn_blocking(move || backup.write_to(&mut input));
        host.run_with_input("send the backup", archive, &script().call("receive_backup", &self.files), LIMIT)
            .await
            .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::archive::tests::{FORMAT_2, archive};
    use super::*;

    #[test]
    fn each_recipient_decrypts_it_as_does_the_real_age_and_nobody_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let shell = |script: &str| {
            let ran = Command::new("sh").args(["-ec", script]).current_dir(folder.path()).output().unwrap();
            assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
            ran.stdout
        };
        shell("for name in colleague stranger; do ssh-keygen -q -t ed25519 -N '' -f $name; done; age-keygen -o sops");
        let (plain, own) = (archive(FORMAT_2, &[]), BackupKey::generate());
        fs_err::write(path("own"), own.file()).unwrap();
        let [colleague, sops] = ["colleague.pub", "sops"].map(|name| fs_err::read_to_string(path(name)).unwrap());
        let recipients = [own.recipient(), colleague.trim().to_owned(), recipients_of(&sops).remove(0)];
        assert!(recipients.iter().all(|key| is_usual_recipient(key)));
        let file = std::fs::File::create(path("sealed")).unwrap();
        encrypt_and_inspect(&plain[..], Envelope::new(&recipients).unwrap(), file).unwrap().unwrap();
        assert!(!lies_in_the_clear(&path("sealed")));

        let open = |file: &str, identities: &[Identity]| {
            let mut content = Vec::new();
            let backup = Backup::open(&path(file), identities).map_err(|error| error.to_string())?;
            backup.write_to(&mut content).unwrap();
            Ok::<_, String>(content == plain)
        };
        for name in ["own", "colleague", "sops"] {
            assert_eq!(open("sealed", &[Identity::Named(path(name))]), Ok(true));
            assert!(shell(&format!("age --decrypt --identity {name} sealed")) == plain);
        }
        let found = ["missing", "stranger", "colleague.pub"].map(|name| Identity::Found(path(name)));
        assert!(open("sealed", &found).unwrap_err().contains("--identity"));
        assert_eq!(open("sealed", &Vec::from_iter(found.into_iter().chain([Identity::Text(sops)]))), Ok(true));
        assert!(open("sealed", &[Identity::Named(path("colleague.pub"))]).unwrap_err().contains("no private key"));

        shell("age -d -i own sealed | age --armor -R colleague.pub >armored; head -c -1 sealed >short");
        assert_eq!(open("armored", &[Identity::Named(path("colleague"))]), Ok(true));
        assert!(open("short", &[Identity::Named(path("own"))]).unwrap_err().contains("damaged"));
        assert!(!Envelope::new(&[own.file()]).err().unwrap().to_string().contains("AGE-SECRET"));
    }
}
