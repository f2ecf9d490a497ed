//! Changes to a cluster that exists: labels, taints, settings, certificates, and nodes that come and go.

use serde_json::Value;

use crate::background::Background;
use crate::lab::{Lab, steps};
use crate::{backup, ports};

const CONTROL: &str = "lab-control-1";
const WORKER: &str = "lab-workers-1";

/// Each stage leaves the cluster as the next one expects it.
#[test]
fn a_cluster_follows_its_project_file_and_comes_back_from_a_backup() {
    let mut lab = Lab::new();
    lab.hullwright(&["backup", "none"]).exits(2).says("has no cluster");
    ports::only_the_listed_ports_are_open_and_the_cluster_works(&lab);
    let saved = backup::is_taken(&lab);
    labels_and_taints_are_reconciled(&lab);
    a_key_that_the_kubelet_would_pass_over_is_named(&lab);
    commands_wait_while_the_api_server_is_away(&lab);
    a_new_node_touches_no_other(&lab);
    a_removal_names_the_volumes_that_it_loses(&lab);
    ports::the_rules_come_back_after_a_reboot(&mut lab);
    lab.destroy("lab");
    backup::a_secret_and_a_release_come_back_on_fresh_machines(&lab, &saved);
    lab.destroy("lab");
}

#[test]
#[ignore = "in the long suite"]
fn long_bad_settings_are_taken_back_and_good_ones_renew_certificates() {
    let lab = Lab::new();
    lab.change("workers: 2", "workers: 1").converge();
    bad_settings_are_taken_back(&lab);
    settings_change_and_certificates_are_renewed(&lab);
    lab.destroy("lab");
}

fn node(lab: &Lab) -> Value {
    serde_json::from_str(&lab.kubectl(&["get", "node", WORKER, "-o", "json"])).unwrap()
}

fn labels_and_taints_are_reconciled(lab: &Lab) {
    let marks = "role: worker\n    labels: {example.com/tier: gold}\n    taints: ['spot=yes:PreferNoSchedule']";
    lab.change("role: worker", marks).kubectl(&["label", "node", WORKER, "theirs=kept"]);
    assert_eq!(lab.converge(), steps([("node/lab-workers-1", "update")]));
    assert_eq!(
        (&node(lab)["metadata"]["labels"]["example.com/tier"], &node(lab)["spec"]["taints"][0]["value"]),
        (&"gold".into(), &"yes".into())
    );
    lab.kubectl(&["label", "--overwrite", "node", WORKER, "example.com/tier=tin"]);
    lab.hullwright(&["plan"]).says("label example.com/tier=gold");
    lab.change(marks, "role: worker").converge();
    let node = node(lab);
    assert!(node["metadata"]["labels"]["example.com/tier"].is_null() && node["spec"]["taints"].is_null(), "{node}");
    assert_eq!(node["metadata"]["labels"]["theirs"], "kept");
}

