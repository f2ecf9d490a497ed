//! Workloads on a running cluster: observe, plan, execute.

mod diagnosis;
mod drift;
mod execute;
mod gate;
mod handover;
mod ignored;
mod inventory;
mod losses;
mod observation;
mod observe;
mod order;
mod owners;
mod plan;
#[cfg(test)]
mod plan_properties;
mod post_renderer;
mod prune;
mod release;
mod status;
mod steady;
mod survey;
mod sync;
mod values;
mod wait;

pub use execute::execute;
pub(crate) use losses::Loss;
pub use observation::Observation;
pub use observe::observe;
pub use plan::{followed, obstacles, plan};
pub use status::{UnitStatus, status};
use survey::Survey;
pub use values::mask_value_sources;
