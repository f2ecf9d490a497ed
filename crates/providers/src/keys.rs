//! A cluster's SSH keys: ours, and those its machines must show.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use model::Instance;
use programs::{Command, Host};
use system::StateDir;

const IDENTITY: &str = "ssh-key";
/// For those who lack the cluster's key: its public half, which the machines that they make must accept too.
const PUBLIC_IDENTITY: &str = "cluster-key.pub";
const KNOWN_HOSTS: &str = "known-hosts";
const COMMENT: &str = "hullwright";

/// A key in OpenSSH's formats.
pub(crate) struct KeyPair {
    pub private: String,
    pub public: String,
}

/// The keys in an environment's state folder, and the users' own.
#[derive(Debug, Clone)]
pub struct Keys {
    state: StateDir,
    /// `TYPE KEY` for each that the project names.
    users: Vec<String>,
}

/// `TYPE KEY`, without options and comment.
fn bare(line: &str) -> Option<String> {
    let words: Vec<_> = line.split_whitespace().collect();
    words.windows(2).find(|pair| pair[1].starts_with("AAAA")).map(|pair| pair.join(" "))
}

/// Whether `line` holds a public key, with or without a name before it and a comment after it.
pub fn is_host_key(line: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || " +/=-@.".contains(letter);
    bare(line)
        .is_some_and(|key| ["ssh-", "ecdsa-"].iter().any(|kind| key.starts_with(kind)) && key.chars().all(is_plain))
}

