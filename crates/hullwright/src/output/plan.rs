//! Plans and their results, for people.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use anstyle::Style;
use engine::{Action, Finding, Outcome};
use model::{ResourceChange, Step, StepId};
use orchestrator::{Change, StepResult};
use serde_json::{Value, json};

use super::style::{self, BAD, GOOD, QUIET};
use super::words::{one_line, printable, tally};

pub const NOTHING_CHANGED: &str = "Nothing was changed.";

/// The resources that stacks change, for scripts.
pub fn resources(change: &Change<'_>) -> Value {
    let entry = |(step, resource): (StepId, ResourceChange)| {
        let (action, destructive) = (format!("{:?}", resource.action).to_lowercase(), resource.is_destructive());
        let address = engine::secrets::redact(&resource.address);
        json!({"step": step, "address": address, "action": action, "destructive": destructive, "forcedBy": resource.forced_by})
    };
    change.resources().into_iter().map(entry).collect()
}

fn list_resources(change: &Change<'_>) -> String {
    let mut text = String::new();
    for of_stack in change.resources().chunk_by(|one, other| one.0 == other.0) {
        let _ = writeln!(text, "{}", of_stack[0].0);
        for (_, resource) in of_stack {
            let style = if resource.is_destructive() { BAD } else { Style::new() };
            let line = printable(&resource.to_string());
            let _ = writeln!(text, "  {style}{line}{style:#}");
        }
        text.push('\n');
    }
    text
}

/// The steps that change something, and the findings.
pub fn describe(change: &Change<'_>, folder: &Path) -> String {
    let plan = &change.plan;
    let width = plan.changes().map(|step| step.id.len()).max().unwrap_or_default();
    let units = change.diff.chunk_by(|one, other| one.unit == other.unit);
    let mut text = list_resources(change);
    text.extend(units.map(|diffs| super::diff::of_unit(&diffs[0].unit, diffs)));
    for step in plan.changes() {
        let (sign, style) = style::of(step.action);
        let warning = if step.is_destructive() { format!(" {BAD}(destructive){BAD:#}") } else { String::new() };
        let reason = printable(&step.reason);
        let _ = writeln!(
            text,
            "{style}{sign} {:8}{style:#} {:width$}  {QUIET}{reason}{QUIET:#}{warning}",
            step.action,
            one_line(&step.id)
        );
    }
    if plan.changes().next().is_some() {
        text.push('\n');
    }
    if let left @ [_, ..] = &change.left_to_distribution()[..] {
        let _ = writeln!(text, "{QUIET}Left to your distribution: {}.{QUIET:#}\n", left.join(", "));
    }
    text + &super::findings::annotated(&change.findings, folder) + &verdict(change) + "\n"
}

/// What the plan amounts to, in a sentence.
pub fn verdict(change: &Change<'_>) -> String {
    let (plan, held) = (&change.plan, held_back(change).len());
    let unchanged = change.idle_steps().count() - held;
    let held = if held == 0 { String::new() } else { format!("; {held} cannot be applied") };
    match tally(plan.changes().map(|step| step.action)).as_str() {
        "" => format!("No changes{held}."),
        counts => format!("Plan: {counts}; {unchanged} unchanged{held}."),
    }
}

/// The ids of the steps that are left alone for an error, in them or in what they need.
pub fn held_back(change: &Change<'_>) -> BTreeSet<StepId> {
    let (plan, findings, idle) = (&change.plan, &change.findings, || change.idle_steps());
    let broken = idle().filter(|step| has_error(step, findings)).map(|step| step.id.clone()).collect();
    let affected = plan.with_dependants(&broken);
    idle().map(|step| step.id.clone()).filter(|id| affected.contains(id)).collect()
}

/// Whether an error among `findings` is about `step`.
pub fn has_error(step: &Step, findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.is_error() && finding.unit.as_deref() == Some(&step.id))
}

pub fn is_failure(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Failed | Outcome::RolledBack)
}

pub fn failures(results: &[StepResult]) -> impl Iterator<Item = &StepResult> {
    results.iter().filter(|result| is_failure(result.outcome))
}

/// How a run went, with each failure in full.
pub fn summarise(results: &[StepResult]) -> String {
    let mut text = "\n".to_owned();
    for result in failures(results) {
        let error = printable(result.error.as_deref().unwrap_or_default()).replace('\n', "\n  ");
        let _ = writeln!(text, "{BAD}{} {}:{BAD:#} {error}\n", one_line(&result.step.id), result.outcome);
    }
    text + &ending(results, GOOD, BAD) + "\n"
}

/// How a run went, in a sentence whose first word is in the style `good` or `bad`.
pub fn ending(results: &[StepResult], good: Style, bad: Style) -> String {
    let attempted = results.iter().filter(|result| result.step.action != Action::None);
    let counts = tally(attempted.map(|result| result.outcome));
    if results.iter().all(|result| result.outcome == Outcome::Done) {
        format!("{good}Finished{good:#}{}{counts}.", if counts.is_empty() { "" } else { ": " })
    } else {
        format!("{bad}Stopped:{bad:#} {counts}. Fix the error and run the command again to resume.")
    }
}
