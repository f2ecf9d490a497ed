//! What the model's nodes should have. Each setting is one fact, where kubeadm's are files.

use std::net::Ipv4Addr;

use jiff::Timestamp;
use model::{Drift, Facts, Firewall, NodeRecord, NodeSettings, Route, RuntimeDrift};

use crate::state::KUBELET;
use crate::world::Model;

pub const UNKNOWN: &str = "unknown";

pub fn record(node: &NodeSettings) -> NodeRecord {
    NodeRecord { format: NodeRecord::FORMAT, cluster: node.cluster.clone(), pod_range: node.pod_range }
}

pub fn kubelet(node: &NodeSettings) -> String {
    format!("{:?}", (&node.overrides.kubelet, node.cluster.endpoint))
}

pub fn control_plane(node: &NodeSettings) -> String {
    format!("{:?}", (&node.overrides.extra_sans, node.cluster.endpoint))
}

pub fn routes(address: Ipv4Addr, all: &[Route]) -> String {
    format!("{:?}", Vec::from_iter(all.iter().filter(|(_, other)| *other != address)))
}

pub fn rules(firewall: Firewall<'_>) -> Option<String> {
    Some(format!("{:?}", (firewall.ports?, firewall.peers, firewall.cluster.endpoint)))
}

impl Drift for Model {
    fn runtime(&self, node: &NodeSettings, facts: &Facts) -> RuntimeDrift {
        let is_risky = facts.other("kubelet") != Some(&kubelet(node)) || facts.stale.contains(KUBELET);
        let lacks_files =
            facts.record != Some(record(node)) || facts.artifacts != Some(node.cluster.version.to_string());
        RuntimeDrift { work: Vec::from_iter((is_risky || lacks_files).then(|| "write its files".to_owned())), is_risky }
    }

    fn control_plane(&self, node: &NodeSettings, facts: &Facts, _: Timestamp) -> Vec<String> {
        Vec::from_iter((!self.has_settings(node, facts)).then(|| "its settings change".to_owned()))
    }

    fn has_settings(&self, node: &NodeSettings, facts: &Facts) -> bool {
        facts.other("control-plane") == Some(&control_plane(node))
    }

    fn needs_recovery(&self, facts: &Facts, _: Timestamp) -> bool {
        facts.other("control-plane") == Some(UNKNOWN)
    }

    fn other_encryption<'a>(&self, _: &'a Facts) -> Option<&'a str> {
        None
    }

    fn has_routes(&self, facts: &Facts, address: Ipv4Addr, all: &[Route]) -> bool {
        facts.other("routes") == Some(&routes(address, all))
    }

    fn has_keys(&self, facts: &Facts, authorized_keys: &[String]) -> bool {
        facts.other("authorized") == Some(&authorized_keys.concat())
    }

    fn has_firewall(&self, facts: &Facts) -> bool {
        facts.other("rules").is_some()
    }

    fn has_rules(&self, firewall: Firewall<'_>, facts: &Facts) -> bool {
        facts.other("rules") == rules(firewall).as_deref()
    }

    fn corefile(&self, _: &Facts) -> String {
        String::new()
    }
}
