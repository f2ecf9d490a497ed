//! Entries of one list that a three-way merge cannot tell apart.

use engine::Finding;
use model::json::{Fields, walk};
use model::kinds;
use project::ApplierKind;
use serde_json::Value;
use yaml::Segment;

use super::Rule;
use crate::change::Change;
use crate::merge_keys::merge_key;

pub(crate) const RULE: Rule =
    Rule { name: "repeated-merge-key", summary: "Two entries of a list share the key by which it is merged", find };

/// Server-side apply refuses such a list, or tells its entries apart by more keys: there the server has the word.
fn find(change: &Change) -> Vec<Finding> {
    let mut findings = Vec::new();
    for member in change.changed_members() {
        let merges = matches!(member.unit.applier.kind, ApplierKind::Client | ApplierKind::Helm3);
        if !merges || !member.is_managed() || !kinds::is_built_in(&member.key.group) || kinds::is_crd(&member.key) {
            continue;
        }
        let old = change.base.find(&member.unit.id, &member.key).map(|old| repeats(old.value())).unwrap_or_default();
        for (path, what) in repeats(member.value()) {
            let message = format!("{} has {what}; an upgrade merges them into one, or removes both", member.key);
            let hint = "give each key once, and change a chart's own entry through its values or with a patch; for \
                        one port with two protocols, apply server-side";
            let new = old.iter().all(|(_, old)| *old != what);
            findings.push(Finding { new, ..member.blame(Finding::warning(RULE.name, message).hint(hint), &path) });
        }
    }
    findings
}

/// Each entry of a list in `object` whose key an earlier entry has, with a description.
fn repeats(object: &Value) -> Vec<(Vec<Segment>, String)> {
    let mut found = Vec::new();
    walk(object, &mut |path, item| {
        if let [list @ .., Segment::Index(index)] = path
            && let Some((key, value)) = merge_key(list, item)
            && object.at(list).is_some_and(|all| all.items()[..*index].iter().any(|one| one.get(key) == Some(value)))
        {
            let name = yaml::display_path(&list[list.len() - 1..]);
            found.push((path.to_vec(), format!("two `{name}` entries with {key} {value}")));
        }
    });
    found
}
