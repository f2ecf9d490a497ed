//! The data that observation, planning and execution pass between them. Nothing here does I/O.

mod etcd;
mod ids;
pub mod json;
mod machine;
mod node;
mod operation;
mod plan;
mod playbook;
mod stack;
mod step;
mod topology;
mod unit;

pub use etcd::*;
pub use ids::*;
pub use machine::*;
pub use node::*;
pub use operation::*;
pub use plan::*;
pub use playbook::*;
pub use stack::*;
pub use step::*;
pub use topology::*;
pub use unit::*;
