//! One environment of a project: its state folder, its provider, and the ways to its machines and its cluster.

mod access;
mod api_server;
mod backup;
mod backup_keys;
mod connection;
mod downloads;
mod external;
mod host_keys;
mod identity;
mod observation;
mod own_distribution;
mod plan_key;
mod playbooks;
mod secret_file;
mod team;
mod units;
mod version;

pub use backup_keys::Readers;
pub(crate) use downloads::preload;
pub use identity::Environment;
pub(crate) use identity::cluster_id;
pub(crate) use observation::despite_restarts;
pub(crate) use plan_key::PlanKey;
pub(crate) use units::left_out;
