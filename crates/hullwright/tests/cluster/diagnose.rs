//! Faults of different kinds, planted in turn, and what `diagnose` makes of each.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crate::lab::{Lab, eventually, within};

const CONTROL: &str = "lab-control-1";
const WORKER: &str = "lab-workers-1";
/// For a fault to take effect, or to wear off.
const SETTLING: Duration = Duration::from_secs(150);
const MANIFESTS: &str = "/etc/kubernetes/manifests";
const KUBELET_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";
/// Defines `expire CA`, which signs the certificate on its input again, for a year long past.
const EXPIRE: &str = "cd /etc/kubernetes/pki
    expire() { openssl x509 -CA $1.crt -CAkey $1.key -not_before 20200101000000Z -not_after 20210101000000Z; }";

type Stage = (&'static str, fn(&Lab));

/// Each stage but the last leaves the cluster sound.
#[test]
#[ignore = "in the long suite"]
fn long_each_fault_is_named_with_its_machine() {
    let lab = Lab::new();
    lab.change("workers: 2", "workers: 1").converge();
    let stages: [Stage; 11] = [
        ("sound", a_sound_cluster_is_silent),
        ("services", stopped_services),
        ("route", a_missing_route_and_manifest),
        ("disk", a_full_disk),
        ("clock", a_wrong_clock),
        ("pods", pods_that_cannot_run_fail_an_apply),
        ("network", a_worker_that_is_cut_off),
        ("kubelet", a_kubelet_that_exits),
        ("API server", an_api_server_that_exits),
        ("certificates", a_year_in_a_cupboard),
        ("etcd", etcd_without_a_leader),
    ];
    let fails = |(_, stage): &Stage| catch_unwind(AssertUnwindSafe(|| stage(&lab))).is_err();
    assert_eq!(stages.into_iter().filter(fails).map(|(name, _)| name).collect::<Vec<_>>(), [""; 0]);
    lab.destroy("lab");
}

#[test]
#[ignore = "in the long suite"]
fn long_three_control_planes_are_revived_and_miss_their_quorum() {
    let (lab, all) = (Lab::new(), [CONTROL, "lab-control-2", "lab-control-3"]);
    lab.change("workers: 2", "workers: 0").change("egress: false", "egress: false, subnet: 10.79.0.0/24");
    lab.change("count: 1", "count: 3")
        .change("  version: 1.34.3", "  version: 1.34.3\n  endpoint: 10.79.0.250")
        .converge();
    finds(&lab, &[]);
    expire_control_planes(&lab, &all);
    finds(&lab, &all.map(|machine| ("certificate-expired", machine, "expired on 2021-01-01")));
    lab.hullwright(&["diagnose"]).exits(1).says("`hullwright -C lab apply` renews them");
    is_revived(&lab);
    all[1..].iter().for_each(|machine| lab.kill(machine));
    let stopped = |machine| ("machine-stopped", machine, "off");
    finds(&lab, &[("etcd-no-leader", CONTROL, "no leader"), stopped(all[1]), stopped(all[2])]);
    lab.destroy("lab");
}

/// Waits until `diagnose` finds just these: each a cause, its machine, and some of its words.
#[track_caller]
fn finds(lab: &Lab, expected: &[(&str, &str, &str)]) {
    within(SETTLING, &format!("{expected:?}"), || {
        let started = Instant::now();
        let run = lab.hullwright(&["diagnose", "--format", "json"]);
        let found = run.json()["problems"].as_array().unwrap().clone();
        lab.note(&format!("in {:.1} s: {}", started.elapsed().as_secs_f64(), serde_json::json!(found)));
        let is_it = |(problem, (cause, machine, words)): (&serde_json::Value, &(&str, &str, &str))| {
            problem["cause"] == *cause
                && problem["machine"] == *machine
                && problem["message"].as_str().unwrap().contains(words)
        };
        found.len() == expected.len()
            && found.iter().zip(expected).all(is_it)
            && run.code == Some(i32::from(!found.is_empty()))
    });
}

/// Runs `plant` on the machine, expects one problem there, and runs `mend` whatever came of that.
#[track_caller]
fn planted(lab: &Lab, machine: &str, plant: &str, (cause, words): (&str, &str), mend: impl FnOnce()) {
    lab.on(machine, plant);
    let found = catch_unwind(AssertUnwindSafe(|| finds(lab, &[(cause, machine, words)])));
    mend();
    finds(lab, &[]);
    assert!(found.is_ok(), "{cause} was not found");
}

fn apply(lab: &Lab) {
    lab.hullwright(&["apply", "--yes"]).exits(0);
}

fn a_sound_cluster_is_silent(lab: &Lab) {
    assert_eq!(lab.hullwright(&["diagnose"]).exits(0).stdout, "");
    lab.hullwright(&["status", "--exit-code"]).exits(0);
    assert_eq!(lab.hullwright(&["logs", WORKER, "--tail", "3"]).exits(0).stdout.matches(" kubelet[").count(), 3);
    lab.hullwright(&["logs", WORKER, "etcd"]).exits(1).says("no container of etcd");
    for (component, line) in [("kubelet", " kubelet["), ("etcd", "\"level\"")] {
        let follow = format!(
            "\"$HULLWRIGHT\" --offline -C lab logs {CONTROL} {component} -f >followed &
            until [ -s followed ]; do kill -0 $!; sleep 0.2; done; kill $!; wait $!; cat followed; rm followed"
        );
        assert!(lab.shell(&follow).contains(line));
        eventually("the follower to end", || {
            lab.on(CONTROL, "ps -e -o comm= | grep -cxE 'tail|journalctl' || true") == "0"
        });
    }
    lab.shell(r#"KUBECONFIG=merged "$HULLWRIGHT" --offline -C lab kubeconfig --merge"#);
    assert!(lab.kubectl(&["--kubeconfig=merged", "--context=lab", "get", "nodes"]).contains(WORKER));
}

fn stopped_services(lab: &Lab) {
    for service in ["kubelet", "containerd"] {
        let stopped = format!("{service} is stopped");
        planted(lab, WORKER, &format!("systemctl stop {service}"), ("service-stopped", &stopped), || apply(lab));
    }
}

fn a_missing_route_and_manifest(lab: &Lab) {
    planted(lab, WORKER, "ip route delete 10.244.0.0/24", ("route-missing", "10.244.0.0/24"), || apply(lab));
    let remove = format!("rm {MANIFESTS}/kube-scheduler.yaml");
    planted(lab, CONTROL, &remove, ("manifest-missing", "kube-scheduler"), || apply(lab));
}

/// The machine's own disk is the host's, so a small one in memory is filled.
fn a_full_disk(lab: &Lab) {
    let fill = "mount -t tmpfs -o size=1m full /var/log && head -c 1M /dev/zero >/var/log/filler";
    planted(lab, WORKER, fill, ("disk-full", "/var/log is full"), || drop(lab.on(WORKER, "umount --lazy /var/log")));
}

/// The machine's clock is the host's, so only what its `date` says is wrong.
fn a_wrong_clock(lab: &Lab) {
    let plant = r#"printf '#!/bin/sh\nexec /usr/bin/date -d "10 minutes" "$@"\n' >/usr/local/bin/date
        chmod +x /usr/local/bin/date"#;
    planted(lab, WORKER, plant, ("clock-skew", "s ahead"), || drop(lab.on(WORKER, "rm /usr/local/bin/date")));
}

fn pods_that_cannot_run_fail_an_apply(lab: &Lab) {
    let container = "{name: main, image: 'localhost:1/none:1', env: [{name: WORD, value: planted-in-a-pod}]}";
    let pod = format!(
        "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: pulls}},
        spec: {{terminationGracePeriodSeconds: 0, containers: [{container}]}}}}"
    );
    let workload = "secrets: {word: {file: word}}\nworkloads:\n  pulls: {path: pulls.yaml, timeout: 15s}\n";
    lab.write("lab/pulls.yaml", pod).write("lab/word", "planted-in-the-project");
    let failed = lab.change("workloads:\n", workload).hullwright(&["apply", "--yes"]);
    finds(lab, &[("image-pull", WORKER, "localhost:1/none:1")]);

    lab.on(CONTROL, "printf '%s\\n' 'kept planted-in-the-project' 'token=planted-by-shape' | cat - /etc/kubernetes/{admin.conf,pki/ca.key} >>/var/log/hullwright-kubeadm.log");
    lab.hullwright(&["diagnose", "--bundle", "bundle.tar.gz"]).exits(1).says("error[image-pull]: lab-workers-1: ");
    let (names, all) = (lab.shell("tar -tzf bundle.tar.gz"), lab.shell("tar -xzOf bundle.tar.gz"));
    lab.change(workload, "workloads:\n").converge();
    failed.exits(1).says("The cluster has these problems").says("error[image-pull]: lab-workers-1: ");
    for name in [
        "problems.json",
        "cluster.txt",
        "lab-control-1/etcd.log",
        "lab-workers-1/kubelet.log",
        "lab-workers-1/evidence.txt",
    ] {
        assert!(names.contains(name), "no {name} in {names}");
    }
    let leaks = all.lines().filter(|line| ["planted-", "PRIVATE KEY", "LS0tLS1"].iter().any(|it| line.contains(it)));
    assert_eq!((leaks.collect::<Vec<_>>(), all.contains("kept ***")), (Vec::new(), true));

    lab.kubectl(&["run", "crashes", "--image", nodes::BUSYBOX_IMAGE, "--command", "--", "false"]);
    planted(lab, WORKER, "true", ("pod-crashes", "default/crashes"), || {
        drop(lab.kubectl(&["delete", "pod", "crashes"]))
    });
}

