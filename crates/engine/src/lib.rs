//! Graph, plan, scheduler, events, findings, journal and log. Knows nothing of Kubernetes.

mod digest;
mod events;
mod finding;
pub mod graph;
pub mod log;
mod log_file;
mod plan;
mod refusal;
mod scheduler;
pub mod secrets;
mod state;
mod wait;

pub use digest::{digest, random_hex, sha256};
pub use events::{Event, Events, Progress};
pub use finding::{Finding, Location, Severity, closest};
pub use log_file::LogFile;
pub use plan::{Action, Approval, Plan, Step};
pub use refusal::Refusal;
pub use scheduler::{Executor, Outcome, RolledBack, Scheduler, StepResult};
pub use state::{Journal, Lock, StateDir, wait_for_lock, write_atomically};
pub use wait::{GaveUp, Probe, wait_until};
