//! The files that hullwright keeps on a node.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use model::Facts;

pub(crate) const CONTAINERD: &str = "containerd.service";
pub(crate) const KUBELET: &str = "kubelet.service";
pub(crate) const NETWORK: &str = "hullwright-network.service";
pub(crate) const ENDPOINT: &str = "hullwright-endpoint.service";

pub(crate) const KUBELET_UNIT: &str = "/etc/systemd/system/kubelet.service";
pub(crate) const KUBELET_CONFIG: &str = "/etc/hullwright/kubelet.conf.d/10-hullwright.conf";
pub(crate) const NETWORK_UNIT: &str = "/etc/systemd/system/hullwright-network.service";
pub(crate) const NETWORK_SCRIPT: &str = "/etc/hullwright/network.sh";
pub(crate) const NETWORKD_CONFIG: &str = "/etc/systemd/networkd.conf.d/hullwright.conf";
pub(crate) const CNI_SCRIPT: &str = "/etc/hullwright/cni.sh";
pub(crate) const CNI_UNIT: &str = "/etc/systemd/system/hullwright-cni.service";
pub(crate) const CNI_PATH_UNIT: &str = "/etc/systemd/system/hullwright-cni.path";
pub(crate) const NETWORK_RULES: &str = "/etc/hullwright/network.nft";
pub(crate) const ROUTES: &str = "/etc/hullwright/routes";
pub(crate) const CNI_CONFIG: &str = "/etc/cni/net.d/10-hullwright.conflist";
pub(crate) const AUTHORIZED_KEYS: &str = "/etc/hullwright/authorized-keys";
pub(crate) const RECORD: &str = "/etc/hullwright/node.json";
pub(crate) const API_ADDRESS: &str = "/etc/hullwright/api-address";
pub(crate) const ENDPOINT_UNIT: &str = "/etc/systemd/system/hullwright-endpoint.service";
pub(crate) const ENDPOINT_SCRIPT: &str = "/etc/hullwright/endpoint.sh";
pub(crate) const ALL: [&str; 16] = [
    API_ADDRESS,
    ENDPOINT_UNIT,
    ENDPOINT_SCRIPT,
    KUBELET_UNIT,
    KUBELET_CONFIG,
    NETWORK_UNIT,
    NETWORK_SCRIPT,
    NETWORKD_CONFIG,
    CNI_SCRIPT,
    CNI_UNIT,
    CNI_PATH_UNIT,
    NETWORK_RULES,
    ROUTES,
    CNI_CONFIG,
    AUTHORIZED_KEYS,
    RECORD,
];

/// Goes first in every script that changes a node: one from a run that was killed may still be at work.
pub(crate) const EXCLUSIVELY: &str = "exec 9>/run/hullwright.lock; flock 9; umask 022\n";

/// A file as it should be.
#[derive(Debug, Clone)]
pub(crate) struct File {
    pub path: &'static str,
    pub content: String,
    /// The unit that reads it only when it starts.
    pub reader: Option<&'static str>,
}

impl File {
    pub fn new(path: &'static str, content: impl Into<String>, reader: Option<&'static str>) -> Self {
        Self { path, content: content.into(), reader }
    }

    pub fn differs(&self, facts: &Facts) -> bool {
        facts.files.get(self.path) != Some(&engine::sha256(&self.content))
    }
}

/// A command that replaces `path` with `content` at once. `printf` is built in, so no argument list shows it.
pub(crate) fn write(path: &str, content: &str, mode: &str) -> String {
    let receive = receive(&format!("printf %s '{}' | base64 -d", STANDARD.encode(content)), path, mode);
    format!("{receive}; mv {path}.new {path}\n")
}

/// A command that puts the output of `source` in `PATH.new`. The `install` of uutils cannot read it from a pipe.
pub(crate) fn receive(source: &str, path: &str, mode: &str) -> String {
    let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
    format!(
        "(umask 022; [ -d {folder} ] || mkdir -p {folder}; umask 077; {source} >{path}.new); chmod {mode} {path}.new"
    )
}

/// Commands that write `files`. Readers are marked stale first, so that a cut-off run still owes their restart.
pub(crate) fn write_all<'a>(files: impl IntoIterator<Item = &'a File>) -> String {
    let mut script = "mkdir -p /etc/hullwright/stale\n".to_owned();
    for file in files {
        if let Some(unit) = file.reader {
            let _ = writeln!(script, ": >/etc/hullwright/stale/{unit}");
        }
        script += &write(file.path, &file.content, "644");
    }
    script
}

/// A command that gives `unit` the `verb` of systemctl if it is stale.
pub(crate) fn refresh(unit: &str, verb: &str) -> String {
    format!(
        "if [ -e /etc/hullwright/stale/{unit} ]; then systemctl {verb} {unit}; rm /etc/hullwright/stale/{unit}; fi\n"
    )
}
