//! Classes that are each valid, and all marked as the default.

use std::collections::HashSet;

use engine::Finding;
use model::json::Fields;
use model::some_of;
use yaml::path;

use super::Rule;
use crate::change::Change;
use crate::revision::Member;

pub(crate) const RULE: Rule =
    Rule { name: "two-default-classes", summary: "Two StorageClasses or IngressClasses are both the default", find };

/// The annotation that makes a class the default, by kind.
const DEFAULT_MARKS: [(&str, &str); 3] = [
    ("StorageClass", "storageclass.kubernetes.io/is-default-class"),
    ("StorageClass", "storageclass.beta.kubernetes.io/is-default-class"),
    ("IngressClass", "ingressclass.kubernetes.io/is-default-class"),
];

fn default_mark(member: &Member) -> Option<&'static str> {
    let is_set = |(kind, mark): &&(&str, &str)| member.key.kind == *kind && member.value().annotation(mark) == "true";
    DEFAULT_MARKS.iter().find(is_set).map(|(_, mark)| *mark)
}

fn find(change: &Change) -> Vec<Finding> {
    let was_default = |member: &Member| change.base.holders(&member.key).iter().any(|old| default_mark(old).is_some());
    let mut findings = Vec::new();
    let mut reported = HashSet::new();
    let mut changed: Vec<_> =
        change.changed_members().filter_map(|member| Some((member, default_mark(member)?))).collect();
    changed.sort_by_key(|(member, _)| !was_default(member));
    // One finding for each kind, at the class that came last.
    for (member, mark) in changed.into_iter().rev() {
        if reported.contains(&member.key.kind) {
            continue;
        }
        let is_rival = |other: &&Member| other.key.kind == member.key.kind && other.key != member.key;
        let rivals: Vec<_> = change.head.all().filter(is_rival).filter(|other| default_mark(other).is_some()).collect();
        if rivals.is_empty() {
            continue;
        }
        reported.insert(&member.key.kind);
        let named = some_of(rivals.iter().map(|rival| format!("{} of {}", rival.key, rival.unit.id)));
        let message =
            format!("{} is the default, and so is {named}; which one is used depends on their age", member.key);
        let finding = Finding::warning(RULE.name, message).hint(format!("keep `{mark}` on one of them"));
        let new = !was_default(member) || !rivals.iter().all(|rival| was_default(rival));
        findings.push(Finding { new, ..member.blame(finding, &path!["metadata", "annotations", mark]) });
    }
    findings
}
