//! The seeded fault suite: a cluster's life, with hullwright killed, nodes cut off and the disk full on the way.
//!
//! `HULLWRIGHT_TEST_SEED` picks the delays. `faults` has the sample that every run takes.

use std::time::Duration;

use crate::background::Background;
use crate::faults::{FILL_THE_DISK, FREE_THE_DISK, SMALL_DISK, settles};
use crate::lab::{Lab, eventually, fetch};

const APPLY: [&str; 3] = ["apply", "--yes", "--allow-destroy"];

#[derive(Debug, Clone, Copy)]
enum Fault {
    /// SIGKILL, soon after hullwright has said this.
    Kill(&'static str),
    /// That machine's network is away from when hullwright says this, until it has noticed.
    Cut(&'static str, &'static str),
    /// The state folder's disk fills when hullwright says this.
    Fill(&'static str),
}
use Fault::{Cut, Fill, Kill};

const CREATE: &[Fault] = &[
    Kill("provider/local: create"),
    Kill("machine/lab-control-1: create"),
    Kill("runtime/lab-control-1: create"),
    Fill("machine/lab-workers-1: create"),
    Kill("cluster/api: kubeadm init"),
    Cut("node/lab-workers-1: kubeadm join", "lab-workers-1"),
    Kill("addon/coredns: "),
    Kill("workload/web: "),
];
const GROW: &[Fault] = &[
    Kill("machine/lab-workers-2: create"),
    Kill("runtime/lab-control-1: update"),
    Kill("control-plane/lab-control-1: restarting"),
    Kill("node/lab-control-2: kubeadm join"),
    Cut("node/lab-control-3: kubeadm join", "lab-control-3"),
    Kill("node/lab-workers-2: kubeadm join"),
];
const SHRINK: &[Fault] = &[
    Kill("node/lab-control-2: moving its pods off"),
    Kill("node/lab-control-2: leaving etcd"),
    Kill("machine/lab-control-3: delete"),
    Kill("node/lab-workers-2: moving its pods off"),
];
const UPGRADE: &[Fault] = &[
    Fill("cluster/snapshot: run"),
    Kill("cluster/snapshot: run"),
    Kill("runtime/lab-control-1: sending Kubernetes"),
    Kill("upgrade/lab-control-1: kubeadm upgrade"),
    Cut("runtime/lab-workers-1: sending Kubernetes", "lab-workers-1"),
    Kill("upgrade/lab-workers-1: restarting the kubelet"),
];
const DESTROY: &[Fault] = &[Kill("machine/lab-workers-1: delete"), Kill("provider/local: delete")];

const STAGES: [&[Fault]; 5] = [CREATE, GROW, SHRINK, UPGRADE, DESTROY];

struct Dice(u64);

impl Dice {
    fn seeded() -> Self {
        Self(std::env::var("HULLWRIGHT_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()))
    }

    fn draw(&mut self, below: usize) -> usize {
        self.0 = u64::from_str_radix(&engine::sha256(self.0.to_string())[..16], 16).unwrap();
        (self.0 % below as u64) as usize
    }
}

struct Life<'a> {
    lab: Lab,
    dice: &'a mut Dice,
}

impl Life<'_> {
    /// Runs `command` until one of the faults is `due`, strikes that off, and runs it again from where it was hit.
    fn suffer(&mut self, command: &[&str], due: &mut Vec<Fault>) {
        while !due.is_empty() {
            let (delay, lab) = (Duration::from_millis(self.dice.draw(8).pow(3) as u64), &self.lab);
            let moments: Vec<_> = due.iter().map(|(Kill(moment) | Cut(moment, _) | Fill(moment))| *moment).collect();
            let mut run = Background::start(lab, command);
            let Some(position) = run.first_of(&moments) else {
                return assert_eq!(run.end("0"), Some(0), "the run before {due:?} failed: {}", lab.read("out"));
            };
            match due.remove(position) {
                Kill(_) => {
                    std::thread::sleep(delay);
                    run.end("KILL");
                }
                Cut(_, machine) => {
                    std::thread::sleep(delay);
                    lab.cable(machine, "down");
                    run.first_of(&["trying again", &format!("node/{machine}: waiting until the node is Ready")]);
                    lab.cable(machine, "up");
                    run.end("KILL");
                }
                Fill(_) => {
                    lab.shell(FILL_THE_DISK);
                    run.end("0");
                    let said = lab.read("out");
                    assert!(!said.contains("Stopped:") || said.contains("No space left"), "it hides the cause: {said}");
                    lab.shell(FREE_THE_DISK);
                }
            }
        }
    }

    fn has_its_data(&self) {
        assert_eq!(self.lab.kubectl(&["get", "configmap", "kept", "-o", "jsonpath={.data.word}"]), "survives");
        assert_eq!(self.lab.on("lab-workers-1", "cat /srv/kept"), "survives");
    }
}

/// A step that one fault let through is not run again, so its own fault may have to wait for another life.
fn live_through(mut due: [Vec<Fault>; 5], mut dice: Dice) {
    while let left @ 1.. = due.concat().len() {
        live(&mut due, &mut dice);
        assert!(due.concat().len() < left, "{due:?} never came to pass");
    }
}

fn live([create, grow, shrink, upgrade, destroy]: &mut [Vec<Fault>; 5], dice: &mut Dice) {
    let mut life = Life { lab: Lab::new(), dice };
    life.lab.change("workers: 2", "workers: 1").change("1.34.3", "1.33.4");
    life.lab.change("egress: false", "egress: false, subnet: 10.80.0.0/24");
    fetch(&life.lab, "lab");
    life.lab.shell(SMALL_DISK);
    let empty_host = life.lab.footprint();

    life.suffer(&APPLY, create);
    settles(&life.lab, &["control-1", "workers-1"]);
    life.lab.kubectl(&["create", "configmap", "kept", "--from-literal=word=survives"]);
    life.lab.on("lab-workers-1", "echo survives >/srv/kept");

    life.lab
        .change("workers: 1", "workers: 2")
        .change("count: 1", "count: 3")
        .change("1.33.4", "1.33.4\n  endpoint: 10.80.0.250");
    life.suffer(&APPLY, grow);
    settles(&life.lab, &["control-1", "control-2", "control-3", "workers-1", "workers-2"]);

    life.lab.change("workers: 2", "workers: 1").change("count: 3", "count: 1");
    life.suffer(&APPLY, shrink);
    settles(&life.lab, &["control-1", "workers-1"]);
    life.has_its_data();

    life.lab.change("1.33.4", "1.34.3");
    life.suffer(&APPLY, upgrade);
    settles(&life.lab, &["control-1", "workers-1"]);
    life.has_its_data();
    assert_eq!(life.lab.kubectl(&["get", "nodes", "-o", "jsonpath={..kubeletVersion}"]), "v1.34.3 v1.34.3");

    life.suffer(&["destroy", "--yes"], destroy);
    life.lab.hullwright(&["destroy", "--yes"]).exits(0);
    eventually("the host to be empty", || life.lab.footprint() == empty_host);
}

#[test]
#[ignore = "in the long suite"]
fn long_every_fault() {
    live_through(STAGES.map(<[Fault]>::to_vec), Dice::seeded());
}
