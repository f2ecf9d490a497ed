//! Runs that are cut off or collide, and machines that are not what they should be.

use crate::background::Background;
use crate::lab::{Lab, eventually, local_dir};
use crate::{control_planes, encryption};

pub const SMALL_DISK: &str = "mkdir lab/.hullwright; mount -t tmpfs -o size=64m tmpfs lab/.hullwright";
pub const FILL_THE_DISK: &str = "cat /dev/zero >lab/.hullwright/ballast || true";
pub const FREE_THE_DISK: &str = "rm lab/.hullwright/ballast";

#[test]
fn destroy_clears_a_half_finished_apply() {
    let lab = Lab::new();
    let empty_host = lab.footprint();
    for moment in
        ["provider/local: create", "machine/lab-workers-2: create", "waiting for SSH", "cluster/api: kubeadm init"]
    {
        Background::until(&lab, moment).end("KILL");
        lab.destroy("lab");
        eventually(&format!("the host to be empty after a kill at {moment:?}"), || lab.footprint() == empty_host);
    }
}

/// Each stage leaves the cluster as the next one expects it.
#[test]
#[ignore = "in the long suite"]
fn long_a_cluster_forms_and_grows_through_kills_a_cut_cable_and_a_full_disk() {
    let lab = Lab::new();
    lab.change("workers: 2", "workers: 1").change("egress: false", "egress: false, subnet: 10.79.0.0/24");
    lab.shell(SMALL_DISK);
    encryption::turn_off(&lab);
    let empty_host = lab.footprint();
    apply_carries_on_after_being_cut_off(&lab);
    lab.kubectl(&["create", "configmap", "kept", "--from-literal=word=survives"]);
    lab.on("lab-workers-1", "echo survives >/srv/kept");
    control_planes::from_one_to_three_and_the_loss_of_one(&lab);
    assert_eq!(lab.kubectl(&["get", "configmap", "kept", "-o", "jsonpath={.data.word}"]), "survives");
    assert_eq!(lab.on("lab-workers-1", "cat /srv/kept"), "survives");

    let id = lab.cluster_id("lab");
    Background::start(&lab, &["destroy", "--yes"]).hears("machine/lab-workers-1: delete").end("KILL");
    lab.hullwright(&["destroy", "--yes"]).exits(0);
    lab.has_nothing_left("lab", &id);
    eventually("the host to be empty", || lab.footprint() == empty_host);
}

fn apply_carries_on_after_being_cut_off(lab: &Lab) {
    let first = Background::until(lab, "waiting for SSH");
    lab.hullwright(&["apply", "--yes"]).exits(2).says("another hullwright");
    lab.hullwright(&["destroy", "--yes"]).exits(2).says("another hullwright");
    assert_eq!(first.end("INT"), Some(1));
    assert!(lab.read("out").contains("run the command again"), "{}", lab.read("out"));

    let second = Background::until(lab, "cluster/api: kubeadm init");
    let kubeadm = "until pid=$(pgrep -x kubeadm) && [ -e /etc/kubernetes/manifests/etcd.yaml ]; do sleep 0.05; done; kill -KILL $pid";
    lab.on("lab-control-1", kubeadm);
    second.end("0");
    lab.hullwright(&["plan"]).exits(0).says("after a reset");

    // The new cluster's kubeconfig finds no room.
    let third = Background::until(lab, "cluster/api: kubeadm init");
    lab.shell(FILL_THE_DISK);
    assert_eq!(third.end("0"), Some(1));
    assert!(lab.read("out").contains("No space left"), "it hides the cause: {}", lab.read("out"));
    lab.shell(FREE_THE_DISK);

    Background::until(lab, "node/lab-workers-1: kubeadm join").end("KILL");
    lab.hullwright(&["apply", "--yes"]).exits(0);
    lab.hullwright(&["plan", "--exit-code"]).exits(0);
    settles(lab, &["control-1", "workers-1"]);
}

