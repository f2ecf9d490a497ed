//! Units on a running cluster: observing them, and carrying out their operations.

pub mod appliers;
mod apply;
mod drift;
mod execute;
mod handover;
mod health;
pub mod ignored;
mod inventory;
mod losses;
mod observe;
mod owners;
mod prune;
mod release;
mod retrier;
pub mod secrets;
mod status;
mod sync;

pub use execute::execute;
pub use losses::hidden_losses;
pub use observe::observe;
pub use status::{UnitStatus, status};
