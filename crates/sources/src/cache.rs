//! What is kept between runs.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use engine::Refusal;
use programs::Programs;

use crate::{Failure, Files, Outcome, digest_files, write_files};

/// The folder for the output of helm and kustomize.
pub const RENDERS: &str = "renders";
const COPIES: &str = "copies";
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

/// The folder `name` below `sources` in the cache. Only the user may enter: charts make up passwords.
pub fn folder(programs: &Programs, name: &str) -> PathBuf {
    let folder = programs.cache().join("sources").join(name);
    // If it cannot be made, that shows where something has to be put there.
    let _ = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    folder
}

/// Makes sure that the entry `folder` is whole. A cache that cannot hold it is no fault of a unit, and ends the run.
pub(crate) async fn fill(folder: &Path, build: impl AsyncFnOnce(PathBuf) -> Outcome<()>) -> Outcome<()> {
    let filled = programs::cache::folder(folder, async |partial| Ok(build(partial).await?)).await;
    filled.map_err(|error| match error.downcast::<Failure>() {
        Ok(failure) => failure,
        Err(error) => {
            let hint = "make it writable, or name another with HULLWRIGHT_CACHE_DIR";
            Failure::Host(Refusal::new("cache", format!("cannot write to the cache: {error:#}"), hint))
        }
    })
}

/// A lasting folder that holds `files` below `inside`, and their digest.
pub async fn store(programs: &Programs, files: &Files, inside: &str) -> Outcome<(PathBuf, String)> {
    let digest = engine::digest([inside, &digest_files(files)]);
    let kept = folder(programs, COPIES).join(&digest);
    [&kept, &programs::cache::checksum_file(&kept)].into_iter().for_each(|entry| touch(entry));
    fill(&kept, async |partial| {
        fs_err::create_dir_all(partial.join(inside))?;
        Ok(write_files(files, &partial.join(inside))?)
    })
    .await?;
    Ok((kept.join(inside), digest))
}

/// Marks an entry as in use. A failure only lets it expire sooner.
pub fn touch(entry: &Path) {
    let _ = std::fs::File::open(entry).and_then(|entry| entry.set_modified(SystemTime::now()));
}

/// Removes renders and copies that nothing has used for a month. They can all be made again without a network.
pub fn expire(programs: &Programs) {
    let older = |entry: &Path, age| {
        entry.metadata().and_then(|found| found.modified()).map(|time| time.elapsed().is_ok_and(|since| since > age))
    };
    let root = programs.cache().join("sources");
    let stamp = root.join("expired");
    if !older(&stamp, KEPT_UNUSED / 30).unwrap_or(true) || std::fs::write(&stamp, "\n").is_err() {
        return;
    }
    let entries = [RENDERS, COPIES].into_iter().filter_map(|name| std::fs::read_dir(root.join(name)).ok()).flatten();
    for entry in entries.flatten().map(|entry| entry.path()).filter(|entry| older(entry, KEPT_UNUSED).unwrap_or(false))
    {
        let _ = if entry.is_dir() { std::fs::remove_dir_all(entry) } else { std::fs::remove_file(entry) };
    }
}
