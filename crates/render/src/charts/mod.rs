//! Helm charts as files. No program is run here.

mod capabilities;
mod chart;
mod dependencies;
mod helmignore;
mod narrow;
mod schema;

pub(crate) use capabilities::shapes_others;
pub(crate) use chart::{Chart, ChartLoader};
