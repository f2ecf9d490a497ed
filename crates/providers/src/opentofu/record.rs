//! What we keep in each OpenTofu state, beside the resources. `hcl/record.tf` reads it too.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use model::Tags;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::inputs::Inputs;
use crate::Owner;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub owner: Owner,
    /// Where the resources are. Anywhere else, tofu would take them for deleted and make others.
    pub place: String,
    #[serde(flatten)]
    pub part: Part,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "part", rename_all = "lowercase")]
pub(super) enum Part {
    #[serde(rename = "survey")]
    Listing,
    Network(Network),
    Machine(Box<Machine>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Network {
    pub name: String,
    pub region: String,
    pub subnet: Ipv4Net,
    pub pods: Ipv4Net,
    /// The module's outputs, once it is whole.
    pub made: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Machine {
    pub name: String,
    /// Its cloud-init file, from the root module.
    pub seed: String,
    pub user: String,
    pub login_key: String,
    pub host_key: String,
    pub network: Value,
    /// What was last asked of the module.
    pub inputs: Inputs,
    /// None for a machine that was never seen whole, which has therefore joined no cluster.
    pub made: Option<Made>,
}

/// A machine as it was last verified.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Made {
    pub tags: Tags,
    pub inputs: Inputs,
    /// The address or name that the module gave.
    pub reached_as: String,
    pub address: Ipv4Addr,
    pub internal: Option<Ipv4Addr>,
}

/// What a cloud itself says.
#[derive(Debug, Deserialize)]
pub(super) struct Listing {
    pub place: String,
    /// Those that carry the project's and environment's names.
    pub machines: Vec<Listed>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Listed {
    pub name: String,
    pub cluster: String,
    pub running: bool,
}

impl Record {
    pub fn machine(&self) -> Option<&Machine> {
        if let Part::Machine(machine) = &self.part { Some(machine) } else { None }
    }

    pub fn network(&self) -> Option<&Network> {
        if let Part::Network(network) = &self.part { Some(network) } else { None }
    }
}
