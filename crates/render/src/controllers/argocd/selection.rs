//! What the path patterns of a git generator choose.

use std::collections::BTreeMap;
use std::path::Path;

use model::json::Fields;
use serde_json::Value;
use sources::paths::{is_hidden, normalize};
use sources::{Found, Outcome, Tree, Wildcard, glob};

use crate::controllers::{Switch, Switches};
use crate::rule;

type Matcher = Box<dyn Fn(&str) -> bool>;

/// The folders or files that `entries` include and do not exclude, by their path in the repository.
pub(super) fn matching(
    tree: &Tree,
    entries: &Value,
    wants_folders: bool,
    switches: &Switches,
) -> Outcome<BTreeMap<String, Found>> {
    let patterns = |excluded: bool| {
        let entries = entries.items().iter().filter(move |entry| entry["exclude"].is_true() == excluded);
        // A folder's pattern is compared as it is written, so that `./apps/*` matches nothing.
        let tidy = |path: &str| normalize(Path::new(path)).display().to_string();
        entries
            .filter_map(|entry| entry["path"].text())
            .map(move |path| if wants_folders { path.into() } else { tidy(path) })
    };
    let compile = |pattern: &str| matcher(pattern, wants_folders, switches);
    let excluded = patterns(true).map(|pattern| compile(&pattern)).collect::<Outcome<Vec<_>>>()?;
    let is_listed = |name: &Path| switches.is_on(Switch::HiddenDirectories) || !is_hidden(name);
    let mut all = BTreeMap::new();
    for pattern in patterns(false) {
        let (fixed, matches) = (glob::fixed_folder(&pattern), compile(&pattern)?);
        let is_name = |step: &str| !["", ".", ".."].contains(&step) && is_listed(Path::new(step));
        if wants_folders && !fixed.split_terminator('/').all(is_name) {
            continue;
        }
        let start = match tree.locate(fixed) {
            Err(failure) if failure.is(rule::MISSING_FILE) => continue,
            start => start?,
        };
        let depth = pattern[fixed.len()..].split('/').count();
        let whole = |name: &Path| format!("{fixed}{}", name.display());
        let found = tree.walk(&start, |name, is_folder| match wants_folders {
            _ if is_folder && start.join(name).is_symlink() => false,
            true => is_folder && is_listed(name) && name.iter().count() <= depth,
            false => is_folder || matches(&whole(name)),
        })?;
        for found in found.into_iter().filter(|found| found.is_folder == wants_folders) {
            let name = whole(&found.relative);
            if matches(&name) && !excluded.iter().any(|matches| matches(&name)) {
                all.insert(name, found);
            }
        }
    }
    Ok(all)
}

fn matcher(pattern: &str, wants_folders: bool, switches: &Switches) -> Outcome<Matcher> {
    glob::check_size(pattern)?;
    Ok(if wants_folders {
        let wildcard = Wildcard::of_paths(pattern);
        Box::new(move |name| wildcard.is_match(name))
    } else if switches.is_on(Switch::NewFileGlobbing) {
        let glob = glob::by_segment(pattern)?;
        Box::new(move |name| glob.is_match(name))
    } else {
        // `git ls-files` is asked, to which the name of a folder stands for all below it.
        let (wildcard, literal) = (Wildcard::of_pathspec(pattern), pattern.to_owned());
        Box::new(move |name| Path::new(name).starts_with(&literal) || wildcard.is_match(name))
    })
}
