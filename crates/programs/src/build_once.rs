//! Folders that are either whole or absent.

use std::path::{Path, PathBuf};

use anyhow::Result;

/// Makes sure that `folder` exists, calling `build` on an empty folder if it does not.
///
/// The folder appears at once or not at all. Of several processes one builds and the others wait;
/// what an interrupted build left is cleared by the next.
pub async fn build_once<F>(folder: &Path, build: impl FnOnce(PathBuf) -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    build_unless(Path::exists, folder, build).await
}

/// As [`build_once`], which also replaces a folder that is not `usable`.
pub(crate) async fn build_unless<F>(
    usable: fn(&Path) -> bool,
    folder: &Path,
    build: impl FnOnce(PathBuf) -> F,
) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    if usable(folder) {
        return Ok(());
    }
    fs_err::create_dir_all(folder.parent().unwrap_or(folder))?;
    let _lock = system::wait_for_lock(&folder.with_added_extension("lock")).await?;
    if usable(folder) {
        return Ok(());
    }
    let partial = folder.with_added_extension("partial");
    if partial.exists() {
        fs_err::tokio::remove_dir_all(&partial).await?;
    }
    fs_err::create_dir(&partial)?;
    if let Err(error) = build(partial.clone()).await {
        let _ = fs_err::tokio::remove_dir_all(&partial).await;
        return Err(error);
    }
    if folder.exists() {
        // Moved aside, because what cannot be read may not be removable either.
        let damaged = folder.with_added_extension(format!("damaged-{}", system::random_hex(4)?));
        fs_err::rename(folder, &damaged)?;
        let _ = fs_err::tokio::remove_dir_all(damaged).await;
    }
    Ok(fs_err::rename(partial, folder)?)
}
