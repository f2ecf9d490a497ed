//! The address that floats between the control planes, held by keepalived.

use std::time::Duration;

use anyhow::Result;
use model::{Facts, NodeSettings};
use programs::Host;
use project::Role;

use crate::containerd;
use crate::files::{self, ENDPOINT, EXCLUSIVELY, File};

pub(crate) fn is_wanted(node: &NodeSettings) -> bool {
    node.machine.role == Role::ControlPlane && node.cluster.endpoint.is_some()
}

pub(crate) fn lacks_programs(node: &NodeSettings, facts: &Facts) -> bool {
    is_wanted(node) && facts.other("keepalived").is_none()
}

pub(crate) async fn install(host: &Host) -> Result<()> {
    containerd::install_packages(host, "keepalived curl").await
}

pub(crate) fn files(node: &NodeSettings) -> Vec<File> {
    let Some(endpoint) = node.cluster.endpoint.filter(|_| is_wanted(node)) else { return Vec::new() };
    let unit = include_str!("node/endpoint.service")
        .replace("@ENDPOINT@", &endpoint.to_string())
        .replace("@ADDRESS@", &node.address.to_string());
    vec![
        File::new(files::ENDPOINT_UNIT, unit, Some(ENDPOINT)),
        File::new(files::ENDPOINT_SCRIPT, include_str!("node/endpoint.sh"), Some(ENDPOINT)),
    ]
}

/// Commands that fail unless the address can float to this control plane. They go before anything is written, as an
/// endpoint cannot be changed. While the cluster does not have it yet, nothing may answer at it.
pub(crate) fn check(node: &NodeSettings, is_new: bool) -> String {
    let Some(endpoint) = node.cluster.endpoint.filter(|_| is_wanted(node)) else { return String::new() };
    let address = node.address;
    let on_link = format!(
        "if ! route=$(ip route get {endpoint} 2>/dev/null) || [[ $route == *' via '* ]]; then
    echo 'the endpoint {endpoint} is not in the network of {address}, so it cannot float to this machine' >&2
    exit 1
fi
"
    );
    let unused = format!(
        "timeout 0.5 bash -c ': </dev/tcp/{endpoint}/22' 2>/dev/null || true
if [ -n \"$(ip neighbour show {endpoint} nud reachable)\" ]; then
    echo 'another machine has the address {endpoint}; choose a free one as the endpoint' >&2
    exit 1
fi
"
    );
    if is_new { on_link + &unused } else { on_link }
}

/// Commands that let a control plane bid for the address. They do nothing before it has an API server.
pub(crate) fn start(node: &NodeSettings) -> String {
    let refresh = files::refresh(ENDPOINT, "try-restart");
    if is_wanted(node) { format!("{refresh}systemctl enable --quiet --now {ENDPOINT}\n") } else { String::new() }
}

/// Passes the address to another control plane at once, rather than when this one is found dead.
pub async fn give_up(host: &Host) -> Result<()> {
    let stop = format!("{EXCLUSIVELY}[ ! -e {} ] || systemctl stop {ENDPOINT}", files::ENDPOINT_UNIT);
    host.run("give up the endpoint", &stop, Duration::from_secs(600)).await.map(drop)
}