fn a_worker_that_is_cut_off(lab: &Lab) {
    let wall = "nft 'add table inet wall; add chain inet wall out { type filter hook output priority 0; }; \
        add rule inet wall out tcp dport 6443 drop'";
    planted(lab, WORKER, wall, ("api-unreachable", "its kubelet"), || {
        drop(lab.on(WORKER, "nft delete table inet wall"))
    });
    lab.cable(WORKER, "down");
    finds(lab, &[("machine-unreachable", WORKER, "over SSH")]);
    lab.cable(WORKER, "up");
    lab.kill(WORKER);
    finds(lab, &[("machine-stopped", WORKER, "off")]);
    apply(lab);
    finds(lab, &[]);
}

fn a_kubelet_that_exits(lab: &Lab) {
    let file = "/etc/hullwright/kubelet.conf.d/99-bad.conf";
    let plant = format!(
        "printf '%s\\n' 'apiVersion: kubelet.config.k8s.io/v1beta1' 'kind: KubeletConfiguration' \
            'featureGates: {{NoSuchGate: true}}' >{file}; systemctl restart kubelet"
    );
    planted(lab, WORKER, &plant, ("component-exits", "NoSuchGate"), || drop(lab.on(WORKER, &format!("rm {file}"))));
}

fn an_api_server_that_exits(lab: &Lab) {
    let plant = format!("sed -i 's/- kube-apiserver$/&\\n    - --colour=red/' {MANIFESTS}/kube-apiserver.yaml");
    planted(
        lab,
        CONTROL,
        &plant,
        ("component-exits", "kube-apiserver has exited: Error: unknown flag: --colour"),
        || {
            let [status, log] =
                [&["status", "--exit-code"][..], &["logs", CONTROL, "kube-apiserver"]].map(|args| lab.hullwright(args));
            apply(lab);
            status
                .exits(1)
                .says("unknown flag: --colour")
                .says("`hullwright -C lab logs lab-control-1 kube-apiserver`");
            log.exits(0).says("unknown flag: --colour");
        },
    );
}

