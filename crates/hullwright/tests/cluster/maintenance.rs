//! Reboots, updates, replacements and a night with the machines off.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::lab::{Lab, eventually, fetch, steps};
use crate::upgrade::{CLIENT, SHOP};

/// Starts at each boot once the machine routes the Service, and is the first to stop.
const CLIENT_UNIT: &str = "[Unit]
After=kubelet.service
[Service]
ExecStartPre=/bin/bash -c 'until timeout 2 bash -c \": </dev/tcp/SERVICE/80\" 2>/dev/null; do sleep 1; done'
ExecStart=/usr/bin/python3 /srv/client.py SERVICE
TimeoutStartSec=infinity
StandardOutput=append:/srv/answers
StandardError=journal
[Install]
WantedBy=multi-user.target
";

/// Installs version 1 of a package, and has version 2 as the only update. Its `$POSTINST` stands for a new kernel.
const OUTDATED: &str = r#"mkdir -p /srv/package/DEBIAN /srv/repository && cd /srv/repository
build() {
    printf 'Package: patched\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: none\n' $1 >../package/DEBIAN/control
    printf '#!/bin/sh\n%s\n' "$2" >../package/DEBIAN/postinst
    chmod 755 ../package/DEBIAN ../package/DEBIAN/postinst
    dpkg-deb --build ../package patched.deb
}
build 1 true && dpkg --install patched.deb
build 2 "$POSTINST"
{ cat ../package/DEBIAN/control; printf 'Filename: ./patched.deb\nSize: %s\nSHA256: %.64s\n' $(stat -c %s patched.deb) "$(sha256sum patched.deb)"; } >Packages
rm -f /etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/srv/repository ./' >/etc/apt/sources.list"#;

/// When each of `machines` has booted.
fn boots(lab: &Lab, machines: &[&str]) -> Vec<String> {
    machines.iter().map(|machine| lab.on(machine, "systemctl show --property=UserspaceTimestamp")).collect()
}

/// Which of `machines` have booted during `work`.
fn rebooted<'a>(lab: &Lab, machines: &[&'a str], work: impl FnOnce()) -> Vec<&'a str> {
    let before = boots(lab, machines);
    work();
    let both = before.into_iter().zip(boots(lab, machines));
    machines.iter().zip(both).filter(|(_, (before, after))| before != after).map(|(machine, _)| *machine).collect()
}

/// Runs all `stages`, also after one has failed: forming the cluster again costs more than a failure that follows from another.
fn run_all(lab: &Lab, stages: &[(&str, &dyn Fn())]) {
    let fails = |(name, stage): &&(&str, &dyn Fn())| {
        lab.note(&format!("stage: {name}"));
        catch_unwind(AssertUnwindSafe(stage)).is_err()
    };
    assert_eq!(Vec::from_iter(stages.iter().filter(fails).map(|(name, _)| *name)), [""; 0], "these stages have failed");
}

#[test]
#[ignore = "in the long suite"]
fn long_a_lab_is_patched_renamed_stopped_and_started() {
    const BOTH: [&str; 2] = ["lab-control-1", "lab-workers-1"];
    let lab = &Lab::new();
    lab.change("workers: 2", "workers: 1").hullwright(&["plan", "--out", "saved"]).exits(0);
    lab.hullwright(&["apply", "saved"]).exits(0);
    lab.comes_to_rest();

    let update = || {
        lab.hullwright(&["apply", "saved"]).exits(2).says("a cluster has been made");
        for (machine, postinst) in BOTH.into_iter().zip(["true", "touch /run/reboot-required"]) {
            lab.on(machine, &format!("POSTINST='{postinst}'\n{OUTDATED}"));
        }
        lab.hullwright(&["plan", "--update-os", "--out", "saved"]).exits(0).says("it is rebooted if they need it");
        assert_eq!(rebooted(lab, &BOTH, || drop(lab.hullwright(&["apply", "saved"]).exits(0))), BOTH[1..]);
        assert_eq!(BOTH.map(|machine| lab.on(machine, "dpkg-query --show patched")), ["patched\t2"; 2]);
        lab.hullwright(&["apply", "saved"]).exits(2).says("the machine lab-workers-1 has changed");
        lab.comes_to_rest();
    };
    let failed_update = || {
        lab.on(BOTH[0], "echo 'deb [trusted=yes] http://127.0.0.1:9 ./' >/etc/apt/sources.list");
        let run = lab.hullwright(&["apply", "--yes", "--update-os"]).exits(1).says("Failed to fetch");
        assert!(!run.stderr.contains("lab-workers-1: updating"), "{}", run.stderr);
    };
    let reboot = || {
        let run = || drop(lab.hullwright(&["apply", "--yes", "--reboot=lab-control-1"]).exits(0));
        assert_eq!(rebooted(lab, &BOTH, run), BOTH[..1]);
        lab.comes_to_rest();
    };
    let rename = || {
        lab.change("\n  workers:\n", "\n  agents:\n    renamedFrom: workers\n");
        let run = || assert_eq!(lab.changes(&["apply", "--yes"]), steps([("machine/lab-workers-1", "update")]));
        assert_eq!(rebooted(lab, &BOTH, run), [""; 0]);
        lab.comes_to_rest();
    };
    let night = || {
        lab.on(BOTH[1], "echo survives >/srv/kept");
        lab.hullwright(&["stop"]).exits(0);
        assert_eq!(lab.shell("pgrep -c -x 'systemd|kubelet|etcd' --runstates R,S,D || true"), "0");
        lab.hullwright(&["stop"]).exits(0).says("No changes");
        lab.change("workers: 1", "workers: 0").hullwright(&["start"]).exits(0);
        assert_eq!(lab.nodes(), "control-1=True workers-1=True", "it starts what there is, and applies nothing");
        assert_eq!(lab.on(BOTH[1], "cat /srv/kept"), "survives");
        lab.change("workers: 0", "workers: 1").comes_to_rest();
        lab.hullwright(&["start"]).exits(0).says("No changes");
    };
    run_all(
        lab,
        &[
            ("update", &update),
            ("failed update", &failed_update),
            ("reboot", &reboot),
            ("rename", &rename),
            ("night", &night),
        ],
    );
    lab.destroy("lab");
}

