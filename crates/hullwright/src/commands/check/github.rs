//! The report as GitHub Actions workflow commands, which annotate the lines of a pull request.

use std::path::Path;

use check::Report;
use engine::Finding;

use super::summary;
use super::summary::repository_path;
use crate::output::words::{printable, some};

pub fn render(report: &Report, prefix: &Path, strict: bool) -> String {
    let gaps = summary::gaps(report).into_iter().map(|(reason, names)| format!("{}: {reason}", some(&names, 3)));
    let lines = [summary::verdict(report, strict), summary::coverage(report)].into_iter().chain(gaps);
    let lines: Vec<_> = lines.chain(summary::notes(report)).collect();
    annotations(&summary::merged(report), prefix)
        + &format!("::notice title=hullwright check::{}\n", data(&lines.join("\n")))
}

pub fn annotations(findings: &[Finding], prefix: &Path) -> String {
    let mut text = String::new();
    for finding in findings {
        let level = match (finding.new, finding.is_error()) {
            (true, true) => "error",
            (true, false) => "warning",
            (false, _) => "notice",
        };
        let place = repository_path(finding, prefix)
            .map(|path| format!("file={},line={},", property(&path), finding.line.unwrap_or(1)));
        let (place, title) = (place.unwrap_or_default(), property(&finding.rule));
        text += &format!("::{level} {place}title={title}::{}\n", data(&summary::in_full(finding)));
    }
    text
}

/// With no line break left, no text can start a command of its own.
fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace("##", "#\\#").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

#[cfg(test)]
mod tests {
    use engine::Location;

    use super::*;

    #[test]
    fn text_stays_text() {
        let finding = Finding::error("refused", "50%\n::error::forged").at(Location::new("../a,b:c.yaml", 3));
        let text = render(&Report { findings: vec![finding], ..Report::default() }, Path::new("top/project"), false);
        assert_eq!(
            text.lines().next(),
            Some("::error file=top/a%2Cb%3Ac.yaml,line=3,title=refused::50%25%0A::error::forged")
        );
        assert_eq!(text.lines().count(), 2);
    }
}
