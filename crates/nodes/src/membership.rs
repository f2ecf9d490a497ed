//! Making a machine a node with kubeadm, and keeping its kubelet running.

use std::time::Duration;

use anyhow::{Context, Result};
use model::{Facts, NodeSettings};
use programs::Host;
use project::Role;

use crate::api::join_token::JoinToken;
use crate::backup::{self, Backup};
use crate::files::{self, EXCLUSIVELY};
use crate::kubeadm::{self, ADMIN_KUBECONFIG, INIT_CONFIG};
use crate::{control_plane, encryption, runtime, virtual_ip};

const KUBEADM_LIMIT: Duration = Duration::from_secs(1200);
const KUBECONFIG_FOLLOWS: &str = "hullwright-kubeconfig-follows";

fn mark(state: &str) -> String {
    files::write("/etc/hullwright/membership", state, "644")
}

/// Runs `forming` unless the machine is a node. Only what an unfinished call of ours left is ever reset.
fn once(host: &Host, node: &NodeSettings, forming: &str) -> Result<String> {
    let check = format!(
        r#"{EXCLUSIVELY}state=$(cat /etc/hullwright/membership 2>/dev/null || true)
if [ "$state" = forming ]; then
    [ ! -e {unit} ] || systemctl stop {endpoint}
    # Without its kubeconfig, kubeadm does not wait for an API server that may be gone.
    rm -f {ADMIN_KUBECONFIG}
    kubeadm reset --force --skip-phases remove-etcd-member --cri-socket unix:///run/containerd/containerd.sock >/dev/null 2>&1
    rm -rf /var/lib/etcd/member
elif [ -n "$state" ]; then
    exit 0
elif [ -e /etc/kubernetes/kubelet.conf ] || [ -e /var/lib/etcd/member ]; then
    echo 'this machine is a node that hullwright did not make, and is left alone' >&2
    exit 1
fi
"#,
        unit = files::ENDPOINT_UNIT,
        endpoint = files::ENDPOINT,
    );
    let is_control_plane = node.machine.role == Role::ControlPlane;
    let script = [
        check,
        kubeadm::check_kubelet(node),
        mark("forming"),
        runtime::ensure_api_address(node)?,
        forming.to_owned(),
        virtual_ip::start(node),
        if is_control_plane { control_plane::share_kubeconfig(host) } else { String::new() },
        note_version(node),
        mark("member"),
        "sync /etc/hullwright/membership /etc/hullwright/version /etc/hullwright\n".to_owned(),
    ];
    Ok(script.concat())
}

/// A command that records that the node has reached its version.
pub(crate) fn note_version(node: &NodeSettings) -> String {
    files::write("/etc/hullwright/version", &node.cluster.version.to_string(), "644")
}

/// Starts a cluster on the machine: an empty one, or the one in `backup`. Returns its new facts and the administrator's kubeconfig.
pub async fn init(host: &Host, node: &NodeSettings, facts: &Facts, backup: Option<&Backup>) -> Result<(Facts, String)> {
    let mut script = virtual_ip::check(node, true) + &kubeadm::write_init(node, facts);
    let mut call = format!("kubeadm init --skip-token-print --config {INIT_CONFIG}");
    if let Some(backup) = backup {
        script += &backup.send(host, node, facts).await?;
        call += " --ignore-preflight-errors DirAvailable--var-lib-etcd";
    }
    script += &encryption::found(node, backup.is_none());
    if virtual_ip::is_wanted(node) {
        // kubeadm reaches its own API server through the endpoint, which comes up once the manifests are there.
        let start = virtual_ip::start(node);
        script += &format!(
            "(for _ in $(seq 6000); do [ ! -e /etc/kubernetes/manifests/kube-apiserver.yaml ] || break; sleep 0.1; done\n{start}) >/dev/null 2>&1 9>&- &\n"
        );
    }
    script += &kubeadm::watched(&call);
    script += &control_plane::note_settings(node);
    if backup.is_some() {
        // These are the old machines, whose addresses and pod ranges the new ones cannot take over.
        script += &kubeadm::repeated(&format!("kubectl --kubeconfig {ADMIN_KUBECONFIG} delete nodes --all"));
        script += "systemctl restart kubelet\n";
    }
    // Every other node is waiting by now, so these come with the same login.
    let ask = format!("{}\necho {KUBECONFIG_FOLLOWS}\ncat {ADMIN_KUBECONFIG}", crate::facts::script());
    let script = format!("(\n{}{}) >/dev/null\n{ask}", backup::leave_nothing(), once(host, node, &script)?);
    let said = host.run("kubeadm init", &script, KUBEADM_LIMIT).await?;
    let (facts, kubeconfig) = said.rsplit_once(KUBECONFIG_FOLLOWS).context("the machine gave no kubeconfig")?;
    Ok((crate::facts::parse(facts)?, kubeconfig.to_owned()))
}