#[test]
#[ignore = "in the long suite"]
fn long_no_request_fails_while_three_control_planes_are_rebooted_upgraded_and_replaced() {
    const ALL: [&str; 5] = ["lab-control-1", "lab-control-2", "lab-control-3", "lab-workers-1", "lab-workers-2"];
    // One of each role is replaced, and one of each has a client throughout.
    const CLIENTS: [&str; 2] = [ALL[2], ALL[4]];
    let lab = &Lab::new();
    lab.write("lab/shop/shop.yaml", SHOP);
    lab.change("workloads:\n", "workloads:\n  shop: {path: shop}\n");
    lab.change("egress: false", "egress: false, subnet: 10.79.0.0/24").change("count: 1", "count: 3");
    lab.change("  version: 1.34.3", "  version: 1.33.4\n  endpoint: 10.79.0.250");
    fetch(lab, "lab");
    lab.converge();

    let service = lab.kubectl(&["get", "service", "shop", "-o", "jsonpath={.spec.clusterIP}"]);
    let [client, unit] =
        [CLIENT, &CLIENT_UNIT.replace("SERVICE", &service)].map(|text| shell_words::quote(text).into_owned());
    for machine in CLIENTS {
        let files = format!("echo {client} >/srv/client.py; echo {unit} >/etc/systemd/system/client.service");
        lab.on(machine, &format!("{files}; systemctl enable --now client"));
    }
    let apply = |options: &[&str]| {
        lab.hullwright(&[&["apply", "--yes"], options].concat())
            .exits(0)
            .stderr
            .lines()
            .for_each(|line| lab.note(line));
        lab.comes_to_rest();
    };
    // Each client must have got through before and after, and its every request in between.
    let under_traffic = |work: &dyn Fn()| {
        let await_answers = || {
            for machine in CLIENTS {
                let count = || lab.on(machine, "grep -c ^200 /srv/answers || true").parse().unwrap_or(0);
                let had = count();
                eventually("the client to get through", || count() > had);
            }
        };
        CLIENTS.iter().for_each(|machine| drop(lab.on(machine, ": >/srv/answers")));
        await_answers();
        work();
        await_answers();
        let mut answers = BTreeMap::<_, usize>::new();
        for machine in CLIENTS {
            lab.on(machine, "cat /srv/answers")
                .lines()
                .for_each(|line| *answers.entry((machine, line.to_owned())).or_default() += 1);
        }
        lab.note(&format!("answers: {answers:?}"));
        assert!(answers.iter().all(|((_, answer), count)| answer == "200" && *count > 100), "{answers:?}");
    };

    let reboot = || under_traffic(&|| assert_eq!(rebooted(lab, &ALL, || apply(&["--reboot"])), ALL));
    let upgrade = || {
        lab.change("1.33.4", "1.34.3");
        under_traffic(&|| apply(&[]));
        assert_eq!(lab.kubectl(&["get", "nodes", "-o", "jsonpath={..kubeletVersion}"]), ["v1.34.3"; 5].join(" "));
    };
    let replace = || {
        // After the upgrade, the worker that went first has all pods.
        let nodes = lab.kubectl(&["get", "pods", "-l", "app=shop", "-o", "jsonpath={..nodeName}"]);
        assert!(nodes.contains(ALL[3]), "{nodes}");
        let (old, options) = ([ALL[0], ALL[3]], ["--replace", ALL[0], "--replace", ALL[3]]);
        old.iter().for_each(|machine| drop(lab.on(machine, "touch /srv/old")));
        lab.hullwright(&[&["apply", "--yes"], &options[..]].concat())
            .exits(1)
            .says("--allow-destroy=machine/lab-workers-1");
        under_traffic(&|| {
            assert_eq!(rebooted(lab, &ALL, || apply(&[&options[..], &["--allow-destroy"]].concat())), old)
        });
        old.iter().for_each(|machine| drop(lab.on(machine, "test ! -e /srv/old")));
        assert_eq!(lab.nodes().matches("True").count(), ALL.len());
    };
    run_all(lab, &[("reboot", &reboot), ("upgrade", &upgrade), ("replace", &replace)]);
    lab.destroy("lab");
}
