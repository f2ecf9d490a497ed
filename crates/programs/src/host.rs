//! A machine that is reached with the real `ssh`.

use std::io::PipeReader;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::route::config_path;
use crate::{Command, Route};

/// How many machines are talked to at once.
pub const PARALLEL_HOSTS: usize = 32;
/// What ssh exits with when the connection, and not the command, failed.
const CONNECTION_FAILED: i32 = 255;
const SSH_PORT: u16 = 22;
/// A bastion's sshd turns logins away at random when more than ten begin at once.
const LOGIN_ATTEMPTS: u32 = 4;

/// Where a machine is, and how it and we prove who we are.
#[derive(Debug, Clone)]
pub struct Host {
    /// Its name, under which its key is pinned: an address may pass to another machine.
    pub name: String,
    /// The address that we reach it at.
    pub address: Ipv4Addr,
    /// An account with sudo.
    pub user: String,
    /// The keys that we offer: private ones, or public ones whose other half the agent holds.
    pub identities: Vec<PathBuf>,
    /// The pinned host keys. A machine with any other key is refused.
    pub known_hosts: PathBuf,
    /// The user's own way to it, in place of `address` and `identities`.
    pub route: Option<Route>,
}

/// SSH did not get through, so nothing is known about the command.
#[derive(Debug, thiserror::Error)]
#[error("cannot reach {name} over SSH: {complaint}")]
pub struct Unreachable {
    name: String,
    complaint: String,
}

impl Unreachable {
    pub(crate) fn new(name: &str, complaint: &str) -> Self {
        // ssh's warning about a changed key fills a screen, and its advice would edit our pins.
        let complaint = if complaint.contains("REMOTE HOST IDENTIFICATION HAS CHANGED") {
            "its host key differs from the pinned or known one. Host key verification failed."
        } else {
            complaint
        };
        Self { name: name.to_owned(), complaint: complaint.to_owned() }
    }

    /// False when its host key differs from the pinned one, which no waiting will cure.
    pub fn may_pass(&self) -> bool {
        !Self::is_about_the_key(&self.complaint)
    }

    /// Whether the text of such an error says that the host key differs.
    pub fn is_about_the_key(complaint: &str) -> bool {
        complaint.contains("Host key verification failed")
    }
}

impl Host {
    /// Marks a user's key that a new machine accepts until it has the project's list, which can take a key away again.
    pub const FIRST_BOOT_COMMENT: &str = "hullwright-first-boot";

    /// A call of ssh with `options`, to which the words of a remote command may be added.
    pub fn ssh(&self, options: &[&str]) -> Command {
        let settings = ["BatchMode=yes", "ServerAliveInterval=5", "ServerAliveCountMax=6", "LogLevel=ERROR"];
        // ssh keeps the first value that a setting is given.
        let call = Command::new("ssh").args(options).args(["-l", &self.user]);
        let call = call.args(settings.map(str::to_owned).into_iter().chain(self.trust()).map(|one| format!("-o{one}")));
        match &self.route {
            None => call
                .args(["-F", "none", "-oIdentitiesOnly=yes", "-oConnectTimeout=5"])
                .args(self.identities.iter().map(|key| format!("-oIdentityFile={}", config_path(key))))
                .args(["--", &self.address.to_string()]),
            // A connection that the user shares was checked against other keys, and the rest is for their own logins.
            Some(route) => call
                .args(["-oControlPath=none", "-oClearAllForwardings=yes", "-oForwardAgent=no", "-oForwardX11=no"])
                .args(["-oRemoteCommand=none", "-oPermitLocalCommand=no", "-oConnectTimeout=15"])
                .args(route.options())
                .args(["--", &route.destination]),
        }
    }

