//! The page's markup. maud escapes every value, and the policy lets nothing run or load in any case.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use check::ObjectDiff;
use engine::{Action, Finding, Outcome};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::{Page, Row, drawing, timeline};
use crate::exit::Exit;
use crate::output::findings::{NOT_NEW, source_line, subject};
use crate::output::graph::{self, Node};
use crate::output::words::{counted, printable, tally};
use crate::output::{diff, plan};

const STYLE: &str = include_str!("style.css");
const NEEDS_SHOWN: usize = 3;
/// Up to this many, the units of a diff and the steps without a change are shown unfolded.
const FEW: usize = 10;

pub fn render(page: &Page, exit: Exit, folder: &Path) -> String {
    let nodes = graph::of(&page.rows.iter().map(|row| &row.step).collect::<Vec<_>>());
    let mut sections = vec![
        ("Problems", problems(&nodes, page, folder)),
        ("Graph", (!nodes.is_empty()).then(|| overview(&nodes, &page.rows))),
        ("Timeline", timeline::render(&nodes, page)),
        ("Changes", changes(page)),
    ];
    sections.extend(page.notes.iter().map(|(heading, notes)| (*heading, list(notes))));
    sections.push((if page.command == "check" { "Units" } else { "Steps" }, steps(&nodes, &page.rows)));
    let sections: Vec<_> = sections.into_iter().filter_map(|(heading, body)| Some((heading, body?))).collect();
    let anchor = |heading: &str| heading.to_lowercase().replace(' ', "-");

    let subject = page.subject.as_deref().map(printable);
    let (class, status) = match exit {
        Exit::Fine => ("create", "Succeeded"),
        Exit::ChangesPending => ("update", "Changes pending"),
        Exit::Failed => ("delete", "Failed"),
        Exit::Refused => ("delete", "Refused"),
    };
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; base-uri 'none'; form-action 'none'",
        BASE64_STANDARD.encode(Sha256::digest(STYLE))
    );
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (status) ": hullwright " (page.command) @if let Some(subject) = &subject { ", " (subject) } }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 {
                        "hullwright " (page.command)
                        @if let Some(subject) = &subject { " " span.quiet { (subject) } }
                    }
                    p.verdict { span.tag.(class) { (status) } " " (printable(&page.verdict)) }
                    p.quiet {
                        (page.began.strftime("%F %T UTC"))
                        " · " (timeline::duration(page.clock.elapsed().as_secs_f64()))
                        " · version " (env!("CARGO_PKG_VERSION"))
                    }
                }
                nav { @for (heading, _) in &sections { a href={"#" (anchor(heading))} { (heading) } } }
                main { @for (heading, body) in &sections { section id=(anchor(heading)) { h2 { (heading) } (body) } } }
            }
        }
    };
    markup.into_string()
}

fn problems(nodes: &[Node], page: &Page, folder: &Path) -> Option<Markup> {
    let has_failed = |node: &&Node| page.rows[node.origin].outcome.is_some_and(plan::is_failure);
    let failed: Vec<_> = nodes.iter().filter(has_failed).map(|node| (node, &page.rows[node.origin])).collect();
    (!failed.is_empty() || !page.findings.is_empty()).then(|| {
        html! {
            @for (node, row) in failed {
                article.card.finding.delete {
                    h3 { (outcome(row)) " " code { (node.id) } }
                    pre { (printable(row.error.as_deref().unwrap_or_default())) }
                }
            }
            @for one in &page.findings { (finding(one, folder)) }
        }
    })
}

fn finding(finding: &Finding, folder: &Path) -> Markup {
    let (class, severity) = if finding.is_error() { ("delete", "error") } else { ("update", "warning") };
    html! {
        article.card.finding.(class) {
            h3 {
                span.tag { (severity) } " " (finding.rule)
                @if let Some(file) = &finding.file {
                    " " code.place {
                        (printable(&file.to_string_lossy())) @if let Some(line) = finding.line { ":" (line) }
                    }
                }
                @if !finding.new { " " span.tag.none { (NOT_NEW) } }
            }
            p.message { (printable(&finding.message)) }
            @if let Some((text, line)) = source_line(finding, folder).zip(finding.line) {
                pre { span.quiet { (line) " │ " } (printable(&text)) }
            }
            @if let Some(subject) = subject(finding) { p.quiet { "In " (subject) } }
            @if let Some(hint) = &finding.hint { p.message { strong { "Help: " } (printable(hint)) } }
        }
    }
}

