//! Units that fight over an object.

use std::collections::HashSet;

use engine::Finding;
use model::json::Fields;
use model::some_of;

use super::Rule;
use crate::change::Change;
use crate::revision::Member;

pub(crate) const RULE: Rule = Rule { name: "two-owners", summary: "Two units apply the same object", find };

fn find(change: &Change) -> Vec<Finding> {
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
        let adopts =
            |a: &Member, b: &Member| a.unit.declaration.is_none() && b.unit.parent.as_ref() == Some(&a.unit.id);
        let is_rival =
            |other: &&Member| other.unit.id != member.unit.id && !adopts(member, other) && !adopts(other, member);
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
            Finding::warning(RULE.name, message).hint("keep it in one unit, and let the others depend on that");
        let new = !was_held(member) || !rivals.iter().all(|rival| was_held(rival));
        findings.push(Finding { new, ..member.blame(finding, &[]) });
    }
    findings
}