/// ssh reads a name in `known_hosts` as a list of patterns, whatever their case, which could cover other machines.
fn names_one_host(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

impl Keys {
    /// The keys in `state`, and the `authorized` ones of the project's users.
    pub fn new(state: StateDir, authorized: &[String]) -> Self {
        Self { state, users: authorized.iter().filter_map(|line| bare(line)).collect() }
    }

    /// Whether the cluster's own key is here.
    pub fn has_identity(&self) -> bool {
        self.state.path(IDENTITY).exists()
    }

    /// Makes the cluster's own key, unless it exists here or elsewhere.
    pub async fn ensure_identity(&self) -> Result<()> {
        if !self.has_identity() && !self.state.path(PUBLIC_IDENTITY).exists() {
            self.state.write(IDENTITY, self.generate().await?.private)?;
        }
        Ok(())
    }

    /// Notes the cluster's own key, which is among a machine's `authorized_keys`.
    pub fn learn_identity(&self, authorized_keys: &str) -> Result<()> {
        let ours = authorized_keys.split_inclusive('\n').filter(|line| line.split_whitespace().last() == Some(COMMENT));
        self.state.write(PUBLIC_IDENTITY, ours.collect::<String>())
    }

    /// The public keys that a new machine must accept.
    pub async fn first_logins(&self) -> Result<Vec<String>> {
        let cluster = match self.has_identity() {
            true => Command::new("ssh-keygen").args(["-y", "-f"]).arg(self.state.path(IDENTITY)).run().await?,
            false => self.state.read(PUBLIC_IDENTITY)?.unwrap_or_default(),
        };
        let users = self.users.iter().map(|key| format!("{key} {}", Host::FIRST_BOOT_COMMENT));
        Ok(cluster.lines().map(str::to_owned).chain(users).collect())
    }

    /// Makes and pins the host key of a machine that is yet to be made, so that no first contact is taken on trust.
    pub(crate) async fn pin_new_host_key(&self, name: &str) -> Result<KeyPair> {
        let key = self.generate().await?;
        self.pin(name, &key.public)?;
        Ok(key)
    }

    /// Makes `key` the only one that the machine `name` may show.
    pub fn pin(&self, name: &str, key: &str) -> Result<()> {
        ensure!(names_one_host(name) && is_host_key(key), "cannot pin a host key for {name:?}");
        self.rewrite_pins(name, &format!("{name} {}\n", bare(key).unwrap_or_default()))
    }

    /// Pins the key that a provider has `recorded`, unless the machine has a pin. Whoever can edit the record wrote both.
    pub fn learn(&self, name: &str, recorded: &str) -> Result<()> {
        let is_new = names_one_host(name) && is_host_key(recorded) && self.pinned(name)?.is_none();
        if is_new { self.pin(name, recorded) } else { Ok(()) }
    }

    /// Whether the machine `name` is pinned to another key than `key`.
    pub fn contradicts(&self, name: &str, key: &str) -> Result<bool> {
        Ok(self.pinned(name)?.is_some_and(|pinned| bare(&pinned) != bare(key)))
    }

    /// The machines that have a pin.
    pub fn pinned_names(&self) -> Result<Vec<String>> {
        let pins = self.state.read(KNOWN_HOSTS)?.unwrap_or_default();
        Ok(pins.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect())
    }

    /// Drops the pins of all machines but those `named`.
    pub fn keep_only_pins_of(&self, named: &[String]) -> Result<()> {
        self.pinned_names()?.iter().filter(|name| !named.contains(name)).try_for_each(|name| self.unpin(name))
    }

    /// The key that the machine `name` must show.
    pub fn pinned(&self, name: &str) -> Result<Option<String>> {
        let pins = self.state.read(KNOWN_HOSTS)?.unwrap_or_default();
        Ok(pins.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(' ')?.to_owned())))
    }

    /// Drops the pin of a machine that is gone.
    pub fn unpin(&self, name: &str) -> Result<()> {
        self.rewrite_pins(name, "")
    }

    /// Deletes all keys, once the cluster is gone.
    pub fn discard(&self) -> Result<()> {
        let users = (0..self.users.len()).map(user_file);
        users
            .chain([IDENTITY, PUBLIC_IDENTITY, KNOWN_HOSTS].map(str::to_owned))
            .try_for_each(|name| self.state.remove(&name))
    }

    /// The file of the pinned host keys.
    pub fn known_hosts(&self) -> PathBuf {
        self.state.path(KNOWN_HOSTS)
    }

    /// The usual way to a machine.
    pub fn host(&self, machine: &Instance) -> Host {
        Host {
            name: machine.tags.name.clone(),
            address: machine.public.unwrap_or(machine.address),
            user: machine.tags.user.clone(),
            identities: self.identities(),
            known_hosts: self.state.path(KNOWN_HOSTS),
            route: None,
        }
    }

    /// Lets ssh ask the agent for the keys that the project names.
    pub fn offer_users(&self) -> Result<()> {
        self.users
            .iter()
            .enumerate()
            .try_for_each(|(index, key)| self.state.write(&user_file(index), format!("{key}\n")))
    }

    /// The cluster's own key, or else those that the project names: from `~/.ssh`, and from the agent.
    fn identities(&self) -> Vec<PathBuf> {
        if self.has_identity() || self.users.is_empty() {
            return vec![self.state.path(IDENTITY)];
        }
        let folder = std::env::home_dir().and_then(|home| fs_err::read_dir(home.join(".ssh")).ok());
        let is_named = |file: &PathBuf| {
            file.extension().is_some_and(|extension| extension == "pub")
                && fs_err::read_to_string(file)
                    .is_ok_and(|line| bare(&line).is_some_and(|key| self.users.contains(&key)))
        };
        let files = folder.into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_named);
        let private = files.map(|file| file.with_extension("")).filter(|file| file.exists());
        let has_agent = std::env::var_os("SSH_AUTH_SOCK").is_some();
        private
            .chain((0..self.users.len()).filter(|_| has_agent).map(|index| self.state.path(&user_file(index))))
            .collect()
    }

    fn rewrite_pins(&self, name: &str, new_line: &str) -> Result<()> {
        let pins = self.state.read(KNOWN_HOSTS)?.unwrap_or_default();
        let others = pins.split_inclusive('\n').filter(|line| line.split(' ').next() != Some(name));
        self.state.write(KNOWN_HOSTS, others.chain([new_line]).collect::<String>())
    }

    async fn generate(&self) -> Result<KeyPair> {
        let scratch = tempfile::tempdir_in(self.state.path(""))?;
        let file = scratch.path().join("key");
        Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-C", COMMENT, "-f"])
            .arg(&file)
            .run()
            .await?;
        let public = fs_err::read_to_string(file.with_extension("pub"))?.trim().to_owned();
        Ok(KeyPair { private: fs_err::read_to_string(file)?, public })
    }
}

fn user_file(index: usize) -> String {
    format!("user-key-{index}.pub")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_record_changes_or_widens_a_pin() {
        let root = tempfile::tempdir().unwrap();
        let keys = Keys::new(StateDir::open(root.path(), "default").unwrap(), &[]);
        let (ours, theirs) = ("ssh-ed25519 AAAAours", "ssh-ed25519 AAAAtheirs");
        keys.learn("control-1", &format!("{ours} hullwright")).unwrap();
        for name in
            ["control-1", "*", "control-?", "other,control-1", "CONTROL-1", "@cert-authority *", "x\ncontrol-1", ""]
        {
            keys.learn(name, theirs).unwrap();
        }
        keys.learn("worker-1", &format!("{theirs}\ncontrol-1 {theirs}")).unwrap();
        let pins = fs_err::read_to_string(keys.known_hosts()).unwrap();
        assert_eq!(pins, format!("control-1 {ours}\nworker-1 {theirs}\n"));
        assert!(keys.contradicts("control-1", theirs).unwrap() && !keys.contradicts("control-1", ours).unwrap());
    }
}
