//! The sentences that all formats share.

use check::Topic;
use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use check::{ObjectDiff, Report, Status, UnitReport};
use engine::Finding;

use crate::output::findings::NOT_NEW;
use crate::output::words::{counted, some};

const HIGHLIGHTS_PER_TOPIC: usize = 8;

/// Whether the check passed, and what it found.
pub fn verdict(report: &Report, strict: bool) -> String {
    let outcome = match (report.fails(false), report.fails(strict)) {
        (true, _) => "Failed",
        (false, true) => "Failed under --strict",
        (false, false) => "Passed",
    };
    format!("{outcome}: {}.", counts(report))
}

/// How many findings of each kind there are.
pub fn counts(report: &Report) -> String {
    let mut parts = vec![counted(report.new_errors(), "error"), counted(report.warnings(), "warning")];
    let old_errors = report.findings.len() - report.new_errors() - report.warnings();
    if old_errors > 0 {
        parts.push(format!("{} that the base has too", counted(old_errors, "error")));
    }
    if report.silenced > 0 {
        parts.push(format!("{} silenced", report.silenced));
    }
    if !report.silenced_by_change.is_empty() {
        parts.push(format!("{} silenced or lowered by this change", report.silenced_by_change.len()));
    }
    parts.join(", ")
}

/// How much was checked, and how much was not.
pub fn coverage(report: &Report) -> String {
    let against = report.base.as_ref().map_or("as a first install".to_owned(), |base| format!("against {base}"));
    format!(
        "{} checked on Kubernetes {} {against}, {} unchanged. Not checked: {} and {}.",
        counted(report.count(Status::Checked), "unit"),
        report.kubernetes,
        report.count(Status::Unchanged),
        counted(report.count(Status::NotChecked), "unit"),
        counted(report.unchecked_objects(), "object"),
    )
}

/// The units and objects that were not checked, by reason.
pub fn gaps(report: &Report) -> BTreeMap<&str, Vec<String>> {
    let mut gaps = BTreeMap::<_, Vec<_>>::new();
    for unit in &report.units {
        let name = unit_name(report, &unit.id, &unit.cluster);
        for object in &unit.unchecked {
            gaps.entry(object.reason.as_str()).or_default().push(format!("{} of {name}", object.object));
        }
        if let (Status::NotChecked, Some(reason)) = (unit.status, &unit.reason) {
            gaps.entry(reason.as_str()).or_default().push(name);
        }
    }
    gaps
}

/// The heading of [`silenced`].
pub const SILENCED: &str = "Silenced by this change";

/// A line for each finding that the change itself silences, or makes a warning of.
pub fn silenced(report: &Report) -> Vec<String> {
    report
        .silenced_by_change
        .iter()
        .map(|finding| format!("{}[{}] {}", place(finding), finding.rule, finding.message))
        .collect()
}

/// Those lines and the assumptions, for a format without headings.
pub fn notes(report: &Report) -> Vec<String> {
    silenced(report).iter().map(|line| format!("{SILENCED}: {line}")).chain(report.assumptions.clone()).collect()
}

/// `file:line: `, if `finding` has those.
pub fn place(finding: &Finding) -> String {
    finding
        .file
        .as_ref()
        .zip(finding.line)
        .map(|(file, line)| format!("{}:{line}: ", file.display()))
        .unwrap_or_default()
}

/// A unit's id, with its cluster where the repository has several.
pub fn unit_name(report: &Report, id: &str, cluster: &str) -> String {
    let is_only = !report.has_several_clusters && report.units.first().is_none_or(|unit| unit.cluster == cluster);
    if is_only { id.to_owned() } else { format!("{id} in {cluster}") }
}

/// Whether `finding` is about `unit`.
pub fn concerns(finding: &Finding, unit: &UnitReport) -> bool {
    finding.unit.as_ref() == Some(&unit.id) && finding.cluster.as_ref().is_none_or(|name| *name == unit.cluster)
}

/// The diffs of each unit, under its name.
pub fn diffs_by_unit(report: &Report) -> BTreeMap<String, Vec<&ObjectDiff>> {
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for diff in &report.diff {
        units.entry(unit_name(report, &diff.unit, &diff.cluster)).or_default().push(diff);
    }
    units
}

