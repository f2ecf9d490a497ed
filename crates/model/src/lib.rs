//! The data that observation, planning and execution pass between them. Nothing here does I/O.

mod etcd;
mod ids;
mod machine;
mod node;
mod operation;
mod plan;
mod playbook;
mod stack;
mod step;
mod topology;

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