fn a_key_that_the_kubelet_would_pass_over_is_named(lab: &Lab) {
    lab.change("kubernetes:\n", "kubernetes:\n  kubelet: {maxPod: 77}\n");
    lab.hullwright(&["apply", "--yes"]).exits(1).says(r#"unknown field "maxPod""#);
    lab.change("  kubelet: {maxPod: 77}\n", "");
}

fn commands_wait_while_the_api_server_is_away(lab: &Lab) {
    let away = "add table inet away; add chain inet away out { type filter hook output priority 0; }; \
        add rule inet away out tcp dport 6443 reject with tcp reset";
    for (command, outcome) in
        [(&["status"][..], "healthy"), (&["plan", "--exit-code"], "No changes"), (&["apply"], "No changes")]
    {
        lab.shell(&format!("nft '{away}'"));
        let waiting = Background::start(lab, command).hears("the API server is unavailable");
        lab.shell("nft delete table inet away");
        assert!(waiting.end("0") == Some(0) && lab.read("out").contains(outcome), "{}", lab.read("out"));
    }
}

fn bad_settings_are_taken_back(lab: &Lab) {
    lab.change("kubernetes:\n", "kubernetes:\n  kubeadm: {apiServr: {}}\n");
    lab.hullwright(&["apply", "--yes"]).exits(1).says("apiServr");
    lab.change("apiServr: {}", "scheduler: {extraArgs: [{name: no-such-flag, value: x}]}");
    lab.hullwright(&["apply", "--yes"]).exits(1).says("has its old ones back").says("unknown flag: --no-such-flag");
    lab.change("{scheduler:", "{apiServer:");
    lab.hullwright(&["apply", "--yes"])
        .exits(1)
        .says("kube-apiserver did not come up")
        .says("unknown flag: --no-such-flag");
    assert!(!lab.on(CONTROL, "cat /etc/kubernetes/manifests/*").contains("no-such-flag"));
    lab.change(
        "kubeadm: {apiServer: {extraArgs: [{name: no-such-flag, value: x}]}}",
        "featureGates: {NoSuchGate: true}",
    );
    lab.hullwright(&["apply", "--yes"]).exits(1).says("NoSuchGate");
    lab.change("  featureGates: {NoSuchGate: true}\n", "");
    assert!(!lab.converge().contains_key("control-plane/lab-control-1"));
}

fn settings_change_and_certificates_are_renewed(lab: &Lab) {
    let expiry = || {
        lab.hullwright(&["status", "--format", "json"]).json()["certificates"][0]["expires"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let first = expiry();
    let short = "sed 's/\"kind\": \"ClusterConfiguration\",/& \"certificateValidityPeriod\": \"24h\",/' /etc/hullwright/kubeadm.yaml >/run/short.yaml";
    lab.on(CONTROL, &format!("{short}; kubeadm certs renew apiserver-kubelet-client --config /run/short.yaml"));
    assert!(expiry() < first);
    lab.hullwright(&["plan", "--exit-code"]).exits(3).says("renew its certificates");

    let settings = "  extraSANs: [api.example.com]\n  featureGates: {ImageVolume: true}\n  kubelet: {maxPods: 77}\n";
    lab.change("kubernetes:\n", &format!("kubernetes:\n{settings}")).converge();
    assert!(expiry() > first);
    assert_eq!(node(lab)["status"]["capacity"]["pods"], "77");
    let gate = lab.kubectl(&["--tls-server-name=api.example.com", "get", "--raw", "/metrics"]);
    assert!(gate.lines().any(|line| line.contains(r#"name="ImageVolume""#) && line.ends_with(" 1")));
}

fn a_new_node_touches_no_other(lab: &Lab) {
    let lives = || {
        // On a busy host, the controller manager and the scheduler restart by themselves when they lose their lease.
        let pods = ["get", "pods", "-A", "-l", "component notin (kube-controller-manager, kube-scheduler)"];
        [CONTROL, WORKER].map(|name| {
            let on_it = ["--field-selector", &format!("spec.nodeName={name}"), "-o", "jsonpath={..containerID}"];
            (
                lab.on(name, "systemctl show -P InvocationID containerd kubelet"),
                lab.kubectl(&[&pods[..], &on_it].concat()),
            )
        })
    };
    let before = lives();
    lab.change("workers: 1", "workers: 2").plans("scale-up");
    let done = lab.converge();
    assert!(
        done.keys().all(|id| id.ends_with("lab-workers-2") || ["addon/bridge", "cluster/firewall"].contains(&&**id)),
        "{done:?}"
    );
    assert_eq!(lives(), before);
}

fn a_removal_names_the_volumes_that_it_loses(lab: &Lab) {
    let on_node = "{key: kubernetes.io/hostname, operator: In, values: [lab-workers-2]}";
    let volume = format!(
        "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: disk}}, spec: {{capacity: {{storage: 1Gi}},
        accessModes: [ReadWriteOnce], local: {{path: /srv}}, claimRef: {{namespace: default, name: photos}},
        nodeAffinity: {{required: {{nodeSelectorTerms: [{{matchExpressions: [{on_node}]}}]}}}}}}}}"
    );
    lab.write("volume.yaml", format!("---\n{volume}"));
    lab.kubectl(&["apply", "-f", "volume.yaml"]);
    lab.change("workers: 2", "workers: 1");
    lab.hullwright(&["plan"]).exits(0).says("the local PersistentVolumes default/photos");
    lab.plans("scale-down");
}
