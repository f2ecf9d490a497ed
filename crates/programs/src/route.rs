//! Reaching a host as the user's own `ssh` would: with their configuration, keys, agent and bastion.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::Command;

/// What the user would type after `ssh`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Route {
    /// A host's name or address, or an alias from the configuration.
    pub destination: String,
    /// The port, unless the configuration decides.
    pub port: Option<u16>,
    /// A configuration file in place of the user's own.
    pub config: Option<PathBuf>,
    /// The jump hosts, as `ssh -J` takes them.
    pub bastion: Option<String>,
    /// A private key, besides those of the configuration and the agent.
    pub identity: Option<PathBuf>,
    /// For a host whose key is not pinned yet: the user's own rules for host keys.
    pub first_contact: Option<Trust>,
    /// Whether its other ports are to be reached through SSH too.
    pub tunnels: bool,
}

/// The user's rules for a host key.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Trust {
    /// Their `known_hosts` files. A host that is in one must show that key.
    pub known_hosts: Vec<String>,
    /// Whether a host that is in none is refused.
    pub strict: bool,
}

/// What the user's configuration makes of a route.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Resolved {
    /// The account.
    pub user: String,
    /// The name or address that ssh connects to.
    pub hostname: String,
    /// Whether that happens through a jump host or a proxy command.
    pub is_proxied: bool,
    /// Their rules for its key.
    pub trust: Trust,
}

impl Route {
    /// The options that lead to it.
    pub(crate) fn options(&self) -> Vec<String> {
        let config = self.config.iter().flat_map(|file| ["-F".to_owned(), file.display().to_string()]);
        let settings = [
            self.port.map(|port| format!("-oPort={port}")),
            self.bastion.as_ref().map(|bastion| format!("-oProxyJump={bastion}")),
            self.identity.as_deref().map(|key| format!("-oIdentityFile={}", config_path(key))),
        ];
        config.chain(settings.into_iter().flatten()).collect()
    }

    /// Asks ssh how it would log in, as `user` if one is given. It connects to nothing.
    pub async fn resolve(&self, user: Option<&str>) -> Result<Resolved> {
        let ask = Command::new("ssh").args(["-G", "-T"]).args(self.options());
        let ask = ask.args(user.into_iter().flat_map(|user| ["-l", user])).args(["--", &self.destination]);
        let mut resolved = Resolved::default();
        for line in ask.timeout(Duration::from_secs(30)).run().await?.lines() {
            let (keyword, value) = line.split_once(' ').unwrap_or_default();
            // OpenSSH does not promise their case.
            match (&*keyword.to_ascii_lowercase(), value) {
                ("user", user) => resolved.user = user.to_owned(),
                ("hostname", name) => resolved.hostname = name.to_owned(),
                ("proxyjump" | "proxycommand", proxy) => resolved.is_proxied |= proxy != "none",
                ("stricthostkeychecking", rule) => resolved.trust.strict = matches!(rule, "true" | "yes"),
                ("userknownhostsfile", files) => resolved.trust.known_hosts = split_files(files),
                _ => {}
            }
        }
        Ok(resolved)
    }
}

/// ssh prints them unquoted, so a word that starts no path goes on the path before it.
fn split_files(files: &str) -> Vec<String> {
    let mut split: Vec<String> = Vec::new();
    for word in files.split(' ').filter(|word| *word != "none") {
        match split.last_mut().filter(|_| !word.starts_with(['/', '~'])) {
            Some(file) => *file += &format!(" {word}"),
            None => split.push(word.to_owned()),
        }
    }
    split
}

/// ssh splits a setting at spaces and expands `%`.
pub(crate) fn config_path(path: &Path) -> String {
    format!("\"{}\"", path.display().to_string().replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"))
}
