//! The report as one pull-request comment. All text from the repository is inside code, where it stays text.

use crate::output::words::shortened;
use check::Report;
use engine::Finding;

use super::summary;
use crate::output::ci::defused;
use crate::output::diff::title;
use crate::output::findings::NOT_NEW;
use crate::output::words::{counted, one_line, printable, some};

/// GitHub takes 65,536 characters in a comment. Each section has its share, so that none crowds out another.
const HIGHLIGHTS_BUDGET: usize = 4_000;
const FINDINGS_BUDGET: usize = 26_000;
const SILENCED_BUDGET: usize = 3_000;
const GAPS_BUDGET: usize = 8_000;
const ASSUMPTIONS_BUDGET: usize = 2_000;
const DIFF_BUDGET: usize = 20_000;
const LINES_PER_OBJECT: usize = 80;
const NAMES_SHOWN: usize = 5;

pub fn render(report: &Report, strict: bool) -> String {
    // The marker lets a job find its earlier comment.
    let mut text =
        format!("<!-- hullwright check -->\n### hullwright check\n\n**{}**\n\n", summary::verdict(report, strict));
    text += &block("text", &summary::coverage(report));
    if !report.highlights.is_empty() {
        let lines = summary::highlights(report).iter().map(|line| shortened(&one_line(line), 300) + "\n").collect();
        text += &block("text", within(HIGHLIGHTS_BUDGET, "line", lines).trim_end());
    }
    text += &within(FINDINGS_BUDGET, "finding", summary::merged(report).iter().map(finding).collect());

    let silenced: Vec<_> = summary::silenced(report).iter().map(|line| format!("- {}\n", code(line))).collect();
    if !silenced.is_empty() {
        text += &format!("**{}**\n\n{}\n", summary::SILENCED, within(SILENCED_BUDGET, "finding", silenced));
    }
    let gaps = summary::gaps(report);
    let gaps = gaps.iter().map(|(reason, names)| format!("- {}: {}\n", code(&some(names, NAMES_SHOWN)), code(reason)));
    text += &folded("Not checked", &within(GAPS_BUDGET, "reason", gaps.collect()));
    let assumptions = report.assumptions.iter().map(|assumption| format!("- {}\n", code(assumption)));
    text += &folded("Assumed", &within(ASSUMPTIONS_BUDGET, "assumption", assumptions.collect()));

    let mut diffs = Vec::new();
    for (unit, of_unit) in summary::readable_diffs(report) {
        let (changed, others): (Vec<_>, Vec<_>) = of_unit.into_iter().partition(|diff| !diff.hunks.is_empty());
        let listing = (!others.is_empty()).then(|| others.into_iter().map(title).collect::<Vec<_>>().join("\n"));
        let hunks = changed.into_iter().map(|diff| format!("{}\n{}", title(diff), diff.hunks));
        diffs.extend(
            listing.into_iter().chain(hunks).map(|lines| block("diff", &format!("# {unit}\n{}", clipped(&lines)))),
        );
    }
    diffs.extend(summary::churn(report).map(|line| line + "\n"));
    text + &folded(&format!("Diff of {}", counted(report.diff.len(), "object")), &within(DIFF_BUDGET, "diff", diffs))
}

fn finding(finding: &Finding) -> String {
    let mut title = format!("**{}** {}", if finding.is_error() { "Error" } else { "Warning" }, code(&finding.rule));
    if let (Some(file), Some(line)) = (&finding.file, finding.line) {
        title += &format!(" at {}", code(&format!("{}:{line}", file.display())));
    }
    title.extend(finding.unit.as_ref().map(|unit| format!(" in {}", code(unit))));
    title.extend((!finding.new).then(|| format!(" ({NOT_NEW})")));
    let help = finding.hint.as_ref().map(|hint| format!("\n\nHelp: {hint}")).unwrap_or_default();
    format!("{title}\n\n{}", block("text", &clipped(&format!("{}{help}", finding.message))))
}

/// As many of `pieces` as fit in `budget` bytes, and a line about the rest.
fn within(budget: usize, noun: &str, pieces: Vec<String>) -> String {
    let (mut text, mut left_out) = (String::new(), 0);
    for piece in pieces {
        if text.len() + piece.len() <= budget {
            text += &piece;
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        text += &format!("\n_{} left out for size; `--format json` has all._\n\n", counted(left_out, noun));
    }
    text
}

fn clipped(text: &str) -> String {
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    if let more @ 1.. = lines.len().saturating_sub(LINES_PER_OBJECT) {
        lines.truncate(LINES_PER_OBJECT);
        lines.push(format!("… and {more} more lines"));
    }
    lines.join("\n")
}

fn folded(title: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("<details><summary>{title}</summary>\n\n{body}\n</details>\n\n")
    }
}

/// More backticks than `text` has in a row, and at least `fewest`.
fn fence(text: &str, fewest: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(fewest.max(longest + 1))
}

fn code(text: &str) -> String {
    let (fence, text) = (fence(text, 1), defused(&one_line(text)).into_owned());
    let pad = if text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}\n\n", defused(&printable(text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backticks_cannot_end_the_code_around_them() {
        assert_eq!(code("a `b`\n# c"), "`` a `b` # c ``");
        assert_eq!(block("text", "```\n<img>"), "````text\n```\n<img>\n````\n\n");
    }

    #[test]
    fn any_report_fits_in_a_comment() {
        let findings = vec![Finding::error("refused", "x".repeat(900)); 500];
        let text = render(&Report { findings, ..Report::default() }, false);
        assert!(text.len() < 65_536);
        assert!(text.contains("500 errors") && text.contains("findings left out for size"));
    }
}
