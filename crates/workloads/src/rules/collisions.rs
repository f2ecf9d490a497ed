//! Files that are each valid, and clash.

use std::collections::{HashMap, HashSet};

use engine::Finding;
use model::json::Fields;
use yaml::path;

use super::{REPEATED_OBJECT, TWO_DEFAULTS, TWO_OWNERS};
use crate::change::Change;
use crate::revision::Member;
use crate::words::some_of;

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

pub(super) fn default_classes(change: &Change) -> Vec<Finding> {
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
        let finding = Finding::warning(TWO_DEFAULTS, message).hint(format!("keep `{mark}` on one of them"));
        let new = !was_default(member) || !rivals.iter().all(|rival| was_default(rival));
        findings.push(Finding { new, ..member.blame(finding, &path!["metadata", "annotations", mark]) });
    }
    findings
}

/// The applier sends both in turn and says nothing, so the later one wins.
pub(super) fn repeated_objects(change: &Change) -> Vec<Finding> {
    let mut findings = Vec::new();
    for unit in change.head.units.iter().filter(|unit| change.touches(unit)) {
        let named = |member: &&Member| member.is_managed() && !member.value().text_at("/metadata/name").is_empty();
        let mut latest = HashMap::new();
        for member in change.head.members(&unit.id).iter().filter(named) {
            let Some(earlier) = latest.insert(&member.key, member).filter(|one| one.value() != member.value()) else {
                continue;
            };
            let place = earlier.object.locate(&[]);
            let message = format!("{} is given twice, and this one overwrites the one at {place}", member.key);
            let finding = Finding::warning(REPEATED_OBJECT, message).hint("merge the two, or rename one");
            let new = change.base.holders(&member.key).iter().filter(|old| old.unit.id == unit.id).count() < 2;
            findings.push(Finding { new, ..member.blame(finding, &[]) });
        }
    }
    findings
}

pub(super) fn shared_objects(change: &Change) -> Vec<Finding> {
    let owned = |member: &Member| member.is_managed() && !member.value().text_at("/metadata/name").is_empty();
    let was_held = |member: &Member| change.base.holders(&member.key).iter().any(|old| old.unit.id == member.unit.id);
    let mut changed: Vec<_> = change.changed_members().filter(|member| owned(member)).collect();
    changed.sort_by_key(|member| !was_held(member));
    let mut findings = Vec::new();
    let mut reported = HashSet::new();
    for member in changed.into_iter().rev() {
        if reported.contains(&member.key) {
            continue;
        }
        // An entry point is applied once by whoever starts the controller, and from then on by a unit that it declares.
        let takes_over =
            |a: &Member, b: &Member| a.unit.declaration.is_none() && b.unit.parent.as_ref() == Some(&a.unit.id);
        let is_rival = |other: &&Member| {
            other.unit.id != member.unit.id && !takes_over(member, other) && !takes_over(other, member)
        };
        let rivals: Vec<_> =
            change.head.holders(&member.key).iter().filter(is_rival).filter(|other| owned(other)).collect();
        if rivals.is_empty() {
            continue;
        }
        reported.insert(&member.key);
        let named = some_of(rivals.iter().map(|rival| format!("{} ({})", rival.unit.id, rival.object.locate(&[]))));
        let message =
            format!("{} is also applied by {named}; each overwrites the other, and either can prune it", member.key);
        let finding =
            Finding::warning(TWO_OWNERS, message).hint("keep it in one unit, and let the others depend on that");
        let new = !was_held(member) || !rivals.iter().all(|rival| was_held(rival));
        findings.push(Finding { new, ..member.blame(finding, &[]) });
    }
    findings
}
