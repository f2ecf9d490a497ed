//! The charts behind a unit, whoever applies their objects.

use model::Unit;
use serde_json::Value;

use super::Template;

/// One call of `helm template`.
#[derive(Debug, Clone, Copy)]
pub struct UsedChart<'a> {
    /// The chart's name.
    pub name: &'a str,
    /// Its version.
    pub version: &'a str,
    /// A digest of its files.
    pub digest: &'a str,
    /// The user's values, without the chart's defaults.
    pub values: &'a Value,
}

/// None for a unit that did not render. An Application may have several.
pub fn used_charts(unit: &Unit) -> impl Iterator<Item = UsedChart<'_>> {
    let charts = unit.content.iter().flat_map(|content| &content.charts);
    charts.filter_map(|chart| chart.0.downcast_ref::<Template>()).map(|template| UsedChart {
        name: &template.chart.name,
        version: &template.chart.version,
        digest: &template.chart.digest,
        values: &template.values.merged,
    })
}
