//! What a checkout holds that is not to be read.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// The parts of a checkout that are not to be read as the repository's content. Paths are absolute.
#[derive(Debug, Clone, Default)]
pub struct Gaps {
    /// Files and folders that git ignores, such as a `.env`. Empty for a trusted project.
    pub ignored: HashSet<PathBuf>,
    /// The submodules that are not checked out, each with its commit. Their empty folders say nothing of their content.
    pub absent: Vec<(PathBuf, String)>,
}

impl Gaps {
    /// Whether git ignores the file or folder at `real`, which is free of links.
    pub fn ignores(&self, real: &Path) -> bool {
        !self.ignored.is_empty() && real.ancestors().any(|path| self.ignored.contains(path))
    }
}
