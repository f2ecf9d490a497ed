//! What a machine says about itself.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::Ipv4Net;
use jiff::Timestamp;
use project::Runtime;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::ClusterSettings;

/// How far cloud-init has come.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum FirstBoot {
    /// It finished well, or the machine has none.
    #[default]
    Done,
    /// It is at work.
    Running,
    /// It finished with these errors.
    Failed(String),
}

/// Whether the machine has been made a node.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Membership {
    /// It has not begun.
    #[default]
    Outside,
    /// It began and did not finish, so what it left may be cleared.
    Forming,
    /// It finished.
    Member,
}

/// What a node keeps about itself in `node.json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeRecord {
    /// The version of this format.
    pub format: u32,
    /// The cluster that it was set up for.
    pub cluster: ClusterSettings,
    /// Its part of the pod range.
    pub pod_range: Ipv4Net,
}

impl NodeRecord {
    /// The format that is read and written.
    pub const FORMAT: u32 = 1;
}

/// A machine's state.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Facts {
    /// How far cloud-init has come.
    pub first_boot: FirstBoot,
    /// Whether it is a node.
    pub membership: Membership,
    /// Whether the user's own distribution has made it one.
    pub has_own_distribution: bool,
    /// When it booted, in seconds since 1970.
    pub booted: i64,
    /// When its kubelet last started, in seconds since 1970.
    pub kubelet_started: i64,
    /// The version that kubeadm last finished forming or upgrading it with.
    pub version: Option<Version>,
    /// When the first of a control plane's certificates expires.
    pub certificates_expire: Option<Timestamp>,
    /// Its name servers that pods can reach.
    pub resolvers: Vec<String>,
    /// All further facts, such as `architecture`, with every value that each was given.
    pub others: BTreeMap<String, Vec<String>>,
    /// Whether it is a container.
    pub is_container: bool,
    /// Its processors.
    pub cores: u32,
    /// Its memory in bytes.
    pub memory: u64,
    /// The id of the artifacts that it has.
    pub artifacts: Option<String>,
    /// What it was set up for.
    pub record: Option<NodeRecord>,
    /// The packages that it lacks.
    pub lacks: BTreeSet<String>,
    /// The systemd units that run.
    pub active: BTreeSet<String>,
    /// Units whose files changed since they started.
    pub stale: BTreeSet<String>,
    /// The SHA-256 of each file of ours that exists.
    pub files: BTreeMap<String, String>,
}

impl Facts {
    /// The first value of one of the further facts.
    pub fn other(&self, name: &str) -> Option<&str> {
        Some(self.all(name).first()?)
    }

    /// All values of one of the further facts.
    pub fn all(&self, name: &str) -> &[String] {
        self.others.get(name).map_or(&[], Vec::as_slice)
    }

    /// What decides which versions of Kubernetes it can run.
    pub fn runtime(&self) -> Runtime {
        let has_cgroup_v1 = self.other("cgroup-v1").is_some() && !self.is_container;
        Runtime::of(self.other("system").unwrap_or_default(), self.other("containerd"), has_cgroup_v1)
    }

    /// Its version as a node. A control plane that was cut off in mid-upgrade has two.
    pub fn versions(&self) -> impl Iterator<Item = Version> + use<> {
        self.version.clone().into_iter().chain(self.other("api-version").and_then(|version| version.parse().ok()))
    }

    /// The settings of the cluster that it was set up for.
    pub fn cluster(&self) -> Option<&ClusterSettings> {
        self.record.as_ref().map(|record| &record.cluster)
    }

    /// The part of the pod range that it holds.
    pub fn pod_range(&self) -> Option<Ipv4Net> {
        self.record.as_ref().map(|record| record.pod_range)
    }

    /// Whether somebody else set up its containerd and kubelet, which stay as they are.
    pub fn is_adopted(&self) -> bool {
        self.other("adopted").is_some()
    }

    /// Whether its kubelet runs.
    pub fn kubelet_runs(&self) -> bool {
        self.active.contains("kubelet.service")
    }

    /// Whether a reboot was begun on it, and has not happened yet.
    pub fn owes_reboot(&self) -> bool {
        self.other("owes-reboot").is_some()
    }

    /// Whether its kubelet's client certificate has expired, after which the kubelet cannot renew it.
    pub fn has_expired_kubelet(&self) -> bool {
        self.other("kubelet-expired").is_some()
    }

    /// The programs that have exited for good, the one that others rest on first.
    pub fn exited(&self) -> impl Iterator<Item = Exited> {
        let lines = self.all("exited").iter().filter_map(|line| line.split_once(' '));
        lines.map(|(name, words)| Exited { name: name.to_owned(), words: words.to_owned() })
    }

    /// The static pods that have a manifest and no process.
    pub fn idle_static_pods(&self) -> &[String] {
        self.all("idle")
    }

    /// Whether it is a control plane that knows that no Secret lies in etcd in the clear.
    pub fn is_encrypted(&self) -> bool {
        self.other("encrypted").is_some()
    }
}

/// A program has exited for a reason that waiting does not mend.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{name} has exited: {words}")]
pub struct Exited {
    name: String,
    words: String,
}

impl Exited {
    /// Whether a new manifest may mend it. None does for etcd's data.
    pub fn may_be_for_its_manifest(&self) -> bool {
        self.name.starts_with("kube-") || (self.name == "etcd" && self.words.contains("flag"))
    }

    /// Whether the machine's API server cannot come up without it.
    pub fn keeps_api_down(&self) -> bool {
        matches!(&*self.name, "kubelet" | "etcd" | "kube-apiserver")
    }
}
