//! Observes an environment, has it planned, and runs the plan.

mod change;
mod checks;
mod diagnosis;
pub mod doctor;
mod environment;
pub mod execute;
mod round;
pub mod scaffold;
mod scheduler;
mod stacks;
mod status;
mod user_kubeconfig;

pub use change::{Change, Run, SavedPlan};
pub use checks::{check_code, validate};
pub use environment::{Environment, Readers};
pub use nodes::diagnosis::Problem;
pub use nodes::diagnosis::logs::{COMPONENTS, Component};
pub use round::Round;
pub use scheduler::StepResult;
pub use stacks::with_current_outputs;
pub use status::{MachineStatus, NodeStatus, Status};
pub use user_kubeconfig::Merged;
