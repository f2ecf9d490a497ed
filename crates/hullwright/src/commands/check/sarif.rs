//! The report as SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;
use std::path::Path;

use check::Report;
use engine::Finding;
use serde_json::{Value, json};

use super::summary;
use super::summary::repository_path;

pub fn render(report: &Report, prefix: &Path) -> Value {
    let used: BTreeSet<_> = report.findings.iter().map(|finding| finding.rule.as_str()).collect();
    let rule = |name: &&str| {
        let known = check::rules::all().find(|rule| rule.name == *name);
        json!({"id": name, "shortDescription": {"text": known.map_or(*name, |rule| rule.summary)}})
    };
    let gaps =
        summary::gaps(report).into_iter().map(|(reason, names)| format!("Not checked: {}: {reason}", names.join(", ")));
    let notes = [summary::coverage(report)].into_iter().chain(gaps).chain(summary::notes(report));
    let notes: Vec<_> = notes.map(|note| json!({"level": "note", "message": message(&note)})).collect();
    json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "hullwright",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": used.iter().map(rule).collect::<Vec<_>>(),
            }},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notes}],
            "results": report.findings.iter().map(|finding| result(finding, prefix)).collect::<Vec<_>>(),
        }],
    })
}

fn result(finding: &Finding, prefix: &Path) -> Value {
    let location = repository_path(finding, prefix).map(|path| {
        let uri = path.split('/').map(api::encode).collect::<Vec<_>>().join("/");
        let region = json!({"startLine": finding.line.unwrap_or(1)});
        json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}})
    });
    json!({
        "ruleId": finding.rule,
        "level": if finding.is_error() { "error" } else { "warning" },
        "baselineState": if finding.new { "new" } else { "unchanged" },
        "message": message(&summary::in_full(finding)),
        "locations": Vec::from_iter(location),
    })
}

/// In SARIF's plain text, brackets make a link unless they are escaped.
fn message(text: &str) -> Value {
    json!({"text": text.replace("](", "]\\(")})
}