/// The administrator's kubeconfig, from a control plane that has finished forming.
pub async fn admin_kubeconfig(host: &Host) -> Result<String> {
    host.run(
        "read admin.conf",
        &format!("grep -qx member /etc/hullwright/membership\ncat {ADMIN_KUBECONFIG}"),
        Duration::from_secs(60),
    )
    .await
}

/// Joins the machine to the cluster of the control plane `member`.
///
/// A control plane takes its settings from the cluster, whose own are the project's only if it `is_current`.
pub async fn join(
    host: &Host,
    node: &NodeSettings,
    facts: &Facts,
    JoinToken { authority, token }: &JoinToken,
    member: &Host,
    is_current: bool,
) -> Result<()> {
    let mut script = String::new();
    if node.machine.role == Role::ControlPlane {
        // They pass through memory, and never through the cluster or this host's disk.
        let pack = format!("tar -cf - {} | base64 -w0", backup::shared_keys());
        let keys = member.run("read the cluster's keys", &pack, Duration::from_secs(60)).await?;
        script += &format!(
            "mkdir -p /etc/kubernetes\nprintf %s {} | base64 -d | tar -C /etc/kubernetes -xf -\n",
            shell_words::quote(keys.trim())
        );
        script += &kubeadm::write_init(node, facts);
        script += &encryption::prepare_for_clusters_settings(node);
    }
    script += "trap 'rm -rf /run/hullwright' EXIT\n";
    script += &files::write(kubeadm::DISCOVERY_FILE, &kubeadm::discovery(authority, token), "600");
    script += &files::write(kubeadm::JOIN_CONFIG, &kubeadm::join(node, facts), "600");
    script += &kubeadm::watched(&format!("kubeadm join --config {}", kubeadm::JOIN_CONFIG));
    if node.machine.role == Role::ControlPlane {
        script += &if is_current { control_plane::note_settings(node) } else { control_plane::note_unknown_settings() };
    }
    host.run("kubeadm join", &once(host, node, &script)?, KUBEADM_LIMIT).await.map(drop)
}

/// Whether a join that failed with `error` may work if it is tried again, as after a registry or the API server was away.
pub fn join_may_pass(error: &anyhow::Error) -> bool {
    let words = format!("{error:#}");
    // kubeadm names the phase that failed. Of its preflight checks, only the pull asks anything but the machine itself.
    let is_about_machine = |line: &str| line.contains("[ERROR ") && !line.contains("[ERROR ImagePull]");
    words.contains("error execution phase") && !words.lines().any(is_about_machine)
}

/// Makes the next join start afresh, on a control plane that etcd no longer counts.
pub async fn unmark(host: &Host) -> Result<()> {
    host.run("mark it for a new join", &format!("{EXCLUSIVELY}{}", mark("forming")), KUBEADM_LIMIT).await.map(drop)
}

/// Starts the kubelet, unless it runs.
pub async fn start_kubelet(host: &Host) -> Result<()> {
    host.run("start the kubelet", &format!("systemctl start {}", files::KUBELET), Duration::from_secs(120))
        .await
        .map(drop)
}

/// Restarts the kubelet, which then registers its node again if need be.
pub async fn restart_kubelet(host: &Host) -> Result<()> {
    host.run("restart the kubelet", &format!("{EXCLUSIVELY}systemctl restart {}", files::KUBELET), KUBEADM_LIMIT)
        .await
        .map(drop)
}

/// The kubelet's last words, for a node that does not come back.
pub async fn kubelet_log(host: &Host) -> Result<String> {
    host.run(
        "read the kubelet's log",
        "journalctl --unit kubelet --lines 8 --output cat --no-pager",
        Duration::from_secs(30),
    )
    .await
}
