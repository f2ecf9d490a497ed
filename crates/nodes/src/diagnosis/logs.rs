//! The logs of a machine's components, read over SSH and without the API server.

use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use programs::{Host, Script};
use regex::Regex;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::scrub::scrub;

pub(super) const FUNCTIONS: &str = include_str!("logs.sh");
const READ_LIMIT: Duration = Duration::from_secs(60);

/// Something that keeps a log.
#[derive(Debug, Clone, Copy)]
pub struct Component {
    /// What users call it.
    pub name: &'static str,
    /// The kind of its log and the name there, as `print_log` takes them.
    source: [&'static str; 2],
    /// False where users' own programs write, and so may print any secret.
    is_bundled: bool,
}

const fn component(name: &'static str, kind: &'static str, source: &'static str) -> Component {
    Component { name, source: [kind, source], is_bundled: true }
}

/// All of them.
pub const COMPONENTS: [Component; 13] = [
    component("kubelet", "journal", "kubelet"),
    component("containerd", "journal", "containerd"),
    component("etcd", "pod", "etcd"),
    component("kube-apiserver", "pod", "kube-apiserver"),
    component("kube-controller-manager", "pod", "kube-controller-manager"),
    component("kube-scheduler", "pod", "kube-scheduler"),
    component("kube-proxy", "pod", "kube-proxy"),
    component("coredns", "pod", "coredns"),
    component("kubeadm", "file", "/var/log/hullwright-kubeadm.log"),
    component("network", "journal", "hullwright-network"),
    component("endpoint", "journal", "hullwright-endpoint"),
    Component { is_bundled: false, ..component("cloud-init", "file", "/var/log/cloud-init-output.log") },
    Component { is_bundled: false, ..component("system", "journal", "") },
];

/// `log` without secrets, and without what containerd puts before each line.
fn tidy(log: &str) -> String {
    static PREFIX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\S+ std(?:out|err) [FP] ").expect("it is valid"));
    scrub(&PREFIX.replace_all(log, ""))
}

impl Component {
    fn script(self, function: &'static str, lines: u32) -> Script {
        Script::new(&[FUNCTIONS]).call(function, &[self.source[0], self.source[1], &lines.to_string()])
    }

    /// Its last `lines`.
    pub async fn read(self, host: &Host, lines: u32) -> Result<String> {
        let purpose = format!("read the log of {}", self.name);
        Ok(tidy(&host.run(&purpose, &self.script("print_log", lines), READ_LIMIT).await?))
    }

    /// Hands `show` its last `lines` and each new one, until that returns false or the connection ends.
    pub async fn follow(self, host: &Host, lines: u32, mut show: impl FnMut(&str) -> bool) -> Result<()> {
        let words = ["bash", "-euo", "pipefail", "-c", &self.script("follow_log", lines)];
        let command = host.as_root(&format!("follow the log of {}", self.name), &words);
        let _call = command.announce();
        let mut ssh = tokio::process::Command::from(command.into_std());
        ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut login = programs::one_at_a_time(|| ssh.spawn()).context("cannot start ssh")?;
        let mut output = BufReader::new(login.stdout.take().context("ssh has no output")?).split(b'\n');
        while let Some(line) = output.next_segment().await? {
            if !show(&tidy(&String::from_utf8_lossy(&line))) {
                return Ok(());
            }
        }
        let ended = login.wait_with_output().await?;
        ensure!(ended.status.success(), "on {}: {}", host.name, String::from_utf8_lossy(&ended.stderr).trim());
        Ok(())
    }
}

/// The name and the end of each log that the machine has for a bundle.
pub(super) async fn for_bundle(host: &Host) -> Result<Vec<(&'static str, String)>> {
    let bundled = || COMPONENTS.iter().filter(|one| one.is_bundled);
    let arguments: Vec<_> = bundled().flat_map(|one| [one.name, one.source[0], one.source[1]]).collect();
    let all = host.run("read the logs", &Script::new(&[FUNCTIONS]).call("print_logs", &arguments), READ_LIMIT).await?;
    let logs = all.split('\u{1e}').filter_map(|part| part.split_once('\n'));
    Ok(logs.filter_map(|(title, log)| Some((bundled().find(|one| one.name == title)?.name, tidy(log)))).collect())
}
