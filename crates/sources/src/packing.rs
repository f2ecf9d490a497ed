//! A source's files as source-controller packs them into an artifact.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::source_ignore::{Filter, Rule};
use crate::{Failure, Outcome, Tree, gitmodules, rule};

const IGNORE_FILE: &str = ".sourceignore";
const ALWAYS_IGNORED: &str = ".git/ .gitignore .gitmodules .gitattributes";
/// Only for a source without any pattern of its own.
const IGNORED_BY_DEFAULT: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml \
                                  .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml \
                                  codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml";
/// Every pattern is tried on every file.
const MAX_PATTERNS: usize = 5_000;

/// What a GitRepository or OCIRepository says about its artifact.
#[derive(Debug, Clone, Default)]
pub struct Packing {
    /// Its `ignore`.
    pub ignore: String,
    /// Its `sparseCheckout`.
    pub sparse: Vec<String>,
    /// Whether it is known to lack `recurseSubmodules`.
    pub without_submodules: bool,
}

/// Searches each source for its `.sourceignore` files once in a run.
#[derive(Default)]
pub struct Packer {
    ignore_files: Mutex<HashMap<PathBuf, Vec<PathBuf>>>,
}

impl Packer {
    /// What is left of `tree` in the artifact that holds `path`.
    pub fn pack(&self, tree: &Tree, path: &str, packing: &Packing) -> Outcome<Tree> {
        let top = tree.start_of(path).to_owned();
        let sparse = packing.sparse.iter().map(|folder| folder.trim_start_matches("./").to_owned()).collect();
        let mut filter = Filter { top: top.clone(), rules: Vec::new(), sparse, submodules: Vec::new() };
        let text_of = |file: &Path| {
            let text = tree.resolve(&top, file).and_then(|real| tree.read(&real));
            String::from_utf8_lossy(&text.unwrap_or_default()).into_owned()
        };
        if packing.without_submodules {
            let listed = text_of(Path::new(gitmodules::FILE_NAME));
            filter.submodules = gitmodules::parse(&listed).into_iter().map(|module| top.join(module.path)).collect();
        }
        let mut own = Vec::new();
        let mut add = |text: &str, folder: &Path, holder: &str| {
            own.extend(Rule::all(text, folder, holder).take(MAX_PATTERNS + 1));
            let message = format!("this source has more than the limit of {MAX_PATTERNS} patterns of files to ignore");
            if own.len() > MAX_PATTERNS { Err(Failure::broken(rule::LIMIT, message)) } else { Ok(()) }
        };
        for file in self.ignore_files(tree, &top) {
            if filter.lacks(&file).is_none() && filter.ignores(&file, false).is_none() {
                add(&text_of(&file), file.parent().unwrap_or(&top), &tree.describe(&file))?;
            }
        }
        add(&packing.ignore, &top, "the source's `ignore`")?;
        let by_default = if own.is_empty() { IGNORED_BY_DEFAULT } else { "" };
        let built_in = format!("{ALWAYS_IGNORED} {by_default}").replace(' ', "\n");
        filter.rules = Rule::all(&built_in, &top, "Flux's default patterns").chain(own).collect();
        Ok(tree.filtered(filter))
    }

    /// Those of a folder come before those of its subfolders.
    fn ignore_files(&self, tree: &Tree, top: &Path) -> Vec<PathBuf> {
        let search = || {
            let entries = walkdir::WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(|entry| {
                let is_content = || !checkout::is_private(entry.file_name()) && !tree.is_ignored(entry.path());
                entry.depth() == 0 || (entry.file_type().is_dir() && is_content())
            });
            entries.flatten().map(|folder| folder.path().join(IGNORE_FILE)).filter(|file| file.is_file()).collect()
        };
        let mut known = self.ignore_files.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(top.to_owned()).or_insert_with(search).clone()
    }
}
