//! An object that overwrites another of its unit.

use std::collections::HashMap;

use engine::Finding;
use model::json::Fields;

use super::Rule;
use crate::change::Change;
use crate::revision::Member;

pub(crate) const RULE: Rule = Rule { name: "repeated-object", summary: "One unit has the same object twice", find };

/// The applier sends both in turn and says nothing, so the later one wins.
fn find(change: &Change) -> Vec<Finding> {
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
            let finding = Finding::warning(RULE.name, message).hint("merge the two, or rename one");
            let new = change.base.holders(&member.key).iter().filter(|old| old.unit.id == unit.id).count() < 2;
            findings.push(Finding { new, ..member.blame(finding, &[]) });
        }
    }
    findings
}
