//! From what the project asks for and what was observed to a plan. Nothing here does I/O or reads the clock.

mod cluster;
mod desired;
mod operations;
mod planner;
mod plans;
mod playbooks;
mod stacks;
mod stages;
#[cfg(test)]
mod tests;
mod units;

pub use desired::{Desired, UserDataDigest};
pub use planner::Planner;
pub use plans::Planned;
pub use units::{confirm_unit, followed_units, plan_units, replan_unit, unit_obstacles};
