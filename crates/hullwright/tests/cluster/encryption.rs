//! Secrets in etcd.

use crate::background::Background;
use crate::faults::settles;
use crate::lab::Lab;
use crate::support::fixture;

pub const WORD: &str = "sésame-ouvre-toi";
/// With these, a cluster is as one that was formed before hullwright encrypted Secrets.
const OFF: &str = "  kubeadm: {apiServer: {extraArgs: [{name: encryption-provider-config, value: ''}]}}\n";
const OLD_SNAPSHOT: &str = "lab/.hullwright/default/before-1.34.3.backup";
const THREE: [&str; 3] = ["lab-control-1", "lab-control-2", "lab-control-3"];

pub fn plant_a_secret(lab: &Lab) {
    lab.kubectl(&["create", "secret", "generic", "kept", &format!("--from-literal=word={WORD}")]);
}

/// Whether `text` is in a file at or below `path`.
pub fn lies_in(lab: &Lab, machine: &str, path: &str, text: &str) -> bool {
    !lab.on(machine, &format!("grep -rlF {text} {path} || [ $? = 1 ]")).is_empty()
}

/// For a cluster that is yet to be formed.
pub fn turn_off(lab: &Lab) {
    lab.change("kubernetes:\n", &format!("kubernetes:\n{OFF}"));
}

/// Leaves a Secret and a backup in the clear, for the next `apply` to encrypt.
pub fn turn_on(lab: &Lab) {
    plant_a_secret(lab);
    assert!(lies_in(lab, THREE[0], "/var/lib/etcd", WORD));
    lab.shell(&format!("gunzip <'{}' >{OLD_SNAPSHOT}", fixture("cluster.backup.gz").display()));
    lab.change(OFF, "");
}

pub fn is_on_for_all_three(lab: &Lab) {
    for machine in THREE {
        assert!(!lies_in(lab, machine, "/var/lib/etcd/member/snap", WORD), "{machine}");
        let own = "kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://localhost:6443 --tls-server-name kubernetes";
        assert_eq!(
            lab.on(machine, &format!("{own} get secret kept -o 'go-template={{{{.data.word|base64decode}}}}'")),
            WORD
        );
    }
    let key = lab.on(THREE[2], r#"sed -n 's/.*secret: "\(.*\)".*/\1/p' /etc/kubernetes/pki/encryption.yaml"#);
    assert_eq!((key.len(), lab.shell(&format!("grep -rlF '{key}' lab home out || true"))), (44, String::new()));
    let opened = format!("age --decrypt --identity home/.config/hullwright/backup-keys/* {OLD_SNAPSHOT}");
    lab.shell(&format!("cmp <({opened}) <(gunzip <'{}')", fixture("cluster.backup.gz").display()));
}

#[test]
#[ignore = "in the long suite"]
fn long_three_control_planes_begin_to_encrypt_in_an_upgrade_that_is_cut_off() {
    let lab = Lab::new();
    lab.change("workers: 2", "workers: 0").change("egress: false", "egress: false, subnet: 10.82.0.0/24");
    lab.change("count: 1", "count: 3").change("  version: 1.34.3", "  version: 1.33.4\n  endpoint: 10.82.0.250");
    turn_off(&lab);
    crate::lab::fetch(&lab, "lab");
    settles(&lab, &["control-1", "control-2", "control-3"]);
    turn_on(&lab);
    lab.shell(&format!("mv {OLD_SNAPSHOT} {}", OLD_SNAPSHOT.replace("1.34.3", "1.33.4")));
    lab.change("1.33.4", "1.34.3");

    Background::until(&lab, "upgrade/lab-control-2: kubeadm upgrade").end("KILL");
    lab.kubectl(&["create", "secret", "generic", "meanwhile", "--from-literal=word=readable-by-all"]);
    assert!(lies_in(&lab, THREE[0], "/var/lib/etcd", "readable-by-all"), "two cannot read with the key yet");
    Background::until(&lab, "cluster/encryption: rewriting the Secrets").end("KILL");
    settles(&lab, &["control-1", "control-2", "control-3"]);
    lab.shell(&format!("mv {} {OLD_SNAPSHOT}", OLD_SNAPSHOT.replace("1.34.3", "1.33.4")));
    is_on_for_all_three(&lab);

    lab.change("kubernetes:\n", &format!("kubernetes:\n{OFF}"));
    lab.hullwright(&["apply", "--yes"]).exits(1).says("add its provider to your own configuration");
    lab.destroy("lab");
}
