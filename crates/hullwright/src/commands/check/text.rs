//! The report for a terminal. The highlights come first, and the findings last, next to the prompt.

use std::fmt::Write;
use std::path::Path;

use anstyle::Style;
use check::{Report, Status};

use super::summary;
use crate::output::diff;
use crate::output::findings::annotated;
use crate::output::style::{BAD, GOOD, HEADING};
use crate::output::words::{printable, some};

const NAMES_SHOWN: usize = 3;
const UNIT_REASONS_SHOWN: usize = 8;

pub fn render(report: &Report, folder: &Path, strict: bool) -> String {
    let mut text: String = summary::highlights(report).iter().map(|line| printable(line) + "\n").collect();
    if !text.is_empty() {
        text.push('\n');
    }
    // On a first install every object is new, which is no news.
    let units = summary::readable_diffs(report).into_iter().filter(|_| report.base.is_some());
    text.extend(units.map(|(unit, diffs)| diff::of_unit(&unit, diffs)));
    text.extend(summary::churn(report).map(|line| line + "\n\n"));
    let mut line = |style: Style, words: &str| {
        let _ = writeln!(text, "{style}{}{style:#}", printable(words));
    };
    let (assumed, silenced) = (report.assumptions.clone(), summary::silenced(report));
    for (title, items) in [("Not checked", gaps(report)), ("Assumed", assumed), (summary::SILENCED, silenced)] {
        if !items.is_empty() {
            line(HEADING, title);
            items.iter().for_each(|item: &String| line(Style::new(), &format!("  {}", item.replace('\n', "\n    "))));
            line(Style::new(), "");
        }
    }
    if report.units.iter().all(|unit| !unit.touched) && report.count(Status::Unchanged) > 0 && report.diff.is_empty() {
        line(
            Style::new(),
            "Nothing was rehearsed, as no unit differs from the base. For all, give an empty --base-dir.",
        );
    }
    text += &annotated(&summary::merged(report), folder);
    let style = if report.fails(strict) { BAD } else { GOOD.bold() };
    let coverage = printable(&summary::coverage(report));
    text + &format!("{style}{}{style:#} {coverage}\n", summary::verdict(report, strict))
}

/// A line for each reason. Past the first few, units are only named, so that they do not bury the findings.
fn gaps(report: &Report) -> Vec<String> {
    let is_a_units = |reason: &str| report.units.iter().any(|unit| unit.reason.as_deref() == Some(reason));
    let (mut of_units, of_objects): (Vec<_>, Vec<_>) =
        summary::gaps(report).into_iter().partition(|(reason, _)| is_a_units(reason));
    let others: Vec<_> =
        of_units.drain(of_units.len().min(UNIT_REASONS_SHOWN)..).flat_map(|(_, names)| names).collect();
    let shown =
        of_objects.iter().chain(&of_units).map(|(reason, names)| format!("{}: {reason}", some(names, NAMES_SHOWN)));
    let rest = (!others.is_empty()).then(|| format!("{}: --format json has the reasons", others.join(", ")));
    shown.chain(rest).collect()
}
