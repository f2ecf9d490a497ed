//! What is kept between runs.

use std::collections::HashMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use engine::Refusal;
use futures::future::OptionFuture;
use programs::Programs;
use tokio::sync::Semaphore;

use crate::failure::{Failure, Outcome};
use crate::files::{Files, digest_files, write_files};

const RENDERS: &str = "renders";
const COPIES: &str = "copies";
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

/// One render for each processor, however many are asked for at once.
static SLOTS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from)));

static TURNS: LazyLock<Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>> = LazyLock::new(Mutex::default);

/// The folder `name` of this crate's part of the cache. Only the user may enter: charts make up passwords.
pub(crate) fn folder(programs: &Programs, name: &str) -> PathBuf {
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

/// The output that is kept under `key`, or else that of `render`. With no key, nothing is read or kept.
pub(crate) async fn rendered(
    programs: &Programs,
    key: Option<&str>,
    render: impl Future<Output = Outcome<String>>,
) -> Outcome<String> {
    let file = key.map(|key| folder(programs, RENDERS).join(key).with_extension("txt"));
    // Clusters that share a unit ask for it at the same time. The first renders it, and the others then find it.
    let turn = file
        .as_ref()
        .map(|file| TURNS.lock().unwrap_or_else(PoisonError::into_inner).entry(file.clone()).or_default().clone());
    let _turn = OptionFuture::from(turn.map(tokio::sync::Mutex::lock_owned)).await;
    if let Some(file) = &file
        && let Some(output) = programs::cache::read(file)
    {
        touch(file);
        return Ok(output);
    }
    let output = {
        let _slot = SLOTS.acquire().await;
        render.await?
    };
    if let Some(file) = file {
        programs::cache::write(&file, &output);
    }
    Ok(output)
}

/// A lasting folder that holds `files` below `inside`, and their digest.
pub(crate) async fn keep(programs: &Programs, files: &Files, inside: &str) -> Outcome<(PathBuf, String)> {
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
fn touch(entry: &Path) {
    let _ = std::fs::File::open(entry).and_then(|entry| entry.set_modified(SystemTime::now()));
}

/// Removes renders and copies that nothing has used for a month. They can all be made again without a network.
pub(crate) fn expire(programs: &Programs) {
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