fn overview(nodes: &[Node], rows: &[Row]) -> Markup {
    let mut kinds: Vec<_> = rows.iter().map(|row| (row.step.action, &row.label)).collect();
    kinds.sort();
    html! {
        p {
            @for alike in kinds.chunk_by(PartialEq::eq) { span.tag.(alike[0].0) { (alike.len()) " " (alike[0].1) } " " }
            span.quiet { "Each box needs what leads to it from the left." }
        }
        div.card.canvas tabindex="0" { (drawing::render(nodes, rows)) }
    }
}

fn changes(page: &Page) -> Option<Markup> {
    let count = page.resources.len() + page.diffs.len();
    (count > 0).then(|| html! {
        @if page.command == "apply" { p.quiet { "As planned before the run, so without those of deferred steps." } }
        @for (stack, resources) in &page.resources {
            details.card open[count <= FEW] {
                summary { code { (printable(stack)) } " " span.quiet { (counted(resources.len(), "resource")) } }
                @for resource in resources {
                    div.object.delete[resource.is_destructive()] { (printable(&resource.to_string())) }
                }
            }
        }
        @for (unit, diffs) in &page.diffs {
            details.card open[count <= FEW && diffs.iter().any(|diff| diff.change != "added")] {
                summary { code { (printable(unit)) } " " span.quiet { (tally(diffs.iter().map(|diff| diff.change))) } }
                @for diff in diffs { (object(diff, diffs.len() <= FEW)) }
            }
        }
    })
}

fn object(diff: &ObjectDiff, is_open: bool) -> Markup {
    let class = |line: &str| match line.chars().next() {
        Some('+') => "create",
        Some('-') => "delete",
        Some('!') => "update",
        Some('@') => "quiet",
        _ => "context",
    };
    let title = printable(&diff::title(diff));
    html! {
        @if diff.hunks.is_empty() {
            div.object.(class(&title)) { (title) }
        } @else {
            details open[is_open] {
                summary.object.(class(&title)) { (title) }
                pre.diff { @for line in printable(&diff.hunks).lines() { span.(class(line)) { (line) "\n" } } }
            }
        }
    }
}

fn list(notes: &[String]) -> Option<Markup> {
    (!notes.is_empty()).then(|| html! { ul { @for note in notes { li.message { (printable(note)) } } } })
}

fn steps(nodes: &[Node], rows: &[Row]) -> Option<Markup> {
    let is_idle =
        |position: &usize| nodes[*position].action == Action::None && !rows[nodes[*position].origin].is_faulty;
    let (idle, busy): (Vec<_>, Vec<_>) = (0..nodes.len()).partition(is_idle);
    let has_run = rows.iter().any(|row| row.outcome.is_some());
    let table = |positions: &[usize]| {
        html! {
            table.steps {
                thead { tr {
                    th { "Id" } th { "Action" } @if has_run { th { "Outcome" } } th { "Reason" } th { "After" }
                } }
                tbody { @for &position in positions { (step(position, nodes, &rows[nodes[position].origin])) } }
            }
        }
    };
    (!nodes.is_empty()).then(|| {
        html! {
            @if !busy.is_empty() { div.card { (table(&busy)) } }
            @if !idle.is_empty() {
                details.card open[idle.len() <= FEW] { summary { (idle.len()) " without a change" } (table(&idle)) }
            }
        }
    })
}

fn step(position: usize, nodes: &[Node], row: &Row) -> Markup {
    let node = &nodes[position];
    html! {
        tr id={"step-" (position)} {
            td { code { (node.id) } }
            td { span.tag.(node.action) { (row.label) } @if node.destructive { " " span.tag.delete { "destructive" } } }
            @if row.outcome.is_some() { td { (outcome(row)) } }
            td {
                (node.reason)
                @if let (Some(Outcome::Skipped), Some(why)) = (row.outcome, &row.error) {
                    div.quiet { "Skipped: " (printable(why)) }
                }
            }
            td {
                @for &need in node.needs.iter().take(NEEDS_SHOWN) { a href={"#step-" (need)} { (nodes[need].id) } " " }
                @if let more @ 1.. = node.needs.len().saturating_sub(NEEDS_SHOWN) {
                    span.quiet { "and " (more) " more" }
                }
            }
        }
    }
}

fn outcome(row: &Row) -> Markup {
    let class = |outcome| match outcome {
        Outcome::Done => "create",
        Outcome::Skipped => "none",
        Outcome::Failed | Outcome::RolledBack => "delete",
    };
    html! { @if let Some(outcome) = row.outcome { span.tag.(class(outcome)) { (outcome) } } }
}