/// Every certificate but the authorities' has expired, and `apply` begins with the machines off.
fn a_year_in_a_cupboard(lab: &Lab) {
    expire_control_planes(lab, &[CONTROL]);
    for machine in [CONTROL, WORKER] {
        let valid = lab.on(machine, &format!("systemctl stop kubelet; openssl x509 -in {KUBELET_CERTIFICATE}"));
        let expired = lab.on(CONTROL, &format!("{EXPIRE}; echo '{valid}' | expire ca"));
        let replace = format!(
            "key=$(openssl pkey -in {KUBELET_CERTIFICATE}); printf '%s\\n' '{expired}' \"$key\" >{KUBELET_CERTIFICATE}
            systemctl start kubelet"
        );
        lab.on(machine, &replace);
    }
    finds(lab, &[CONTROL, WORKER].map(|machine| ("certificate-expired", machine, "expired on 2021-01-01")));
    [CONTROL, WORKER].into_iter().for_each(|machine| lab.kill(machine));
    finds(lab, &[CONTROL, WORKER].map(|machine| ("machine-stopped", machine, "off")));
    is_revived(lab);
}

/// With the copy of the administrator's certificate in the state folder.
fn expire_control_planes(lab: &Lab, control_planes: &[&str]) {
    lab.kubectl(&["create", "configmap", "kept", "--from-literal=word=survives"]);
    let expire_all = format!(
        r#"{EXPIRE}
        again() {{ ca=$1; shift; for file; do new=$(expire $ca <$file.crt); echo "$new" >$file.crt; done; }}
        again ca apiserver apiserver-kubelet-client; again front-proxy-ca front-proxy-client
        again etcd/ca apiserver-etcd-client etcd/{{server,peer,healthcheck-client}}
        for file in ../{{admin,controller-manager,scheduler}}.conf; do
            new=$(sed -n 's/.*client-certificate-data: //p' $file | base64 -d | expire ca | base64 -w0)
            sed -i "s|client-certificate-data: .*|client-certificate-data: $new|" $file
        done"#
    );
    control_planes.iter().for_each(|machine| drop(lab.on(machine, &expire_all)));
    let stored = lab.read("lab/.hullwright/default/kubeconfig");
    let valid = yaml::parse_one(&stored).unwrap().to_json()["users"][0]["user"]["client-certificate-data"].take();
    let expired = lab.on(CONTROL, &format!("{EXPIRE}; echo {valid} | base64 -d | expire ca | base64 -w0"));
    lab.write("lab/.hullwright/default/kubeconfig", stored.replace(valid.as_str().unwrap(), &expired));
}

