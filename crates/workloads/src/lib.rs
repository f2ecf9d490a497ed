//! Appliers, readiness, the rehearsal and its rules.

mod api;
mod appliers;
mod change;
pub mod check;
mod deletions;
mod kinds;
pub mod live;
mod masking;
mod members;
mod merge_keys;
mod parallel;
mod readiness;
mod rehearsal;
mod revision;
pub mod rules;
mod words;

pub use api::{ABSENCE_LIMIT, Client, Cluster, client_for, encode};
pub use check::rehearse_first_install;
pub use rehearsal::Server;

use readiness::{Readiness, readiness};
