//! Reboots, updates, replacements and a night with the machines off.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::lab::{Lab, steps};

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
