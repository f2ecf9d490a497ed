//! `hullwright check`, and the dry runs of a plan: the rehearsal and its rules. Nothing here changes a real cluster.

mod assess;
mod base;
mod change;
mod clusters;
mod coverage;
mod crds;
mod declarations;
mod diff;
mod distribution;
mod files;
mod first_install;
mod highlights;
mod images;
mod masking;
mod merge_keys;
mod preview;
mod published;
mod random;
mod rehearsal;
mod relations;
mod repeated_fields;
mod report;
mod revision;
pub mod rules;
mod run;
mod silence;
mod undecided;
mod unknowns;
mod values;

pub use base::Base;
pub use first_install::rehearse_first_install;
pub use preview::{Preview, preview};
pub use report::{Highlight, ObjectDiff, Report, Status, Topic, Unchecked, UnitReport};
pub use run::{Request, check};
pub use silence::Overrides;
pub use undecided::Undecided;
