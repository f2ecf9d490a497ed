//! The life of the cluster that `init` describes.

use serde_json::{Value, json};

use crate::drift;
use crate::lab::{Lab, cgroups_of, eventually, steps};

const MACHINES: [&str; 3] = ["lab-control-1", "lab-workers-1", "lab-workers-2"];
const HOST_SETTINGS: &str = "cd /proc/sys; grep -s . vm/overcommit_memory kernel/panic kernel/panic_on_oops kernel/pid_max \
    kernel/core_pattern fs/file-max fs/nr_open net/ipv4/ip_forward net/netfilter/nf_conntrack_max || true";

/// Each stage leaves the cluster as the next one expects it, because forming one takes far longer than any of them.
#[test]
fn from_nothing_to_serving_and_back() {
    let mut lab = Lab::new();
    let (empty_host, host_settings) = (lab.footprint(), lab.shell(HOST_SETTINGS));
    comes_up_and_serves(&lab);
    assert_eq!(lab.shell(HOST_SETTINGS), host_settings);
    the_log_has_each_call_and_no_key(&lab);
    a_second_apply_does_nothing(&lab);
    drift::is_planned_and_repaired(&lab);
    drift::plugins_in_either_folder_are_found(&lab, MACHINES[1]);
    drift::routes_outlast_networkd_and_a_flapping_link(&lab, &MACHINES);
    // It needs the scheduler, and its page comes across nodes by the Service's name.
    an_edited_value_changes_that_release_alone(&lab);
    sizes_are_enforced_and_change_in_place(&lab);
    a_restarted_node_has_its_routes(&lab);
    comes_back_with_its_data_after_a_reboot_of_the_host(&mut lab);
    a_worker_goes_only_with_approval(&lab);
    lab.destroy("lab");
    assert_eq!(lab.footprint(), empty_host);
    lab.hullwright(&["destroy", "--yes"]).exits(0).says("No changes");
}

fn comes_up_and_serves(lab: &Lab) {
    lab.hullwright(&["plan", "--exit-code"]).exits(3);
    assert!(!lab.path("lab/.hullwright").exists(), "a plan changes nothing");
    lab.hullwright(&["apply", "--yes"]).exits(0).says("workload/web: done").says("export KUBECONFIG=");

    let ready = r#"jsonpath={range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}"#;
    assert_eq!(lab.kubectl(&["get", "nodes", "-o", ready]), MACHINES.map(|name| format!("{name}=True")).join(" "));
    assert_eq!(fetch_from_another_node(lab), "<h1>Hello from hullwright</h1>");
    assert_eq!(
        lab.kubectl(&["-n", "kube-system", "get", "secrets", "-o", "jsonpath={..data.auth-extra-groups}"])
            .split(' ')
            .count(),
        1,
        "join tokens are revoked"
    );
    // On cgroup v1, systemd removes every folder that it can, even while the kubelet needs it.
    let unpinned = "cd /sys/fs/cgroup/devices 2>/dev/null || exit 0
        for pin in kubepods.slice/kubepods-burstable.slice/hullwright kubepods.slice/kubepods-besteffort.slice/hullwright; do
            rmdir $pin 2>/dev/null || true; test -d $pin || echo $pin
        done";
    assert_eq!(lab.on(MACHINES[1], unpinned), "");

    let status = lab.hullwright(&["status", "--format", "json"]).exits(0).json();
    let address = status["machines"][1]["address"].as_str().unwrap();
    assert_eq!(
        status["machines"][1],
        json!({"name": MACHINES[1], "pool": "workers", "address": address, "state": "running"})
    );
    assert_eq!(status["nodes"][2], json!({"name": MACHINES[2], "ready": true, "version": "v1.34.3"}));
    assert_eq!(status["units"], json!([{"id": "workload/web", "ready": true, "reason": "healthy"}]));
    assert!(
        lab.shell(&format!("curl -sS --retry 5 --retry-all-errors http://{address}:30080"))
            .contains("Hello from hullwright")
    );
    assert_eq!(lab.on(MACHINES[1], "cmp {/opt/cni/bin,/usr/lib/cni}/bridge; find /opt/cni -type l"), "");
}

