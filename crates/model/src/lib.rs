//! The data that observation, planning and execution pass between them. Nothing here does I/O.

pub mod deletions;
mod etcd;
pub mod handover;
mod ids;
pub mod inventory;
pub mod json;
mod machine;
mod maintenance;
mod node;
mod observation;
mod observed_units;
mod operation;
mod plan;
mod playbook;
mod readiness;
mod stack;
mod step;
mod topology;
mod unit;
mod words;

pub use etcd::*;
pub use ids::*;
pub use machine::*;
pub use maintenance::*;
pub use node::*;
pub use observation::*;
pub use observed_units::*;
pub use operation::*;
pub use plan::*;
pub use playbook::*;
pub use readiness::*;
pub use stack::*;
pub use step::*;
pub use topology::*;
pub use unit::*;
pub use words::*;