fn is_revived(lab: &Lab) {
    apply(lab);
    // A container that could not start while the API server was away is held back for up to five minutes.
    within(Duration::from_secs(330), "nothing to be left to do", || {
        lab.note(&lab.kubectl(&["get", "pods", "--all-namespaces", "--output=wide"]));
        lab.hullwright(&["diagnose"]).stdout.lines().for_each(|line| lab.note(line));
        lab.changes(&["plan"]).is_empty()
    });
    finds(lab, &[]);
    assert_eq!(lab.kubectl(&["get", "configmap", "kept", "-o", "jsonpath={.data.word}"]), "survives");
    // Only a scheduler, a controller manager and a kubelet that are all let in again can run this.
    lab.kubectl(&["create", "job", "after", "--image", nodes::BUSYBOX_IMAGE, "--", "true"]);
    lab.kubectl(&["wait", "--for=condition=Complete", "job/after", "--timeout=3m"]);
}

/// A second member that never starts leaves the first without a majority.
fn etcd_without_a_leader(lab: &Lab) {
    let add = r#"cd /etc/kubernetes/pki/etcd; curl -sS --cacert ca.crt --cert peer.crt --key peer.key \
        -d '{"peerURLs": ["https://127.0.0.1:1"]}' https://127.0.0.1:2379/v3/cluster/member/add"#;
    lab.on(CONTROL, add);
    finds(lab, &[("etcd-no-leader", CONTROL, "no leader")]);
}
