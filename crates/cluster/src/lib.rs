//! Kubernetes nodes over SSH: facts, the container runtime, kubeadm, the pod network, upgrades and backups.

mod api;
mod artifacts;
pub mod backup;
pub mod bridge;
mod containerd;
pub mod control_plane;
pub mod dns;
mod drain;
pub mod endpoint;
pub mod etcd;
mod facts;
mod files;
pub mod firewall;
mod join_token;
mod kubeadm;
mod lease;
mod marks;
pub mod membership;
mod nodes;
pub mod playbook;
pub mod runtime;
mod service_probe;
mod settings;
pub mod upgrade;

pub use api::Api;
pub use artifacts::*;
pub use drain::drain;
pub use facts::{Facts, FirstBoot, Membership};
pub use kubeadm::{API_PORT, settings_digest};
pub use lease::Lease;
pub use marks::{Declared, Marks};
pub use nodes::NodeState;
pub use service_probe::await_routing;
pub use settings::{ClusterSettings, NodeSettings, assign_pod_ranges};