/// One more `apply` must leave exactly these machines, as Ready nodes.
pub fn settles(lab: &Lab, machines: &[&str]) {
    lab.converge();
    assert_eq!(lab.nodes(), machines.iter().map(|name| format!("{name}=True")).collect::<Vec<_>>().join(" "));
    let id = lab.cluster_id("lab");
    let disks = lab.shell(&format!("ls '{}'/clusters/{id}/machines | xargs", local_dir().display()));
    assert_eq!(disks.replace("lab-", ""), machines.join(" "));
    assert_eq!(lab.shell("ls /run/hullwright"), id, "there is one cluster");
}

#[test]
fn a_machine_that_is_not_as_it_should_be_is_named() {
    let lab = Lab::new();
    lab.write("lab/worker.yaml", "#cloud-config\nruncmd: [[sh, -c, exit 7]]\n");
    lab.change("workers: 2", "workers: 1").change("role: worker", "role: worker\n    userdata: worker.yaml");
    let boot = ["apply", "--yes", "--only", "machine/lab-control-1", "--only", "machine/lab-workers-1"];
    for _ in 0..2 {
        lab.hullwright(&boot).exits(1).says("cloud-init failed").says("cloud-init-output.log");
    }

    let records = local_dir().join("clusters").join(lab.cluster_id("lab")).join("machines");
    let record = |key: &str| {
        let file = records.join("lab-control-1/machine.json");
        let mut record: serde_json::Value = fs_err::read_to_string(&file).unwrap().parse().unwrap();
        let had = std::mem::replace(&mut record["host_key"], key.into());
        fs_err::write(file, record.to_string()).unwrap();
        had.as_str().unwrap().to_owned()
    };
    let other = lab.shell("ssh-keygen -q -t ed25519 -N '' -f other; cat other.pub");
    let (pins, true_key) = (lab.read("lab/.hullwright/default/known-hosts"), record(&other));
    lab.hullwright(&["plan"]).exits(0).says("another host key than the pinned one");
    assert_eq!(lab.read("lab/.hullwright/default/known-hosts"), pins);
    record(&true_key);

    let rekey = "ssh-keygen -q -t ed25519 -N '' -f ssh_host_ed25519_key; cat *.pub; systemctl restart ssh";
    // sshd would shut this host out for a while, after all the logins below that it gives up.
    let patient = "echo PerSourcePenalties no >sshd_config.d/patient.conf";
    let new_key = lab.on("lab-control-1", &format!("cd /etc/ssh; rm ssh_host_*; {patient}; {rekey}"));
    lab.hullwright(&["ssh", "lab-control-1", "--", "true"]).exits(255).says("Host key verification failed");
    assert_eq!(lab.hullwright(&["status", "--format", "json"]).json()["machines"][0]["state"], "unreachable");
    assert_eq!(lab.changes(&["plan"])["machine/lab-control-1"], "update", "unreachable is not absent");
    lab.hullwright(&boot).exits(1).says("Host key verification failed");

    // So it looks when a colleague has replaced it.
    record(&new_key);
    lab.hullwright(&["ssh", "lab-control-1", "--", "true"]).exits(255);
    lab.hullwright(&boot).exits(2).says("hullwright -C lab ssh lab-control-1 --host-key");
    lab.hullwright(&["ssh", "lab-control-1", "--host-key", "yes", "--", "true"]).exits(2).says("not a public SSH key");
    lab.hullwright(&["ssh", "lab-control-1", "--host-key", &format!("lab-control-1 {new_key}"), "--", "true"]).exits(0);
    assert_eq!(lab.hullwright(&["status", "--format", "json"]).json()["machines"][0]["state"], "running");

    let id = lab.cluster_id("lab");
    lab.shell("mv lab lost; mkdir lab");
    lab.hullwright(&["doctor"]).exits(0).says(&format!("the cluster {id} of `lab`"));
    lab.init("rescue");
    lab.write("rescue/.hullwright/default/cluster-id", &id);
    lab.destroy("rescue");
}
