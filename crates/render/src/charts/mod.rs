//! Helm charts as files. No program is run here.

mod chart;
mod dependencies;
mod schema;

pub(crate) use chart::{Chart, ChartLoader};
