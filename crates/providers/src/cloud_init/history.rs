//! What a file held in earlier commits.

use std::path::Path;

use anyhow::{Context, Result};

const MOST_VERSIONS: &str = "--max-count=200";

/// The ids of the blobs that `file` has been, newest first. Fails outside of a git checkout.
pub(super) async fn versions(file: &Path) -> Result<Vec<String>> {
    let (folder, name) = file.parent().zip(file.file_name()).context("it is no file")?;
    let log = ["log", "--follow", "--raw", "--no-abbrev", "--no-color", "--format=", MOST_VERSIONS, "--"];
    let log = checkout::git_in(folder).arg("--literal-pathspecs").args(log).arg(name).run().await?;
    let changes = log.lines().filter(|line| line.starts_with(':'));
    Ok(changes.filter_map(|change| Some(change.split(' ').nth(3)?.to_owned())).collect())
}

/// The text of one of its [`versions`].
pub(super) async fn text(file: &Path, blob: &str) -> Result<String> {
    checkout::git_in(file.parent().context("it is no file")?).args(["cat-file", "blob", blob]).run().await
}
