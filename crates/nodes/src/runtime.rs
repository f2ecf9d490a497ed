//! Readies a machine for kubeadm: containerd, the kubelet, their settings and the images.

use std::time::Duration;

use anyhow::{Context, Result};
use engine::Progress;
use model::{Facts, Membership, NodeRecord, NodeSettings, RuntimeDrift};
use programs::Host;
use project::{API_SERVER_NAME, Release};
use serde_json::json;

use crate::files::{self, CONTAINERD, ENDPOINT, EXCLUSIVELY, File, KUBELET, NETWORK};
use crate::{Artifacts, artifacts, components, containerd, kubeadm, routes, virtual_ip};

const LIMIT: Duration = Duration::from_secs(300);

/// Compares the machine with what it should be.
pub fn differences(node: &NodeSettings, facts: &Facts) -> RuntimeDrift {
    let wanted = wanted_files(node, facts);
    let changed: Vec<_> = wanted.iter().filter(|file| file.differs(facts)).collect();
    let (mut work, mut is_risky) = (Vec::new(), false);
    work.extend(containerd::missing(facts));
    work.extend(virtual_ip::lacks_programs(node, facts).then(|| "install keepalived".to_owned()));
    if lacks_artifacts(node, facts) {
        work.push(format!("send Kubernetes {}", node.cluster.version));
    }
    work.extend(changed.iter().map(|file| format!("write {}", file.path)));
    // Before the first run has finished, all of that is yet to be done.
    work.extend(facts.all("drift").iter().filter(|_| facts.active.contains(NETWORK)).cloned());
    work.extend(components::lacking_manifests(node, facts).iter().map(|name| format!("write the manifest of {name}")));
    let floats = virtual_ip::is_wanted(node) && facts.membership == Membership::Member;
    for unit in [CONTAINERD, KUBELET, NETWORK].into_iter().chain(floats.then_some(ENDPOINT)) {
        if unit != KUBELET && !facts.active.contains(unit) {
            work.push(format!("start {unit}"));
        } else if facts.stale.contains(unit) || changed.iter().any(|file| file.reader == Some(unit)) {
            work.push(format!("restart {unit}"));
            is_risky = true;
        }
    }
    RuntimeDrift { work, is_risky }
}

/// Does what [`differences`] lists. Running pods keep running.
pub async fn converge(
    host: &Host,
    node: &NodeSettings,
    facts: &Facts,
    content: &Artifacts,
    progress: &Progress,
) -> Result<()> {
    containerd::install(host, node, facts, progress).await?;
    if virtual_ip::lacks_programs(node, facts) {
        virtual_ip::install(host).await?;
    }
    progress.say("configuring containerd and the kubelet");
    let mut files = wanted_files(node, facts);
    // Its join would write this too, at a time when all else waits for it.
    files.extend(api_address(node).filter(|_| facts.membership != Membership::Member));
    let script = [
        EXCLUSIVELY.to_owned(),
        // Only the kubeadm of this version knows the keys. Without it, the join or the upgrade checks them.
        if lacks_artifacts(node, facts) { String::new() } else { kubeadm::check_kubelet(node) },
        virtual_ip::check(
            node,
            facts.membership == Membership::Member && facts.cluster().is_some_and(|had| had.endpoint.is_none()),
        ),
        files::write_all(files.iter().filter(|file| file.differs(facts))),
        host.account_variables(),
        include_str!("node/prepare.sh").to_owned(),
        forget_first_logins(),
        virtual_ip::start(node),
        files::refresh(NETWORK, "restart"),
        containerd::pull_pause_image(node, facts),
        files::refresh(CONTAINERD, "restart"),
        format!("systemctl start {NETWORK} {CONTAINERD} hullwright-cni.path\n"),
        if facts.all("drift").is_empty() { String::new() } else { format!("sh {}\n", files::NETWORK_SCRIPT) },
        files::refresh(KUBELET, "try-restart"),
    ];
    host.run("set up the runtime", &script.concat(), LIMIT).await?;
    if lacks_artifacts(node, facts) {
        progress.say(format!("sending Kubernetes {}", node.cluster.version));
        content.deliver(host, node, facts).await?;
    }
    let manifests = components::restore_manifests(node, facts);
    if !manifests.is_empty() {
        host.run("write the manifests that are gone", &format!("{EXCLUSIVELY}{manifests}"), LIMIT).await?;
    }
    Ok(())
}