    fn trust(&self) -> Vec<String> {
        let Some(trust) = self.route.as_ref().and_then(|route| route.first_contact.as_ref()) else {
            let pins = format!("UserKnownHostsFile={}", config_path(&self.known_hosts));
            let only =
                ["StrictHostKeyChecking=yes", "GlobalKnownHostsFile=none", "UpdateHostKeys=no", "CheckHostIP=no"];
            return only.map(str::to_owned).into_iter().chain([pins, format!("HostKeyAlias={}", self.name)]).collect();
        };
        // A new key is written to the first file, so the user's own stay as they are.
        let files: String = trust.known_hosts.iter().map(|file| format!(" {}", config_path(Path::new(file)))).collect();
        let rule = if trust.strict { "yes" } else { "accept-new" };
        vec![
            format!("UserKnownHostsFile=/dev/null{files}"),
            format!("StrictHostKeyChecking={rule}"),
            "UpdateHostKeys=no".to_owned(),
        ]
    }

    /// False if nothing listens yet. Far cheaper than a login, while the machine needs the processor to boot.
    pub async fn may_answer(&self) -> bool {
        let knock = tokio::net::TcpStream::connect((self.address, SSH_PORT));
        self.route.is_some() || matches!(tokio::time::timeout(Duration::from_secs(2), knock).await, Ok(Ok(_)))
    }

    /// Runs a bash script as root, which stops at its first failing command, and returns its output.
    ///
    /// The script travels on standard input, so it may hold secrets. It sees sshd's `SSH_CONNECTION`.
    /// The log has only its `purpose`.
    pub async fn run(&self, purpose: &str, script: &str, timeout: Duration) -> Result<String> {
        // The braces make bash read all of it first: a cut connection never runs half a script.
        let whole = format!("set -euo pipefail\n{{\n{script}\n}} </dev/null\n");
        self.finish(|| self.as_root(purpose, &["bash", "-s"]).stdin(whole.as_str()).timeout(timeout)).await
    }

    /// Runs a shell command as root with `file` as its input.
    pub async fn feed(&self, file: &Path, command: &str) -> Result<String> {
        let purpose = format!("send {}", file.display());
        self.finish(|| self.as_root(&purpose, &["bash", "-euo", "pipefail", "-c", command]).stdin_file(file)).await
    }

    /// Runs a shell command as root with `input`, which need not be on any disk.
    pub async fn run_with_input(
        &self,
        purpose: &str,
        input: PipeReader,
        command: &str,
        timeout: Duration,
    ) -> Result<String> {
        let (input, words) = (Arc::new(input), ["bash", "-euo", "pipefail", "-c", command]);
        self.finish(|| self.as_root(purpose, &words).stdin_pipe(input.clone()).timeout(timeout)).await
    }

    /// A call of the program and arguments in `words`, as root.
    pub fn as_root(&self, purpose: &str, words: &[&str]) -> Command {
        let sudo = if self.user == "root" { "" } else { "sudo -n " };
        self.ssh(&["-T"])
            .arg(format!("{sudo}env LC_ALL=C SSH_CONNECTION=\"$SSH_CONNECTION\" {}", shell_words::join(words)))
            .named(format!("a command on {}", self.name))
            .logged_as(self.describe(purpose))
            .logging_messages()
    }

    /// A login for `purpose`, as the log has it.
    pub fn describe(&self, purpose: &str) -> String {
        format!("ssh {} ({}@{}) {purpose}", self.name, self.user, self.address)
    }

    async fn finish(&self, call: impl Fn() -> Command) -> Result<String> {
        let mut attempts = 1;
        let output = loop {
            let output = call().output().await?;
            // Both come before the command has started. A host that is down times out too, so it gets fewer tries.
            let may_pass = output.stderr.contains("kex_exchange_identification") && attempts < LOGIN_ATTEMPTS
                || output.stderr.contains("during banner exchange") && attempts == 1;
            if !may_pass || output.code != Some(CONNECTION_FAILED) {
                break output;
            }
            tokio::time::sleep(Duration::from_millis(400) * attempts).await;
            attempts += 1;
        };
        if output.code == Some(CONNECTION_FAILED) {
            return Err(Unreachable::new(&self.name, &output.complaint()).into());
        }
        ensure!(output.success(), "on {}: {}", self.name, output.complaint());
        Ok(output.stdout)
    }
}