/// The same for a reader: once for clusters that change alike, and without objects that only get new version labels.
pub fn readable_diffs(report: &Report) -> Vec<(String, Vec<&ObjectDiff>)> {
    let mut by_place = BTreeMap::<_, Vec<_>>::new();
    for diff in report.diff.iter().filter(|diff| !is_churn(diff)) {
        by_place.entry((&*diff.unit, diff.cluster.as_str())).or_default().push(diff);
    }
    let mut alike = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for ((unit, cluster), diffs) in by_place {
        let content: Vec<_> =
            diffs.iter().map(|diff| (&diff.object, &diff.namespace, diff.change, &diff.hunks)).collect();
        alike.entry((unit, content)).or_insert((Vec::new(), diffs)).0.push(cluster);
    }
    let mut named: Vec<_> = alike
        .into_iter()
        .map(|((unit, _), (clusters, diffs))| (unit_name(report, unit, &clusters.join(", ")), diffs))
        .collect();
    named.sort_by(|(one, _), (other, _)| one.cmp(other));
    named
}

fn is_churn(diff: &ObjectDiff) -> bool {
    diff.change == "changed" && diff.hunks.is_empty()
}

/// What [`readable_diffs`] leaves out.
pub fn churn(report: &Report) -> Option<String> {
    let count = report.diff.iter().filter(|diff| is_churn(diff)).count();
    (count > 0).then(|| format!("Only version labels and checksums change in {}.", counted(count, "more object")))
}

/// A line for each highlight, with all the objects and clusters that it holds for.
pub fn highlights(report: &Report) -> Vec<String> {
    let mut groups = BTreeMap::<_, (Vec<&str>, BTreeSet<&str>)>::new();
    for one in &report.highlights {
        let (objects, clusters) = groups.entry((one.topic, &one.text)).or_default();
        objects.extend(one.object.as_deref().filter(|object| !objects.contains(object)));
        clusters.extend(one.cluster.as_deref());
    }
    let all: BTreeSet<_> = report.units.iter().map(|unit| unit.cluster.as_str()).collect();
    let mut lines = Vec::new();
    for of_topic in Vec::from_iter(groups).chunk_by(|((one, _), _), ((other, _), _)| one == other) {
        for ((topic, text), (objects, clusters)) in of_topic.iter().take(HIGHLIGHTS_PER_TOPIC) {
            let objects = some(objects, 4);
            let what = match topic {
                Topic::Deletes | Topic::Restarts => format!("{objects} {text}"),
                _ if objects.is_empty() => (*text).clone(),
                _ => format!("{text} ({objects})"),
            };
            let is_general = clusters.is_empty() || *clusters == all;
            let place =
                if is_general { String::new() } else { format!(", cluster {}", some(&Vec::from_iter(clusters), 3)) };
            lines.push(format!("{:<10}{what}{place}", format!("{topic:?}")));
        }
        lines.extend(
            (of_topic.len() > HIGHLIGHTS_PER_TOPIC)
                .then(|| format!("{:<10}and {} more", "", of_topic.len() - HIGHLIGHTS_PER_TOPIC)),
        );
    }
    lines
}

/// All that a finding says, as plain lines.
pub fn in_full(finding: &Finding) -> String {
    let mut lines = vec![finding.message.clone()];
    lines.extend(finding.unit.as_ref().map(|unit| format!("In {unit}.")));
    lines.extend((!finding.new).then(|| format!("Note: {NOT_NEW}.")));
    lines.extend(finding.hint.as_ref().map(|hint| format!("Help: {hint}")));
    lines.join("\n")
}

/// The findings for a reader: one line that affects many units, as a shared patch does, is said once.
pub fn merged(report: &Report) -> Vec<Finding> {
    let same = |a: &Finding, b: &Finding| {
        a.file.is_some()
            && (&a.rule, &a.message, &a.file, a.line, a.new) == (&b.rule, &b.message, &b.file, b.line, b.new)
    };
    let merge = |alike: &[Finding]| match alike {
        [only] => only.clone(),
        _ => {
            let name = |one: &Finding| Some(unit_name(report, one.unit.as_ref()?, one.cluster.as_ref()?));
            let units: Vec<_> = alike.iter().filter_map(name).collect();
            let unit = (!units.is_empty()).then(|| some(&units, 2));
            let object = alike[0].object.clone().filter(|object| object.starts_with("Secret/"));
            Finding { unit, object, cluster: None, ..alike[0].clone() }
        }
    };
    report.findings.chunk_by(same).map(merge).collect()
}

/// The file of `finding` from the top of the repository, where the project is at `prefix`.
pub fn repository_path(finding: &Finding, prefix: &Path) -> Option<String> {
    let mut path = PathBuf::new();
    for part in &prefix.join(finding.file.as_ref()?) {
        if part == ".." {
            path.pop();
        } else if part != "." {
            path.push(part);
        }
    }
    Some(path.to_string_lossy().into_owned())
}
