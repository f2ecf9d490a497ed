//! How helm and kustomize are called.

use std::path::Path;
use std::time::Duration;

use programs::{Command, Program, Programs};

/// The longest that helm or kustomize may take over one unit.
const RENDER_TIMEOUT: Duration = Duration::from_secs(120);

/// What tells one build of `program` from another, without starting or downloading it.
pub(crate) fn identity(programs: &Programs, program: &Program) -> String {
    let own = std::env::var_os(program.variable()).and_then(|_| programs.at_hand(program));
    let build = own.and_then(|file| file.metadata().ok()).map(|found| (found.len(), found.modified().ok()));
    format!("{program} {build:?}")
}

/// A call of helm or kustomize that sees none of the user's settings, plugins, clusters or other programs.
pub(crate) fn sealed(program: &Path) -> Command {
    Command::new(program)
        .env_clear()
        .env("HOME", "/nonexistent")
        .env("PATH", "/nonexistent")
        .env("TMPDIR", std::env::temp_dir())
        // They live for a fraction of a second, and by default spend a third of it collecting garbage.
        .env("GOGC", "400")
        .env("GOMEMLIMIT", "256MiB")
        .timeout(RENDER_TIMEOUT)
        .output_limit(yaml::MAX_BYTES as u64)
}
