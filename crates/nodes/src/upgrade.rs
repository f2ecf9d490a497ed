//! Taking a node to another version of Kubernetes with `kubeadm upgrade`.

use std::time::Duration;

use anyhow::Result;
use model::{Facts, NodeSettings};
use programs::Host;
use project::Role;

use crate::files::EXCLUSIVELY;
use crate::{control_plane, encryption, kubeadm, membership};

const LIMIT: Duration = Duration::from_secs(1800);
/// Upgrades what kubeadm keeps on the node; on a control plane, its components. The `first` also records the version.
pub async fn components(host: &Host, node: &NodeSettings, facts: &Facts, first: bool) -> Result<()> {
    let mut ignored = kubeadm::idle_checks(facts).to_vec();
    // CoreDNS is ours, and the job needs a free node.
    ignored.extend(["CoreDNSUnsupportedPlugins", "CoreDNSMigration", "CreateJob"]);
    // Images that were pushed to the node cannot be pulled.
    ignored.extend((!node.source.is_upstream()).then_some("ImagePull"));
    let verb = if first { format!("apply v{} --yes", node.cluster.version) } else { "node".to_owned() };
    let call = format!("kubeadm upgrade {verb} --skip-phases addon --ignore-preflight-errors {}", ignored.join(","));
    let is_control_plane = node.machine.role == Role::ControlPlane;
    let mut script = [EXCLUSIVELY, &kubeadm::check_kubelet(node)].concat();
    if is_control_plane {
        // Those of CoreDNS and kube-proxy too, which follow when all nodes have the version.
        script += &kubeadm::pull_images(node, facts);
        script += &encryption::prepare_for_clusters_settings(node);
    }
    script += &kubeadm::repeated(&call);
    if is_control_plane {
        script += &kubeadm::write_init(node, facts);
        script += &control_plane::await_api(node);
        script += &control_plane::share_kubeconfig(host);
        // Each upgrade leaves a whole copy of etcd's data, and we have taken a snapshot.
        script += "rm -rf /etc/kubernetes/tmp/kubeadm-backup-etcd-*\n";
    }
    host.run("kubeadm upgrade", &script, LIMIT).await.map(drop)
}

/// Records that the node has reached its version, which ends its upgrade.
pub async fn finish(host: &Host, node: &NodeSettings) -> Result<()> {
    host.run("record the version", &format!("{EXCLUSIVELY}{}", membership::note_version(node)), LIMIT).await.map(drop)
}
