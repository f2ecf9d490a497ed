//! The keys that backups are encrypted for, and where `restore` looks for them.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use futures::future::join_all;
use nodes::backup::{BackupKey, Identity, is_usual_recipient, recipients_of};
use programs::Host;

use super::Environment;

/// The keys in `~/.ssh` that ssh offers unasked, and that age can use.
const OWN_SSH_KEYS: [&str; 2] = ["id_ed25519.pub", "id_rsa.pub"];

/// Who can open a backup.
#[derive(Debug, Default)]
pub struct Readers {
    /// Where the user has the cluster's backup key, if that is among them.
    pub key_file: Option<PathBuf>,
    /// Each public key, with where it comes from.
    pub recipients: Vec<(String, String)>,
    /// The keys of `ssh.authorizedKeys` that are left out.
    pub left_out: Vec<String>,
}

impl Readers {
    pub(super) fn named(keys: &[String]) -> Self {
        Self { recipients: keys.iter().map(|key| (key.clone(), "--recipient".to_owned())).collect(), ..Self::default() }
    }

    /// The public keys.
    pub fn keys(&self) -> Vec<String> {
        self.recipients.iter().map(|(key, _)| key.clone()).collect()
    }
}

/// Outside the project, so that the keys outlast `destroy` and the state folder, and lie beside no backup.
fn keyring() -> Result<PathBuf> {
    Ok(etcetera::choose_base_strategy().context("set HOME")?.config_dir().join("hullwright/backup-keys"))
}

fn files_in(folder: Option<PathBuf>) -> Vec<PathBuf> {
    let entries = folder.into_iter().flat_map(fs_err::read_dir).flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// Without its comment.
fn bare(key: &str) -> String {
    key.split_whitespace().take(2).collect::<Vec<_>>().join(" ")
}

impl Environment {
    /// All who administer the cluster of these `control_planes`, which gets its backup key if it has none yet.
    pub(super) async fn usual_readers(&self, control_planes: &[Host]) -> Result<Readers> {
        let mut held = join_all(control_planes.iter().map(BackupKey::read)).await;
        let key = match held.iter_mut().find_map(|answer| answer.as_mut().ok()?.take()) {
            Some(key) => key,
            None => held.into_iter().collect::<Result<Vec<_>>>().map(|_| BackupKey::generate())?,
        };
        let file = self.copy_to_keyring(&key)?;
        // One that misses it gets it with the next backup.
        join_all(control_planes.iter().map(|host| key.keep_on(host))).await;

        let authorized = self.project.spec.ssh.authorized_keys.iter().map(|key| key.trim().to_owned());
        // A key with options, such as `command=`, may not be an administrator's.
        let (authorized, left_out): (Vec<_>, Vec<_>) = authorized.partition(|key| is_usual_recipient(&bare(key)));
        let mut recipients = vec![(key.recipient(), "the cluster's backup key".to_owned())];
        let commented = |key: &String| format!("{} in ssh.authorizedKeys", key.rsplit(' ').next().unwrap_or_default());
        let sops = recipients_of(&self.sops_key().await.unwrap_or_default());
        let others = (authorized.iter().map(|key| (bare(key), commented(key))))
            .chain(sops.into_iter().map(|key| (key, "sops.ageKey".to_owned())))
            .chain(self.own_ssh_keys().into_iter().map(|(key, file)| (key, file.display().to_string())));
        for (key, source) in others {
            if recipients.iter().all(|(known, _)| *known != key) {
                recipients.push((key, source));
            }
        }
        Ok(Readers { key_file: Some(file), recipients, left_out })
    }

    /// All keys of the user's that a backup may have been encrypted for. Those that may need a passphrase come last.
    pub(super) async fn usual_identities(&self) -> Vec<Identity> {
        let kept = files_in(keyring().ok()).into_iter().map(Identity::Found);
        let ssh = self.own_ssh_keys().into_iter().map(|(_, file)| Identity::Found(file));
        kept.chain(self.sops_key().await.map(Identity::Text)).chain(ssh).collect()
    }

    /// Keeps the backup key of a control plane that is about to go, and may have the last copy.
    pub(crate) async fn rescue_backup_key(&self, control_plane: &Host) -> Result<()> {
        match BackupKey::read(control_plane).await {
            Ok(Some(key)) => self.copy_to_keyring(&key).map(drop),
            _ => Ok(()),
        }
    }

    fn copy_to_keyring(&self, key: &BackupKey) -> Result<PathBuf> {
        let (name, environment) = (&self.project.spec.name, &self.project.environment);
        let copy = || {
            let folder = keyring()?;
            let file = folder.join(format!("{name}.{environment}.{:.16}.txt", key.recipient()));
            DirBuilder::new().recursive(true).mode(0o700).create(&folder).context(folder.display().to_string())?;
            if !fs_err::read_to_string(&file).is_ok_and(|kept| kept == key.file()) {
                system::write_atomically(&file, key.file())?;
            }
            anyhow::Ok(file)
        };
        copy().context("cannot keep the cluster's backup key; XDG_CONFIG_HOME names another folder for it")
    }

    /// A backup must not fail for a key that is not at hand. It lists those that it has.
    async fn sops_key(&self) -> Option<String> {
        let key = self.project.spec.sops.age_key.as_ref()?;
        checkout::read_secret(key, &self.project, &self.programs).await.ok()
    }

    /// The user's usual SSH keys, and those that the project names: the public half, and the private one's file.
    fn own_ssh_keys(&self) -> Vec<(String, PathBuf)> {
        let own = |file: PathBuf| {
            file.extension().filter(|extension| *extension == "pub")?;
            let key = bare(&fs_err::read_to_string(&file).ok()?);
            let is_meant = OWN_SSH_KEYS.iter().any(|name| file.ends_with(name))
                || self.project.spec.ssh.authorized_keys.iter().any(|named| bare(named) == key);
            (is_meant && is_usual_recipient(&key)).then(|| (key, file.with_extension("")))
        };
        files_in(std::env::home_dir().map(|home| home.join(".ssh"))).into_iter().filter_map(own).collect()
    }
}
