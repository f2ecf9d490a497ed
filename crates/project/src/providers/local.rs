//! The `local` provider's settings.

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::Deserialize;

/// Containers on this Linux host.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LocalProvider {
    /// Whether the machines reach the outside, through NAT.
    pub egress: bool,
    /// The machines' addresses. By default, a /24 of 10.77.0.0/16 that this host does not use.
    #[serde(deserialize_with = "crate::kubernetes::range")]
    #[schemars(with = "Option<String>")]
    pub subnet: Option<Ipv4Net>,
    /// A Linux bridge of this host that the machines' network is joined to, so that `ssh` hosts on it can be nodes too.
    pub bridge: Option<String>,
}

impl Default for LocalProvider {
    fn default() -> Self {
        Self { egress: true, subnet: None, bridge: None }
    }
}
