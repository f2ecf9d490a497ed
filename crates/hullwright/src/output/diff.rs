//! The changes to objects, for a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use check::ObjectDiff;

use super::style::{CHANGED, GOOD, HEADING, QUIET};
use super::words::printable;

const LINES_PER_OBJECT: usize = 60;

/// What happens to the object, in one line that begins with a sign.
pub fn title(diff: &ObjectDiff) -> String {
    let (sign, remark) = match diff.change {
        "added" => ('+', ""),
        "changed" => ('!', ""),
        "deleted" => ('-', ""),
        "at-risk" => ('!', " (a controller may delete it)"),
        _ => ('-', " (stays in the cluster)"),
    };
    let namespace = diff.namespace.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    format!("{sign} {}{namespace}{remark}", diff.object)
}

/// The `diffs` of one unit, under `heading`.
pub fn of_unit<'a>(heading: &str, diffs: impl IntoIterator<Item = &'a ObjectDiff>) -> String {
    let mut text = String::new();
    let mut line = |style: Style, words: &str| {
        let _ = writeln!(text, "{style}{}{style:#}", printable(words));
    };
    line(HEADING, heading);
    for diff in diffs {
        let title = title(diff);
        line(colour(&title), &format!("  {title}"));
        diff.hunks.lines().take(LINES_PER_OBJECT).for_each(|hunk| line(colour(hunk), &format!("      {hunk}")));
        if let more @ 1.. = diff.hunks.lines().count().saturating_sub(LINES_PER_OBJECT) {
            line(QUIET, &format!("      … and {more} more lines, which --format json has"));
        }
    }
    text + "\n"
}

fn colour(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => AnsiColor::Red.on_default(),
        Some('!') => CHANGED,
        Some('@') => QUIET,
        _ => Style::new(),
    }
}
