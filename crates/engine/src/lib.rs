//! Findings, events, ordering, digests and the masking of secrets. It knows nothing of Kubernetes, and does no I/O.

mod action;
mod digest;
mod events;
mod finding;
pub mod graph;
pub mod hints;
mod refusal;
pub mod secrets;

pub use action::{Action, Outcome, RolledBack};
pub use digest::{digest, sha256};
pub use events::{Event, Events, Progress};
pub use finding::{Finding, Location, Severity, closest, is_slip};
pub use refusal::Refusal;
