//! The files that helm takes from a chart's folder.
//!
//! They are chosen here, since helm would apply the top chart's `.helmignore` to the dependencies that we unpack too.

use std::path::Path;

use sources::{Failure, Files, Outcome, Tree, Wildcard};

use crate::rule;

pub(super) const FILE_NAME: &str = ".helmignore";
/// Every pattern is tried on every file.
const MAX_PATTERNS: usize = 5_000;

struct Rule {
    pattern: Wildcard,
    is_negated: bool,
    only_folders: bool,
    /// Without a slash, it is tried on the last name of a path.
    is_whole_path: bool,
}

impl Rule {
    fn parse(line: &str) -> Self {
        let (is_negated, line) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest));
        let (only_folders, line) = line.strip_suffix('/').map_or((false, line), |rest| (true, rest));
        let pattern = Wildcard::of_paths(line.strip_prefix('/').unwrap_or(line));
        Self { pattern, is_negated, only_folders, is_whole_path: line.contains('/') }
    }

    /// Unlike in git, a negated pattern brings nothing back: it leaves out all that it does not match.
    fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let name = if self.is_whole_path { path.as_os_str() } else { path.file_name().unwrap_or_default() };
        ((is_folder || !self.only_folders) && self.pattern.is_match(&name.to_string_lossy())) != self.is_negated
    }
}

pub(super) fn files(tree: &Tree, folder: &Path) -> Outcome<Files> {
    let file = folder.join(FILE_NAME);
    let bytes = match tree.resolve(folder, FILE_NAME) {
        Err(failure) if failure.is(rule::MISSING_FILE) || failure.is(rule::NOT_RENDERED) => Vec::new(),
        real => tree.read(&real?)?,
    };
    let mut rules = Vec::new();
    for (number, line) in (1..).zip(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines()) {
        let line = line.trim();
        let failure = match line {
            _ if line.is_empty() || line.starts_with('#') => continue,
            _ if line.contains("**") => Failure::broken(rule::HELM, format!("helm refuses `**` in a {FILE_NAME}")),
            _ if rules.len() == MAX_PATTERNS => {
                Failure::broken(rule::LIMIT, format!("{FILE_NAME} has more than the limit of {MAX_PATTERNS} patterns"))
            }
            _ => {
                rules.push(Rule::parse(line));
                continue;
            }
        };
        return Err(match tree.shown(&file) {
            Some(shown) => failure.at(engine::Location::new(shown, number)),
            None => failure,
        });
    }
    tree.read_all(folder, |path, is_folder| !rules.iter().any(|rule| rule.ignores(path, is_folder)))
}
