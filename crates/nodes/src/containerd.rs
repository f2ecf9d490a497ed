//! The distribution's part of a node: containerd, its settings, and the tools around it.

use std::time::Duration;

use anyhow::{Result, bail};
use engine::Progress;
use model::{Facts, NodeSettings};
use programs::Host;
use project::Release;

use crate::artifacts;
use crate::files::{CONTAINERD, EXCLUSIVELY, File};

const CONFIG: &str = "/etc/containerd/config.toml";
/// A line for each registry with a mirror, from which `prepare.sh` makes containerd's own files.
const MIRRORS: &str = "/etc/hullwright/mirrors";
/// The files whose digests are among the facts.
pub(crate) const FILES: &[&str] = &[CONFIG, MIRRORS];
/// Lines of the facts script. Only what is lacking is named, because Debian's containerd would push out Docker's.
pub(crate) const FACTS: &str = r#"
needs() { command -v "$1" >/dev/null || fact lacks "$2"; }
needs containerd containerd
if version=$(containerd --version 2>/dev/null); then fact containerd "$version"; fi
needs runc runc
needs /usr/lib/cni/bridge containernetworking-plugins
needs nft nftables
needs ip iproute2
needs openssl openssl
needs update-ca-certificates ca-certificates
[ -e /run/systemd/container ] || needs modprobe kmod
# With systemd-resolved, kubeadm gives pods the name servers behind it.
if grep -Es '^nameserver' /run/systemd/resolve/resolv.conf | grep -Eqv '[[:space:]](127\.|::1)'; then fact resolver yes; fi
# Without its tools, containerd starts no container on a kernel that has it.
if grep -qs Y /sys/module/apparmor/parameters/enabled && [ ! -e /run/systemd/container ]; then needs apparmor_parser apparmor; fi"#;

/// What [`install`] would do, in words.
pub(crate) fn missing(facts: &Facts) -> Option<String> {
    (!facts.lacks.is_empty()).then(|| "install containerd and its tools".to_owned())
}

/// Installs what is [`missing`]. Fails if the machine then cannot run the node's version, which no image's name has told.
pub(crate) async fn install(host: &Host, node: &NodeSettings, facts: &Facts, progress: &Progress) -> Result<()> {
    let mut runtime = facts.runtime();
    if missing(facts).is_some() {
        progress.say("installing containerd");
        install_packages(host, &shell_words::join(&facts.lacks)).await?;
        runtime = crate::facts::gather(host).await?.runtime();
    }
    let version = &node.cluster.version;
    match Release::obstacle(version, runtime).filter(|_| facts.version.as_ref() != Some(version)) {
        Some((why, hint)) => bail!("{} {why}; {hint}", host.name),
        None => Ok(()),
    }
}

/// Installs the distribution's `packages`.
pub(crate) async fn install_packages(host: &Host, packages: &str) -> Result<()> {
    let apt = "apt-get -q -o Acquire::Retries=3 -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confold";
    // `update` does not wait for its lock, which the daily upgrade takes soon after a boot.
    let install = format!(
        "{EXCLUSIVELY}export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
for pause in 2 10 30 0; do ! {apt} update || break; sleep $pause; done
{apt} install -y --no-remove --no-install-recommends {packages}"
    );
    host.run("install packages", &install, Duration::from_secs(1200)).await.map(drop)
}

/// Commands that pull the pause image of the version that a node moves to. Once containerd is told of it, no pod starts without.
pub(crate) fn pull_pause_image(node: &NodeSettings, facts: &Facts) -> String {
    let image = artifacts::pause_image(&node.source, &node.cluster.version);
    let changes = facts.version.as_ref().is_some_and(|had| artifacts::pause_image(&node.source, had) != image);
    match changes && facts.active.contains(CONTAINERD) {
        true => format!("pause={image}\n{}", include_str!("node/pause.sh")),
        false => String::new(),
    }
}

pub(crate) fn files(node: &NodeSettings, facts: &Facts) -> Vec<File> {
    let mirrors = node.source.image_mirrors.iter().map(|(registry, url)| format!("{registry} {url}\n"));
    // containerd needs no restart for a mirror, but that mark makes a run that was cut off come back to them.
    vec![
        File::new(CONFIG, config(node, facts), Some(CONTAINERD)),
        File::new(MIRRORS, mirrors.collect::<String>(), Some(CONTAINERD)),
    ]
}

/// Version 2 is the one that all of containerd 1.6 (Debian 12), 1.7 (Debian 13) and 2 (Ubuntu) read.
/// The folders are spelled out, because their defaults differ between those.
fn config(node: &NodeSettings, facts: &Facts) -> String {
    // A container may not lower its OOM score, and has no huge pages.
    let confined = facts.is_container;
    let pause = artifacts::pause_image(&node.source, &node.cluster.version);
    format!(
        r#"version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = {confined}
disable_hugetlb_controller = {confined}
cni.bin_dir = "/opt/cni/bin"
cni.conf_dir = "/etc/cni/net.d"
registry.config_path = "/etc/containerd/certs.d"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
"#
    )
}
