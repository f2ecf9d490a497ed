//! Helm values that have no effect on what a chart renders.

use anyhow::Result;
use api::in_parallel;
use engine::{Finding, Location};
use model::Unit;
use programs::Programs;
use yaml::{Segment, display_path};

use crate::change::Change;
use crate::rules::UNUSED_VALUE;

/// Each trial is a render, and the rehearsal runs beside them.
const PARALLEL_UNITS: usize = 2;

pub(crate) async fn unused(change: &Change<'_>, programs: &Programs) -> Result<Vec<Finding>> {
    let touched = change.head.units.iter().filter(|unit| change.touches(unit));
    let findings = in_parallel(PARALLEL_UNITS, touched.map(|unit| of_unit(change, unit, programs))).await?;
    Ok(findings.into_iter().flatten().collect())
}

async fn of_unit(change: &Change<'_>, unit: &Unit, programs: &Programs) -> Result<Vec<Finding>> {
    let unused = render::unused_values(unit, programs).await?;
    let known = match change.base.unit(&unit.id).filter(|_| !unused.is_empty()) {
        Some(old) => render::unused_values(old, programs).await?,
        None => Vec::new(),
    };
    let is_new = |path: &[Segment]| known.iter().all(|(old, _)| old != path);
    // Keys that sit side by side under one wrong parent are one mistake.
    let siblings = unused.chunk_by(|(a, here), (b, there)| {
        a.len() > 1
            && a.len() == b.len()
            && b.starts_with(&a[..a.len() - 1])
            && here.file == there.file
            && is_new(a) == is_new(b)
    });
    let finding = |values: &[(Vec<Segment>, Location)]| {
        let names: Vec<_> = values.iter().map(|(path, _)| format!("`{}`", display_path(path))).collect();
        let subject = match &names[..] {
            [only] => format!("the value {only} has"),
            several => format!("the values {} have", several.join(", ")),
        };
        let finding = Finding::warning(UNUSED_VALUE, format!("{subject} no effect on what the chart renders"))
            .hint("look in the chart's values.yaml for the key that it reads, or remove this one");
        let (path, location) = &values[0];
        Finding {
            new: is_new(path),
            object: unit.declaration.as_ref().map(|declaration| declaration.key().to_string()),
            ..unit.blame(finding).field(display_path(path)).at(location.clone())
        }
    };
    Ok(siblings.map(finding).collect())
}
