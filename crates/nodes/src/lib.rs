//! Kubernetes nodes over SSH: facts, the container runtime, kubeadm, the pod network, upgrades and backups.

mod addons;
pub mod api;
mod artifacts;
pub mod backup;
mod components;
mod containerd;
mod control_plane;
mod distribution;
mod drain;
mod encryption;
mod etcd;
pub mod facts;
mod files;
mod firewall;
mod kubeadm;
mod membership;
pub mod playbook;
mod provision;
mod routes;
mod runtime;
mod upgrade;
mod virtual_ip;

pub use artifacts::{Artifacts, BUSYBOX_IMAGE};
pub use distribution::{Distribution, Moment};
pub use kubeadm::API_PORT;
pub use membership::admin_kubeconfig;
pub use provision::Kubeadm;
