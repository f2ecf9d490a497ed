//! Who can decrypt a backup, in age's terms: recipients are public keys, and identities their private halves.
#![expect(
    deprecated,
    reason = "age's post-quantum keys cannot share a file with SSH keys, nor be read by Debian's age"
)]

use std::io::{BufReader, Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use age::armor::ArmoredReader;
use age::cli_common::{StdinGuard, UiCallbacks, read_identities, read_recipients};
use age::secrecy::ExposeSecret;
use age::stream::StreamWriter;
use age::{Callbacks, DecryptError, Decryptor, Encryptor, IdentityFile, ssh, x25519};
use anyhow::{Context, Result, anyhow, bail};
use programs::Host;

use crate::kubeadm::script::library;

const HEADERS: [&str; 2] = ["age-encryption.org/", "-----BEGIN AGE"];
/// Among the keys that all control planes share.
const ON_NODE: &str = "/etc/kubernetes/pki/backup.key";
const LIMIT: Duration = Duration::from_secs(30);

/// The cluster's own key for its backups. It stays the same for the cluster's life, and after a restore.
pub struct BackupKey(x25519::Identity);

impl BackupKey {
    /// A new one.
    pub fn generate() -> Self {
        Self(x25519::Identity::generate())
    }

    /// The one that the control plane has.
    pub async fn read(host: &Host) -> Result<Option<Self>> {
        let text = host.run("read the backup key", &library().call("print_backup_key", &[ON_NODE]), LIMIT).await?;
        let line = text.lines().find(|line| !line.starts_with('#'));
        line.map(|line| line.parse().map(Self).ok().with_context(|| format!("{ON_NODE} on {} is damaged", host.name)))
            .transpose()
    }

    /// Gives it to a control plane that has none.
    pub async fn keep_on(&self, host: &Host) -> Result<()> {
        let script = library().call("keep_backup_key", &[ON_NODE, &self.file()]);
        host.run("keep the backup key", &script, LIMIT).await.map(drop)
    }

    /// Its public half.
    pub fn recipient(&self) -> String {
        self.0.to_public().to_string()
    }

    /// It, as a file that `age --identity` takes.
    pub fn file(&self) -> String {
        format!("# public key: {}\n{}\n", self.recipient(), self.0.to_string().expose_secret())
    }
}

/// Whether a backup can be encrypted for this public key beside the [`BackupKey`].
pub fn is_usual_recipient(key: &str) -> bool {
    key.parse::<x25519::Recipient>().is_ok() || key.parse::<ssh::Recipient>().is_ok()
}

/// The public halves of the age keys in `text`.
pub fn recipients_of(text: &str) -> Vec<String> {
    let identities = text.split_whitespace().filter_map(|word| word.parse::<x25519::Identity>().ok());
    identities.map(|identity| identity.to_public().to_string()).collect()
}

/// The encryption of one file.
pub struct Envelope(Encryptor);

impl Envelope {
    /// One that each of `recipients` decrypts.
    pub fn new(recipients: &[String]) -> Result<Self> {
        // age's own message would repeat a private key that was given by mistake.
        if recipients.iter().any(|key| key.contains("AGE-SECRET-KEY") || key.contains("PRIVATE KEY")) {
            bail!("a private key was given as a recipient");
        }
        let read = read_recipients(recipients.to_vec(), Vec::new(), Vec::new(), None, &mut StdinGuard::new(true));
        let recipients = read.map_err(|error| anyhow!("{error}"))?;
        let encryptor = Encryptor::with_recipients(recipients.iter().map(|one| one.as_ref() as _));
        encryptor.map(Self).map_err(|error| anyhow!("{error}"))
    }

    pub(super) fn around<W: Write>(self, output: W) -> Result<StreamWriter<W>> {
        Ok(self.0.wrap_output(output)?)
    }
}

/// A private key that may decrypt a backup.
pub enum Identity {
    /// A file that the user named: an age or SSH key, maybe with a passphrase.
    Named(PathBuf),
    /// A file in one of the usual places, which is passed over if it cannot be used.
    Found(PathBuf),
    /// Age keys.
    Text(String),
}

impl Identity {
    fn load(&self) -> Result<Vec<Box<dyn age::Identity>>> {
        let (file, bytes) = match self {
            Self::Text(text) => return age_keys(text.as_bytes()),
            Self::Named(file) | Self::Found(file) => (file.display().to_string(), fs_err::read(file)?),
        };
        match ssh::Identity::from_buffer(&bytes[..], None) {
            // Left to itself, age would ask once for each of the backup's recipients.
            Ok(ssh::Identity::Encrypted(key)) => {
                let passphrase = UiCallbacks.request_passphrase(&format!("The passphrase of {file}"));
                let key = key.decrypt(passphrase.with_context(|| format!("{file} needs its passphrase"))?);
                Ok(vec![Box::new(ssh::Identity::from(
                    key.ok().with_context(|| format!("wrong passphrase for {file}"))?,
                ))])
            }
            Ok(ssh::Identity::Unsupported(_)) => bail!("{file} is no Ed25519 or RSA key that age can use"),
            Ok(key) => Ok(vec![Box::new(key)]),
            Err(_) if is_encrypted(&bytes) => {
                read_identities(vec![file], None, &mut StdinGuard::new(true)).map_err(|error| anyhow!("{error}"))
            }
            Err(_) => age_keys(&bytes).with_context(|| format!("{file} is no private key of age or SSH")),
        }
    }
}

fn age_keys(text: &[u8]) -> Result<Vec<Box<dyn age::Identity>>> {
    let keys = IdentityFile::from_buffer(text)?.with_callbacks(UiCallbacks).into_identities()?;
    Ok(keys.into_iter().map(|key| key as _).collect())
}

fn is_encrypted(start: &[u8]) -> bool {
    HEADERS.iter().any(|header| start.starts_with(header.as_bytes()))
}

/// Whether `file` is in age's format. It is left at its start.
pub(super) fn is_age_file(file: &mut fs_err::File) -> Result<bool> {
    let mut start = Vec::new();
    Read::by_ref(file).take(32).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(is_encrypted(&start))
}

/// What `file` holds, by the first of `identities` that decrypts it.
pub(super) fn decrypt(file: &fs_err::File, identities: &[Identity]) -> Result<impl Read + Seek + Send + use<>> {
    for identity in identities {
        let keys = match identity.load() {
            Err(error) if matches!(identity, Identity::Named(_)) => return Err(error),
            keys => keys.unwrap_or_default(),
        };
        let mut file = file.try_clone()?;
        file.rewind()?;
        let sealed = Decryptor::new_buffered(ArmoredReader::new(BufReader::new(file)));
        match sealed.ok().context("it is damaged")?.decrypt(keys.iter().map(AsRef::as_ref)) {
            Err(DecryptError::NoMatchingKeys | DecryptError::DecryptionFailed) => {}
            Err(DecryptError::InvalidMac) => bail!("it is damaged"),
            opened => return Ok(opened?),
        }
    }
    bail!("it is encrypted, and no key that was tried decrypts it; name one that does with --identity")
}