fn the_log_has_each_call_and_no_key(lab: &Lab) {
    let log = lab.read("lab/.hullwright/default/hullwright.log");
    for parts in [
        ["[machine/lab-workers-1] run runc ", " start ", ": exit 0 ("],
        ["[cluster/api] ssh lab-control-1 (", "kubeadm init", ": exit 0 ("],
        ["[node/lab-workers-2] ssh lab-workers-2 (", "kubeadm join", ": exit 0 ("],
        ["[node/lab-workers-2] PATCH https://", "/api/v1/nodes/lab-workers-2", ": 200 OK ("],
    ] {
        assert!(log.lines().any(|line| parts.iter().all(|part| line.contains(part))), "no {parts:?} in {log}");
    }
    // A join token, a key in PEM or in base64, or anything else that is as long as one.
    let keys = r"[a-z0-9]{6}\.[a-z0-9]{16}\b|PRIVATE KEY|LS0tLS1|[A-Za-z0-9+]{70}";
    assert_eq!(lab.shell(&format!("grep -E '{keys}' lab/.hullwright/default/hullwright.log || true")), "");
}

/// The release runs on workers alone, so a pod on the control plane has to cross nodes, by the Service's name.
fn fetch_from_another_node(lab: &Lab) -> String {
    let hosts = lab.kubectl(&["get", "pods", "-l", "app=web", "-o", "jsonpath={..spec.nodeName}"]);
    assert!(!hosts.is_empty() && !hosts.contains(MACHINES[0]), "{hosts}");
    let placement = json!({"spec": {"nodeName": MACHINES[0]}}).to_string();
    lab.kubectl(&[
        "run",
        "client",
        "--image=hullwright.invalid/busybox:1",
        "--overrides",
        &placement,
        "--",
        "sleep",
        "3600",
    ]);
    lab.kubectl(&["wait", "--for=condition=Ready", "--timeout=180s", "pod/client"]);
    // Each node's kube-proxy follows a change of endpoints later, and after a reboot much later.
    let page = lab.kubectl(&[
        "exec",
        "client",
        "--",
        "sh",
        "-c",
        "for try in $(seq 60); do wget -qO- -T 3 http://web && exit; sleep 1; done; exit 1",
    ]);
    lab.kubectl(&["delete", "pod/client", "--grace-period=1"]);
    page
}

fn a_second_apply_does_nothing(lab: &Lab) {
    let lives = || {
        let services = MACHINES.map(|name| lab.on(name, "systemctl show -P InvocationID containerd kubelet hullwright-network; ls -l --full-time /etc/hullwright"));
        let containers = lab.kubectl(&[
            "get",
            "pods",
            "-A",
            "-l",
            "k8s-app!=kube-dns,tier!=control-plane",
            "-o",
            "jsonpath={..containerID}",
        ]);
        (
            services,
            containers,
            lab.kubectl(&["get", "secrets,deployments", "-o", "custom-columns=:.metadata.name,:.metadata.generation"]),
        )
    };
    let before = lives();
    lab.hullwright(&["plan", "--exit-code"]).exits(0).says("No changes");
    let applied = lab.hullwright(&["apply", "--yes", "--format", "json"]).exits(0).json();
    let idle = |step: &Value| step["action"] == "none" && step["outcome"] == "done" && step["seconds"].is_number();
    assert!(applied["version"] == 1 && applied["steps"].as_array().unwrap().iter().all(idle), "{applied:#}");
    assert_eq!(lives(), before);
}

fn an_edited_value_changes_that_release_alone(lab: &Lab) {
    lab.change("Hello from hullwright", "Grüße, 世界");
    assert_eq!(lab.changes(&["plan"]), steps([("workload/web", "update")]));
    lab.hullwright(&["apply"]).exits(2).says("add --yes");
    assert_eq!(lab.changes(&["apply", "--yes"]), steps([("workload/web", "update")]));
    assert_eq!(fetch_from_another_node(lab), "<h1>Grüße, 世界</h1>");
}

