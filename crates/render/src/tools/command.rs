//! How helm and kustomize are called, and their output cached.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use futures::future::OptionFuture;
use programs::{Command, Program, Programs};
use sources::{Failure, Outcome, cache};
use tokio::sync::Semaphore;

use crate::rule;

/// The longest that helm or kustomize may take over one unit.
const RENDER_TIMEOUT: Duration = Duration::from_secs(120);

/// What tells one build of `program` from another, without starting or downloading it.
pub(crate) fn identity(programs: &Programs, program: &Program) -> String {
    let own = std::env::var_os(program.variable()).and_then(|_| programs.at_hand(program));
    let build = own.and_then(|file| file.metadata().ok()).map(|found| (found.len(), found.modified().ok()));
    format!("{program} {build:?}")
}

/// A call of helm or kustomize that sees none of the user's settings, plugins, clusters or other programs.
pub(crate) fn isolated(program: &Path) -> Command {
    Command::new(program)
        .env_clear()
        .env("HOME", "/nonexistent")
        .env("PATH", "/nonexistent")
        .env("TMPDIR", std::env::temp_dir())
        // They live for a fraction of a second, and by default spend a third of it collecting garbage.
        .env("GOGC", "400")
        .env("GOMEMLIMIT", "256MiB")
        .with_its_children()
        .timeout(RENDER_TIMEOUT)
        .output_limit(yaml::MAX_BYTES as u64)
}

/// The failure of a `program` that has complained of memory, which is no verdict on its input.
pub(crate) fn out_of_memory(program: &str, complaint: &str) -> Option<Failure> {
    let cause = complaint.lines().last().filter(|_| programs::tells_of_memory(complaint))?;
    let failure = Failure::broken(rule::LIMIT, format!("{program} did not finish: {cause}"));
    Some(failure.hint("look for a loop or a list that grows without end, or give this job more memory"))
}

/// One render for each processor, however many are asked for at once.
static SLOTS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from)));

static TURNS: LazyLock<Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>> = LazyLock::new(Mutex::default);

/// The file of the cache for `key`.
pub(crate) fn entry(programs: &Programs, key: &str) -> PathBuf {
    cache::folder(programs, cache::RENDERS).join(key).with_extension("txt")
}

/// The output that is kept under `key`, or else that of `render`. With no key, nothing is read or kept.
pub(crate) async fn cached(
    programs: &Programs,
    key: Option<&str>,
    render: impl Future<Output = Outcome<String>>,
) -> Outcome<String> {
    let file = key.map(|key| entry(programs, key));
    // Clusters that share a unit ask for it at the same time. The first renders it, and the others then find it.
    let turn = file
        .as_ref()
        .map(|file| TURNS.lock().unwrap_or_else(PoisonError::into_inner).entry(file.clone()).or_default().clone());
    let _turn = OptionFuture::from(turn.map(tokio::sync::Mutex::lock_owned)).await;
    if let Some(file) = &file
        && let Some(output) = programs::cache::read(file)
    {
        cache::touch(file);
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
