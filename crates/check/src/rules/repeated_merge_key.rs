//! Entries of one list that a three-way merge cannot tell apart.

use engine::Finding;
use model::json::below;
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
        let old =
            change.base.find(&member.unit.id, &member.key).map(|old| repeats(&[], old.value())).unwrap_or_default();
        for (path, what) in repeats(&[], member.value()) {
            let message = format!("{} has {what}; an upgrade merges them into one, or removes both", member.key);
            let hint = "give each key once, and change a chart's own entry through its values or with a patch; for \
                        one port with two protocols, apply server-side";
            let new = old.iter().all(|(_, old)| *old != what);
            findings.push(Finding { new, ..member.blame(Finding::warning(RULE.name, message).hint(hint), &path) });
        }
    }
    findings
}

/// Each entry below `path` whose key an earlier entry has, with a description.
fn repeats(path: &[Segment], value: &Value) -> Vec<(Vec<Segment>, String)> {
    match value {
        Value::Object(fields) => fields.iter().flat_map(|(key, value)| repeats(&below(path, key), value)).collect(),
        Value::Array(items) => {
            let mut found = Vec::new();
            for (index, item) in items.iter().enumerate() {
                if let Some((key, value)) = merge_key(path, item)
                    && items[..index].iter().any(|earlier| earlier.get(key) == Some(value))
                {
                    let list = yaml::display_path(&path[path.len() - 1..]);
                    found.push((below(path, index), format!("two `{list}` entries with {key} {value}")));
                }
                found.extend(repeats(&below(path, index), item));
            }
            found
        }
        _ => Vec::new(),
    }
}
