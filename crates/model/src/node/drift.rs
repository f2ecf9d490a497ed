//! What the planner must know of a distribution of Kubernetes.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use jiff::Timestamp;
use project::{Port, Role};

use crate::{ClusterSettings, Facts, NodeSettings};

/// A node's pods, and the address that they are behind.
pub type Route = (Ipv4Net, Ipv4Addr);

/// What setting up a machine's runtime would do.
#[derive(Debug, Clone, Default)]
pub struct RuntimeDrift {
    /// In words; nothing if it is as it should be.
    pub work: Vec<String>,
    /// Whether it restarts something that a node needs, and so could take the node down.
    pub is_risky: bool,
}

/// What one machine's firewall rules are made from.
#[derive(Debug, Clone, Copy)]
pub struct Firewall<'a> {
    /// The cluster's address ranges and endpoint.
    pub cluster: &'a ClusterSettings,
    /// The machine's role.
    pub role: Role,
    /// None if all are open.
    pub ports: Option<&'a [Port]>,
    /// The addresses of all machines.
    pub peers: &'a [Ipv4Addr],
}

/// Compares a machine's facts with what its distribution would put there. It contacts nothing.
pub trait Drift {
    /// How containerd, the kubelet and their files differ.
    fn runtime(&self, node: &NodeSettings, facts: &Facts) -> RuntimeDrift;

    /// What a control plane is due to be reconfigured for at the time `now`, in words.
    fn control_plane(&self, node: &NodeSettings, facts: &Facts, now: Timestamp) -> Vec<String>;

    /// Whether a control plane runs with the settings of `node`.
    fn has_settings(&self, node: &NodeSettings, facts: &Facts) -> bool;

    /// Whether a control plane may be down for expired certificates, half a change of settings, or a bad manifest.
    fn needs_recovery(&self, facts: &Facts, now: Timestamp) -> bool;

    /// The `EncryptionConfiguration` that a control plane runs with, if ours would not read what that has written.
    fn other_encryption<'a>(&self, facts: &'a Facts) -> Option<&'a str>;

    /// Whether the node at `address` has exactly the routes to the others among `all`.
    fn has_routes(&self, facts: &Facts, address: Ipv4Addr, all: &[Route]) -> bool;

    /// Whether the machine admits exactly these of the users' SSH keys.
    fn has_keys(&self, facts: &Facts, authorized_keys: &[String]) -> bool;

    /// Whether the machine has any firewall rules of ours.
    fn has_firewall(&self, facts: &Facts) -> bool;

    /// Whether it has the rules that it should, or none if it should not.
    fn has_rules(&self, firewall: Firewall<'_>, facts: &Facts) -> bool;

    /// CoreDNS's configuration for a cluster whose control plane has these facts.
    fn corefile(&self, facts: &Facts) -> String;
}
