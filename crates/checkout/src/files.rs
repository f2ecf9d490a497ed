//! Reading files of the git checkout that holds a project, and no others.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use project::{Gaps, Project};
use yaml::MAX_BYTES;

/// Why an ignored file is not read.
pub const IGNORED: &str = "git ignores it, so it is read only with --trust";

/// The top of the git checkout that holds `root`; without one, `root`.
pub(crate) fn top_of(root: &Path) -> &Path {
    root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root)
}

/// The text of `file`, relative to the project in `folder`. It must lie within the checkout, links followed.
pub fn read_within(folder: &Path, file: &Path) -> Result<String> {
    let real = fs_err::canonicalize(folder.join(file))?;
    let folder = fs_err::canonicalize(folder)?;
    let inside = real.strip_prefix(top_of(&folder)).ok().context("it lies outside the repository")?;
    ensure!(!inside.iter().any(is_private), "it is not part of the repository's content");
    ensure!(real.is_file(), "it is not a file");
    let mut bytes = Vec::new();
    fs_err::File::open(real)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_BYTES, "it is larger than the limit of {} MiB", MAX_BYTES >> 20);
    Ok(yaml::as_text(&bytes)?.to_owned())
}

/// Whether a folder of this name holds credentials, and is no part of a repository's content.
pub fn is_private(name: &OsStr) -> bool {
    [".git", ".hullwright"].iter().any(|private| name.eq_ignore_ascii_case(private))
}

/// The top of the git checkout that holds `project`; without one, the project's folder.
pub fn top(project: &Project) -> &Path {
    top_of(&project.root)
}

/// Refuses a `file` that is ignored, or that is a link to such a one.
pub fn admit(gaps: &Gaps, file: &Path) -> Result<()> {
    ensure!(!file.canonicalize().is_ok_and(|real| gaps.ignores(&real)), IGNORED);
    Ok(())
}

/// The text of `file`, from the project's folder. It must be part of the repository.
pub fn read(project: &Project, file: &Path) -> Result<String> {
    admit(&project.gaps, &project.root.join(file))?;
    read_within(&project.root, file)
}

/// A path that may leave the repository: absolute, from `~`, or from the project at `root`.
pub fn from_root_or_home(root: &Path, file: &Path) -> PathBuf {
    match (file.strip_prefix("~"), std::env::home_dir()) {
        (Ok(below_home), Some(home)) => home.join(below_home),
        _ => root.join(file),
    }
}
