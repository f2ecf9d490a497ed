//! Carrying out operations. Nothing here plans, and all that it touches is behind the traits of [`World`].

mod boot;
mod broadcast;
mod connection;
mod drain;
mod etcd;
mod executor;
mod operations;
mod peers;
mod world;

pub(crate) use executor::{Executor, on_each};
pub use world::{ApiServer, Machines, Workstation, World};