/// Now that the machine has the project's list of keys, taking one off that list must lock it out.
fn forget_first_logins() -> String {
    format!(
        r#"keys=$home/.ssh/authorized_keys
if grep -qs ' {comment}$' "$keys"; then sed -i '/ {comment}$/d' "$keys"; fi
"#,
        comment = Host::FIRST_BOOT_COMMENT,
    )
}

/// Where the node finds the API server. Its name stays, so that a cluster can gain an endpoint or be restored elsewhere.
fn api_address(node: &NodeSettings) -> Option<File> {
    Some(File::new(files::API_ADDRESS, format!("{} {API_SERVER_NAME}\n", node.api?), Some(NETWORK)))
}

/// Commands that let the node resolve the API server's name, unless it does.
pub(crate) fn ensure_api_address(node: &NodeSettings) -> Result<String> {
    let file = api_address(node).context("the control plane has no address yet")?;
    let has_it = |path| format!("grep -qsxF {} {path}", shell_words::quote(file.content.trim_end()));
    let (write, refresh) = (files::write_all([&file]), files::refresh(NETWORK, "restart"));
    Ok(format!("if ! {} || ! {}; then\n{write}fi\n{refresh}", has_it(file.path), has_it("/etc/hosts")))
}

fn lacks_artifacts(node: &NodeSettings, facts: &Facts) -> bool {
    facts.artifacts != Some(artifacts::id(&node.source, &node.cluster.version))
}

fn wanted_files(node: &NodeSettings, facts: &Facts) -> Vec<File> {
    let record = NodeRecord { format: NodeRecord::FORMAT, cluster: node.cluster.clone(), pod_range: node.pod_range };
    let keys: String = node.authorized_keys.iter().map(|key| format!("{}\n", key.trim())).collect();
    let mut wanted = vec![
        File::new(files::RECORD, format!("{}\n", json!(record)), None),
        File::new(files::AUTHORIZED_KEYS, keys, None),
        File::new(files::KUBELET_UNIT, include_str!("node/kubelet.service"), Some(KUBELET)),
        File::new(files::KUBELET_CONFIG, kubelet_config(node, facts), Some(KUBELET)),
        File::new(files::NETWORK_SCRIPT, include_str!("node/network.sh"), Some(NETWORK)),
        File::new(files::NETWORK_UNIT, include_str!("node/network.service"), Some(NETWORK)),
        File::new(files::NETWORKD_CONFIG, include_str!("node/networkd.conf"), None),
        File::new(files::CNI_SCRIPT, include_str!("node/cni.sh"), None),
        File::new(files::CNI_UNIT, include_str!("node/cni.service"), None),
        File::new(files::CNI_PATH_UNIT, include_str!("node/cni.path"), None),
    ];
    wanted.extend(containerd::files(node, facts));
    wanted.extend(virtual_ip::files(node));
    wanted.extend(api_address(node).filter(|_| facts.membership == Membership::Member));
    if node.cluster.has_bridge() {
        wanted.extend(routes::node_files(node));
    }
    wanted
}

/// What depends on the machine, and the project's own settings. The rest comes from kubeadm.
fn kubelet_config(node: &NodeSettings, facts: &Facts) -> String {
    let mut config = json!({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"});
    if facts.is_container {
        // It sees the host's processors, memory and disk. Reserving the surplus makes the scheduler see its size.
        let surplus_memory = facts.memory.saturating_sub(node.machine.memory) >> 20;
        config["systemReserved"] = json!({"cpu": facts.cores.saturating_sub(node.machine.cores).to_string(), "memory": format!("{surplus_memory}Mi")});
        config["featureGates"] = json!({"KubeletInUserNamespace": true});
        if Release::of(&node.cluster.version).needs_cgroup_v2 {
            config["failCgroupV1"] = false.into();
        }
        config["imageGCHighThresholdPercent"] = 100.into();
        config["evictionHard"] =
            json!({"nodefs.available": "0%", "imagefs.available": "0%", "nodefs.inodesFree": "0%"});
    }
    // Pods still get no swap, which is the kubelet's default.
    config["failSwapOn"] = false.into();
    if !node.overrides.feature_gates.is_empty() {
        json_patch::merge(&mut config, &json!({"featureGates": node.overrides.feature_gates}));
    }
    json_patch::merge(&mut config, &json!(node.overrides.kubelet));
    // Naming the endpoint restarts the kubelet when one is added, or it would stay with the first control plane.
    let note = node.cluster.endpoint.map(|endpoint| format!("# The API server is at {endpoint}.\n"));
    format!("{}{config:#}\n", note.unwrap_or_default())
}
