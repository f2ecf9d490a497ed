//! The virtual IP of the control planes, which keepalived holds.

use std::net::Ipv4Addr;

use model::{Facts, NodeSettings};
use project::Role;

use crate::files::{self, ENDPOINT, File};

/// The one that the node may hold.
pub fn of(node: &NodeSettings) -> Option<Ipv4Addr> {
    node.cluster.endpoint.filter(|_| node.machine.role == Role::ControlPlane)
}

pub fn lacks_programs(node: &NodeSettings, facts: &Facts) -> bool {
    of(node).is_some() && facts.other("keepalived").is_none()
}

pub fn files(node: &NodeSettings) -> Vec<File> {
    let Some(endpoint) = of(node) else { return Vec::new() };
    let unit = include_str!("installed/endpoint.service")
        .replace("@ENDPOINT@", &endpoint.to_string())
        .replace("@ADDRESS@", &node.address.to_string());
    vec![
        File::new(files::ENDPOINT_UNIT, unit, Some(ENDPOINT)),
        File::new(files::ENDPOINT_SCRIPT, include_str!("installed/endpoint.sh"), Some(ENDPOINT)),
    ]
}
