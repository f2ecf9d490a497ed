//! What the API server knows of nodes and of cluster DNS.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use crate::{Declared, Facts, NodeMetadata};

/// A node, as far as planning needs it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NodeState {
    /// Whether it is Ready.
    pub ready: bool,
    /// When its kubelet last said so, in seconds since 1970. A report from before that started is worth nothing.
    pub reported: i64,
    /// Its addresses.
    pub addresses: Vec<Ipv4Addr>,
    /// Its kubelet's version.
    pub version: String,
    /// Its part of the pod range, once it has been told.
    pub pod_range: Option<Ipv4Net>,
    /// All its labels and taints.
    pub metadata: NodeMetadata,
    /// Those that we set. None for a node that is not ours.
    pub declared: Option<Declared>,
    /// Whether we cordoned it. A user's own cordon is not ours to lift.
    pub drained: bool,
}

impl NodeState {
    /// Whether it is Ready by a report of the kubelet that runs now.
    pub fn is_ready_with(&self, facts: &Facts) -> bool {
        self.ready && self.reported >= facts.booted.max(facts.kubelet_started)
    }

    /// Whether ordinary pods can go there.
    pub fn takes_pods(&self) -> bool {
        self.ready && self.metadata.taints.iter().all(|taint| taint.effect == "PreferNoSchedule")
    }
}

/// What the cluster has of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dns {
    /// Its configuration.
    pub corefile: String,
    /// The version of Kubernetes that it was installed for.
    pub version: String,
    /// Whether its Service, its account and the binding of that are there.
    pub is_whole: bool,
    /// Whether any of its pods answers.
    pub available: bool,
}
