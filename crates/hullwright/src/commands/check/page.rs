//! The report as the page of `--report`, where a unit has the action that the change amounts to.

use std::collections::HashSet;

use check::{ObjectDiff, Report, Status, UnitReport};
use engine::Action;
use model::Step;

use super::summary::{self, unit_name};
use crate::output::words::{counted, tally};
use crate::report::{Page, Row};

pub fn fill(page: &mut Page, report: &Report, strict: bool) {
    page.verdict = format!("{}. {}", summary::counts(report), summary::coverage(report));
    if report.fails(strict) && !report.fails(false) {
        page.verdict.insert_str(0, "Under --strict: ");
    }
    page.findings = summary::merged(report);
    let gaps = summary::gaps(report).into_iter().map(|(reason, names)| format!("{}: {reason}", names.join(", ")));
    page.notes = vec![
        ("Highlights", summary::highlights(report)),
        ("Not checked", gaps.collect()),
        ("Assumed", report.assumptions.clone()),
        (summary::SILENCED, summary::silenced(report)),
    ];
    let diffs = summary::diffs_by_unit(report);
    let row = |unit: &UnitReport| {
        let name = unit_name(report, &unit.id, &unit.cluster);
        row(report, unit, diffs.get(&name).map_or(&[], Vec::as_slice), name)
    };
    page.rows = report.units.iter().map(row).collect();
    let waves = report.waves.iter().map(|wave| wave.step(|id| unit_name(report, id, &wave.cluster)));
    page.rows.extend(waves.map(|step| Row::new(step, false)));
    let present: HashSet<_> = page.rows.iter().map(|row| row.step.id.clone()).collect();
    let gone = diffs.keys().filter(|name| !present.contains(name.as_str()));
    page.rows.extend(gone.map(|name| Row::new(Step::new(name, Action::Delete, "only the base has it"), false)));
    page.diffs = diffs.into_iter().map(|(unit, diffs)| (unit, diffs.into_iter().cloned().collect())).collect();
}

fn row(report: &Report, unit: &UnitReport, diffs: &[&ObjectDiff], name: String) -> Row {
    let is_all_new = diffs.len() == unit.objects && diffs.iter().all(|diff| diff.change == "added");
    let (action, label) = match unit.status {
        Status::NotChecked => (Action::Deferred, "not checked"),
        Status::Unchanged => (Action::None, "unchanged"),
        Status::Checked if diffs.is_empty() => (Action::None, "checked"),
        Status::Checked if is_all_new || report.base.is_none() => (Action::Create, "create"),
        Status::Checked => (Action::Update, "update"),
    };
    let reason = unit.reason.clone().unwrap_or_else(|| match diffs {
        [] => counted(unit.objects, "object"),
        _ => tally(diffs.iter().map(|diff| diff.change)),
    });
    let needs = unit.needs.iter().map(|id| unit_name(report, id, &unit.cluster));
    let mut findings = report.findings.iter().filter(|finding| summary::concerns(finding, unit));
    let is_faulty = findings.any(|finding| finding.is_error() && finding.new);
    Row { label: label.to_owned(), ..Row::new(Step::new(name, action, reason).needs(needs), is_faulty) }
}
