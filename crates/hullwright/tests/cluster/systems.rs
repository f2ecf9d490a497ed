//! Nodes on other systems than the Debian 13 container of all other tests.

use std::time::Duration;

use crate::lab::{Lab, within};
use crate::ssh_hosts::{self, rack};

const NODE: &str = "node";
/// Time enough for an emulated processor.
const EMULATED: Duration = Duration::from_secs(900);

fn project(lab: &Lab, host: &str, rest: &str) {
    let text = format!(
        "version: 2\nname: lab\nproviders: {{rack: {{type: ssh, config: ssh-config}}}}
machines: {{control: {{provider: rack, role: control-plane, hosts: [{{host: {host}, name: {NODE}}}], ports: [{{port: 30080}}]}}}}
{rest}\n"
    );
    lab.write("lab/hullwright.yaml", text);
}

fn serves_its_page(lab: &Lab) {
    let fetch = "curl -s --max-time 5 http://192.0.2.2:30080 || true";
    within(EMULATED, "the page", || lab.shell(fetch) == "<h1>Hello</h1>");
}

/// An emulated processor is too slow to hold a lease, and has no time to spare for caches and statistics.
const FOR_EMULATION: &str = "kubernetes:
  artifacts: packages
  kubeadm:
    apiServer: {extraArgs: [{name: watch-cache, value: 'false'}, {name: enable-priority-and-fairness, value: 'false'}]}
    controllerManager:
      extraArgs:
        - {name: leader-elect, value: 'false'}
        - {name: controllers, value: 'daemonset,deployment,replicaset,endpointslice,serviceaccount,serviceaccount-token,root-ca-cert-publisher,nodelifecycle,csrapproving,csrsigning'}
    scheduler: {extraArgs: [{name: leader-elect, value: 'false'}]}
workloads: {web: {chart: ./charts/web, values: {replicas: 1}, timeout: 15m}}";

/// Without kube-proxy, as its nft cannot read what the packaged one writes. So the API server is as far as it gets.
#[test]
#[ignore = "in the long suite"]
fn long_debian_12_names_a_refused_flag_then_forms_and_is_backed_up() {
    let lab = Lab::new();
    let rack = ssh_hosts::rack(&lab, &["bookworm"]);
    let flag = "  kubeadm: {apiServer: {extraArgs: [{name: colour, value: red}]}}\n";
    lab.write("lab/none.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: none}}");
    let network =
        "  artifacts: packages\n  kubeProxy: false\n  network: workload/none\nworkloads: {none: {path: none.yaml}}";
    project(&lab, "gate", &format!("kubernetes:\n{flag}{network}"));
    let form = || lab.hullwright(&["apply", "--yes", "--only", "join/node"]);
    let refused = form().exits(1).says("kube-apiserver has exited: Error: unknown flag: --colour");
    assert!(!refused.stderr.contains("destroy"), "{}", refused.stderr);
    assert!(
        !rack.on("bastion", "cat /var/log/hullwright-kubeadm.log").contains("error execution phase"),
        "it was cut short"
    );

    lab.change(flag, "");
    form().exits(0);
    let plan = lab.changes(&["plan"]);
    assert!(!plan.contains_key("runtime/node") && !plan.contains_key("cluster/firewall"), "{plan:?}");
    lab.on(NODE, "nft insert rule inet hullwright-ports admit accept");
    assert_eq!(lab.changes(&["plan"])["cluster/firewall"], "update");
    lab.hullwright(&["backup", "saved"]).exits(0);
    lab.hullwright(&["destroy", "--yes"]).exits(0);
}

#[test]
#[ignore = "in the long suite"]
fn long_a_virtual_machine_with_swap_serves_a_page_also_after_a_reboot() {
    let image = rack::image_with("trixie", "linux-image-cloud-amd64");
    let lab = Lab::new();
    // Its disk is too large for a temporary folder in memory.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut boot = lab.call("env");
    boot.arg("-C").arg(folder.path()).args(["bash", "-c", include_str!("systems/qemu.sh"), "qemu.sh"]).arg(image);
    crate::support::Run::of(&mut boot).exits(0);
    let [key, known] = ["key", "known-hosts"].map(|file| folder.path().join(file).display().to_string());
    let config =
        "Host *\n  User admin\n  IdentitiesOnly yes\n  GlobalKnownHostsFile none\n  StrictHostKeyChecking accept-new\n";
    lab.write("lab/ssh-config", format!("{config}  IdentityFile \"{key}\"\n  UserKnownHostsFile \"{known}\"\n"));
    let ask = |script: &str| {
        lab.shell(&format!(
            "ssh -F lab/ssh-config -oConnectTimeout=60 -oServerAliveInterval=20 192.0.2.2 '{script}' || true"
        ))
    };
    let boot_id = || ask("cat /proc/sys/kernel/random/boot_id");
    within(EMULATED, "the machine to boot", || !boot_id().is_empty());
    let kind = "stat -fc %T /sys/fs/cgroup; grep -c vdb /proc/swaps; systemctl is-active systemd-networkd; systemd-detect-virt -c";
    assert_eq!(ask(kind), "cgroup2fs\n1\nactive\nnone");

    project(&lab, "192.0.2.2", FOR_EMULATION);
    lab.hullwright(&["apply", "--yes"]).exits(0);
    serves_its_page(&lab);

    let first = boot_id();
    ask("sudo systemctl reboot");
    within(EMULATED, "the reboot", || !["", &first].contains(&&*boot_id()));
    lab.note("it has rebooted");
    serves_its_page(&lab);
    assert_eq!(ask(kind), "cgroup2fs\n1\nactive\nnone");
    lab.comes_to_rest();
    lab.hullwright(&["destroy", "--yes"]).exits(0);
}
