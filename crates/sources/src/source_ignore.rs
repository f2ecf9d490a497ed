//! Which files Flux leaves out of an artifact. The patterns look like git's, but each file is judged alone, so a
//! later pattern can bring it back from a folder that is left out.

use std::path::{Path, PathBuf};

use crate::wildcard::Wildcard;

/// One line of a `.sourceignore`, or of a source's `ignore`.
#[derive(Debug, Clone)]
pub(crate) struct Rule {
    /// Names the line and its file, for a message.
    origin: String,
    folder: PathBuf,
    brings_back: bool,
    only_folders: bool,
    /// Without a slash, it stands for a name at any depth.
    is_anchored: bool,
    /// None for `**`.
    steps: Vec<Option<Wildcard>>,
}

impl Rule {
    /// The rules in `text`, for what lies below `folder`. `holder` says where the text stands.
    pub fn all<'a>(text: &'a str, folder: &'a Path, holder: &'a str) -> impl Iterator<Item = Self> + 'a {
        let lines = text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty());
        lines.filter_map(move |line| {
            let (brings_back, pattern) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest));
            let pattern = if pattern.ends_with("\\ ") { pattern } else { pattern.trim_end_matches(' ') };
            let (only_folders, pattern) = pattern.strip_suffix('/').map_or((false, pattern), |rest| (true, rest));
            let is_anchored = pattern.contains('/');
            let step = |step: &str| match step {
                "**" if is_anchored => Some(None),
                _ if is_anchored && step.contains("**") => None,
                _ => Some(Some(Wildcard::of_paths(step))),
            };
            let steps = pattern.split('/').filter(|step| !step.is_empty()).map(step).collect::<Option<_>>()?;
            let origin = format!("`{line}` in {holder}");
            Some(Self { origin, folder: folder.to_owned(), brings_back, only_folders, is_anchored, steps })
        })
    }

    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        // As text, which is many times as fast as by components. Both paths are normal.
        let rest = path
            .to_str()
            .zip(self.folder.to_str())
            .and_then(|(path, folder)| path.strip_prefix(folder.trim_end_matches('/')));
        let Some(below) = rest.and_then(|rest| rest.strip_prefix('/')) else { return false };
        let mut names = below.split('/').filter(|name| !name.is_empty());
        let (mut may_skip, mut has_matched) = (!self.is_anchored, false);
        for step in &self.steps {
            let Some(step) = step else {
                may_skip = true;
                continue;
            };
            let mut candidates = names.by_ref().take(if may_skip { usize::MAX } else { 1 });
            if !candidates.any(|name| step.is_match(name)) {
                return false;
            }
            (may_skip, has_matched) = (false, true);
        }
        has_matched && (!self.only_folders || is_folder || names.next().is_some())
    }
}

/// All that decides what one artifact holds.
#[derive(Debug)]
pub(crate) struct Filter {
    /// The top of the source.
    pub top: PathBuf,
    /// The last that matches counts.
    pub rules: Vec<Rule>,
    /// What paths must start with, if anything.
    pub sparse: Vec<String>,
    /// Those that are not fetched.
    pub submodules: Vec<PathBuf>,
}

impl Filter {
    /// Why neither `path` nor anything below it is in the artifact, if that is so.
    pub fn lacks(&self, path: &Path) -> Option<&'static str> {
        let mut within = path.ancestors().take_while(|part| part.starts_with(&self.top) && *part != self.top);
        if within.any(Path::is_symlink) {
            return Some("it packs no symbolic link");
        }
        let is_in_submodule = self.submodules.iter().any(|module| path.starts_with(module));
        is_in_submodule.then_some("it is in a submodule, and the source has no `recurseSubmodules`")
    }

    /// Why `path` itself is left out, if it is.
    pub fn ignores(&self, path: &Path, is_folder: bool) -> Option<String> {
        let below = path.strip_prefix(&self.top).ok().filter(|_| path != self.top)?.to_string_lossy();
        if !self.sparse.is_empty() && !self.sparse.iter().any(|start| below.starts_with(start)) {
            return Some("the source's `sparseCheckout` does not list it".to_owned());
        }
        let rule = self.rules.iter().rev().find(|rule| rule.matches(path, is_folder))?;
        (!rule.brings_back).then(|| format!("it matches {}", rule.origin))
    }
}
