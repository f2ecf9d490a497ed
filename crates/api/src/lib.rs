//! The one Kubernetes client, with the one policy for an API server that is unavailable.

mod cluster;
mod commands;
mod connection;
mod discovery;
mod logging;
mod outage;
mod parallel;
mod reply;
mod resources;
mod server;

pub use cluster::{Cluster, Tenant};
pub use connection::{Answer, Connection, plainly};
pub use discovery::{Address, encode};
pub use outage::{OUTAGE_LIMIT, retry, tells_of_outage};
pub use parallel::{PARALLEL_PROGRAMS, PARALLEL_REQUESTS, for_each_unit, in_parallel};
pub use reply::Reply;
pub use server::Server;