fn sizes_are_enforced_and_change_in_place(lab: &Lab) {
    let limit = |files: [&str; 2]| {
        let cgroups = cgroups_of(&format!("{}-{}", lab.cluster_id("lab"), MACHINES[1]));
        let mut paths = cgroups.iter().flat_map(|cgroup| files.map(|file| cgroup.join(file)));
        let text = paths.find_map(|path| fs_err::read_to_string(path).ok()).unwrap();
        text.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    let limits = || (limit(["cpu.max", "cpu.cfs_quota_us"]), limit(["memory.max", "memory.limit_in_bytes"]));
    assert_eq!(limits(), (200_000, 2 << 30));
    lab.change("${var.workers}\n    cores: 2\n    memory: 2GiB", "${var.workers}\n    cores: 1\n    memory: 768MiB");
    assert_eq!(lab.changes(&["apply", "--yes"])["machine/lab-workers-1"], "update");
    assert_eq!(limits(), (100_000, 768 << 20));
    let greedy = "dd if=/dev/zero of=/dev/null bs=1G count=1 && echo allowed || echo killed";
    assert_eq!(lab.on(MACHINES[1], &format!("echo 1000 >/proc/self/oom_score_adj; {greedy}")), "killed");
    let allocatable = || lab.kubectl(&["get", "node", MACHINES[1], "-o", "jsonpath={.status.allocatable.cpu}"]);
    eventually("the scheduler to see the new size", || allocatable() == "1");
}

fn a_restarted_node_has_its_routes(lab: &Lab) {
    let routes = || lab.on(MACHINES[2], "ip route show proto 104");
    let before = routes();
    assert_eq!(before.lines().count(), 2);
    lab.hullwright(&["ssh", MACHINES[2], "--", "sudo systemctl poweroff --force --force"]);
    let state = || lab.hullwright(&["status", "--format", "json"]).json()["machines"][2]["state"].clone();
    eventually("the machine to be off", || state() == "stopped");
    let plan = lab.changes(&["plan"]);
    assert_eq!((plan["machine/lab-workers-2"].as_str(), plan["node/lab-workers-2"].as_str()), ("update", "deferred"));
    lab.hullwright(&["apply", "--yes", "--only", "machine/lab-workers-2"]).exits(0);
    eventually("the node to restore its routes by itself", || routes() == before);
    lab.hullwright(&["apply", "--yes"]).exits(0);
}

fn comes_back_with_its_data_after_a_reboot_of_the_host(lab: &mut Lab) {
    lab.kubectl(&["create", "configmap", "kept", "--from-literal=word=survives"]);
    lab.on(MACHINES[1], "echo survives >/srv/kept");
    lab.reboot();
    let plan = lab.changes(&["plan"]);
    assert!(plan.values().all(|action| action == "update" || action == "deferred"), "{plan:?}");
    lab.hullwright(&["apply", "--yes"]).exits(0);
    assert_eq!(lab.kubectl(&["get", "configmap", "kept", "-o", "jsonpath={.data.word}"]), "survives");
    assert_eq!(lab.on(MACHINES[1], "cat /srv/kept"), "survives");
    assert_eq!(fetch_from_another_node(lab), "<h1>Grüße, 世界</h1>");
    lab.comes_to_rest();
}

fn a_worker_goes_only_with_approval(lab: &Lab) {
    lab.change("workers: 2", "workers: 1");
    lab.hullwright(&["apply", "--yes"]).exits(1).says("--allow-destroy=machine/lab-workers-2");
    assert_eq!(lab.kubectl(&["get", "nodes", "-o", "name"]).lines().count(), 3);
    let removed = lab.changes(&["apply", "--yes", "--allow-destroy=machine/lab-workers-2"]);
    assert_eq!(removed, steps([("machine/lab-workers-2", "delete"), ("node/lab-workers-2", "delete")]));
    assert_eq!(lab.kubectl(&["get", "nodes", "-o", "name"]), "node/lab-control-1\nnode/lab-workers-1");
    assert_eq!(lab.on(MACHINES[0], "ip route show proto 104").lines().count(), 1);
    lab.comes_to_rest();
}
