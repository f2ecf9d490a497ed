//! What a generator's path patterns and label selectors choose.

use std::collections::BTreeMap;
use std::path::Path;

use model::json::Fields;
use serde_json::Value;
use sources::paths::is_hidden;
use sources::{Found, Outcome, Tree, glob};

use crate::rule;

/// The folders or files that `entries` include and do not exclude, by their path in the repository.
pub(super) fn matching(tree: &Tree, entries: &Value, wants_folders: bool) -> Outcome<BTreeMap<String, Found>> {
    let compile = if wants_folders { glob::by_segment } else { glob::greedy };
    let patterns = |excluded: bool| {
        let entries = entries.items().iter().filter(move |entry| entry["exclude"].is_true() == excluded);
        entries.filter_map(|entry| entry["path"].text())
    };
    let excluded = patterns(true).map(compile).collect::<Outcome<Vec<_>>>()?;
    let mut all = BTreeMap::new();
    for pattern in patterns(false).map(|pattern| pattern.trim_start_matches("./").trim_end_matches('/')) {
        // To Argo CD, `**` in a folder's pattern is only `*`.
        let pattern = if wants_folders { pattern.replace("**", "*") } else { pattern.to_owned() };
        let (fixed, matcher) = (glob::fixed_folder(&pattern), compile(&pattern)?);
        let start = match tree.locate(fixed) {
            Err(failure) if failure.is(rule::MISSING_FILE) => continue,
            start => start?,
        };
        let depth = pattern[fixed.len()..].split('/').count();
        let whole = |name: &Path| format!("{fixed}{}", name.display());
        let found = tree.walk(&start, |name, is_folder| match wants_folders {
            true => is_folder && !is_hidden(name) && name.iter().count() <= depth,
            false => is_folder || matcher.is_match(whole(name)),
        })?;
        for found in found.into_iter().filter(|found| found.is_folder == wants_folders) {
            let name = whole(&found.relative);
            if matcher.is_match(&name) && !excluded.iter().any(|pattern| pattern.is_match(&name)) {
                all.insert(name, found);
            }
        }
    }
    Ok(all)
}

/// Whether a label selector takes `labels`.
pub(super) fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let label = labels[expression["key"].text().unwrap_or_default()].scalar();
        let is_listed = label.is_some() && expression["values"].items().iter().any(|value| value.scalar() == label);
        match expression["operator"].as_str() {
            Some("In") => is_listed,
            Some("NotIn") => !is_listed,
            Some("Exists") => label.is_some(),
            _ => label.is_none(),
        }
    };
    selector["matchLabels"].entries().all(|(key, value)| labels[key].scalar() == value.scalar())
        && selector["matchExpressions"].items().iter().all(holds)
}
