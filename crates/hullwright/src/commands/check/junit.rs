//! The report as JUnit XML: a suite for each cluster, a case for each unit.

use std::collections::BTreeSet;

use anyhow::Result;
use check::{Report, Status};
use engine::Finding;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::summary::{self, concerns};
use crate::output::ci::defused;
use crate::output::words::printable;

pub fn render(report: &Report, strict: bool) -> Result<String> {
    let mut xml = quick_junit::Report::new("hullwright check");
    let failure =
        |findings: &[&Finding]| findings.iter().find(|one| report.fails_on(one, strict)).map(|one| one.message.clone());
    let clusters: BTreeSet<_> = report.units.iter().map(|unit| &unit.cluster).collect();
    for cluster in clusters {
        let mut suite = TestSuite::new(text(cluster));
        for unit in report.units.iter().filter(|unit| unit.cluster == *cluster) {
            let findings: Vec<_> = report.findings.iter().filter(|finding| concerns(finding, unit)).collect();
            let gap = unit.reason.as_deref().filter(|_| unit.status == Status::NotChecked);
            suite.add_test_case(case(&unit.id, cluster, &findings, failure(&findings), gap, strict && unit.touched));
            for object in &unit.unchecked {
                let name = format!("{} of {}", object.object, unit.id);
                suite.add_test_case(case(&name, cluster, &[], None, Some(&object.reason), strict && unit.touched));
            }
        }
        xml.add_test_suite(suite);
    }
    let rest = report.findings.iter().filter(|finding| !report.units.iter().any(|unit| concerns(finding, unit)));
    let mut suite = TestSuite::new("project");
    let rest: Vec<_> = rest.collect();
    suite.add_test_case(case("files", "project", &rest, failure(&rest), None, strict));
    suite.set_system_out(text(&[vec![summary::coverage(report)], summary::notes(report)].concat().join("\n")));
    xml.add_test_suite(suite);
    Ok(xml.to_string()?)
}

fn text(words: &str) -> String {
    defused(&printable(words)).into_owned()
}

/// It fails where the run does. What was not checked is skipped, never passed.
fn case(
    name: &str,
    suite: &str,
    findings: &[&Finding],
    failure: Option<String>,
    gap: Option<&str>,
    strict: bool,
) -> TestCase {
    let describe =
        |finding: &&Finding| format!("{}[{}] {}", summary::place(finding), finding.rule, summary::in_full(finding));
    let details = text(&findings.iter().map(describe).collect::<Vec<_>>().join("\n\n"));
    let (mut status, message) = match (failure.as_deref(), gap) {
        (Some(message), _) => (TestCaseStatus::non_success(NonSuccessKind::Failure), message),
        (None, Some(reason)) if strict => (TestCaseStatus::non_success(NonSuccessKind::Failure), reason),
        (None, Some(reason)) => (TestCaseStatus::skipped(), reason),
        (None, None) => (TestCaseStatus::success(), ""),
    };
    status.set_message(text(message)).set_description(&details);
    let mut case = TestCase::new(text(name), status);
    case.set_classname(text(suite));
    if failure.is_none() && !details.is_empty() {
        case.set_system_out(details);
    }
    case
}
