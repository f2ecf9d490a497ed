//! `hullwright check`, and the dry runs of a plan: the rehearsal and its rules. Nothing here changes a real cluster.

mod assess;
mod base;
mod change;
mod coverage;
mod crds;
mod diff;
mod first_install;
mod masking;
mod merge_keys;
mod preview;
mod random;
mod references;
mod rehearsal;
mod repeated_fields;
mod report;
mod revision;
pub mod rules;
mod run;
mod silence;
mod undecided;
mod values;

pub use base::Base;
pub use first_install::rehearse_first_install;
pub use preview::{Preview, preview};
pub use report::{ObjectDiff, Report, Status, Unchecked, UnitReport};
pub use run::{Request, check};
pub use silence::Overrides;
pub use undecided::Undecided;
