//! Running a program to its end, with a time limit.

mod logging;
mod reaper;
mod unkillable;

use std::ffi::OsStr;
use std::io::PipeReader;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use engine::secrets::redact;
use system::log::{self, Call};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

pub use self::logging::{command_line, ending};
pub use self::reaper::Listed;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_OUTPUT_LIMIT: u64 = 256 << 20;
/// How many of a failed program's last lines an error quotes.
const QUOTED_LINES: usize = 20;
/// How a Go program says that it gets no more memory.
const GO_OUT_OF_MEMORY: [&str; 3] = [
    "fatal error: runtime: out of memory",
    "fatal error: out of memory",
    "fatal error: runtime: cannot allocate memory",
];
const KILLED: &str = "it was killed, most likely because memory ran out";
const OUT_OF_MEMORY: &str = "it ran out of memory";

/// Whether a program's complaint is that memory ran out, which says nothing about what it was asked.
pub fn tells_of_memory(complaint: &str) -> bool {
    complaint.ends_with(KILLED) || complaint.ends_with(OUT_OF_MEMORY)
}

/// The executable file called `name` in `PATH`, or in the `sbin` folders that only root's `PATH` has.
pub fn find_on_path(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .chain(["/usr/sbin", "/sbin"].map(PathBuf::from))
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|file| file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0))
}

/// What a program printed, and how it ended.
#[derive(Debug, Clone)]
pub struct Output {
    /// The exit status; none if a signal ended it.
    pub code: Option<i32>,
    /// Its data, as printed: this may hold secrets.
    pub stdout: String,
    /// Its messages, with known secrets masked.
    pub stderr: String,
}

impl Output {
    /// Whether it exited with 0.
    pub fn success(&self) -> bool {
        self.code == Some(0)
    }

    /// The end of its messages, to quote in an error.
    pub fn complaint(&self) -> String {
        let lines: Vec<_> = self.stderr.trim().lines().collect();
        match (lines.is_empty(), self.code) {
            (false, _) => lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n"),
            (true, Some(code)) => format!("exit status {code}"),
            (true, None) => "ended by a signal".to_owned(),
        }
    }
}

#[derive(Debug)]
enum Input {
    Nothing,
    Bytes(Vec<u8>),
    File(PathBuf),
    Pipe(Arc<PipeReader>),
}

/// A call of an outside program. No shell is involved. Dropping the running call kills the program, and so does our death.
///
/// Other users can read a process's arguments: pass secrets through [`Command::stdin`].
#[derive(Debug)]
pub struct Command {
    inner: tokio::process::Command,
    name: String,
    /// What the log says in place of the command line.
    logged_as: Option<String>,
    logs_messages: bool,
    leads_group: bool,
    input: Input,
    timeout: Duration,
    output_limit: u64,
}

impl Command {
    /// A call of `program`, limited to ten minutes and 256 MiB of output.
    pub fn new(program: impl AsRef<Path>) -> Self {
        let program = program.as_ref();
        Self {
            inner: tokio::process::Command::new(program),
            name: program.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            logged_as: None,
            logs_messages: false,
            leads_group: false,
            input: Input::Nothing,
            timeout: DEFAULT_TIMEOUT,
            output_limit: DEFAULT_OUTPUT_LIMIT,
        }
    }

    /// A call of `program` whose mounts and child processes end with it, and it with us. Needs root on Linux.
    pub fn contained(program: &str) -> Self {
        let namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
        Self::new("setpriv").arg("--pdeathsig=KILL").args(namespaces).arg(program).named(program)
    }

    /// Adds an argument.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args<A: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = A>) -> Self {
        self.inner.args(args);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.inner.env(name, value);
        self
    }

    /// Withholds an environment variable.
    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.inner.env_remove(name);
        self
    }

    /// Withholds all of this process's environment, and what was set so far.
    pub fn env_clear(mut self) -> Self {
        self.inner.env_clear();
        self
    }

    /// Runs it in `folder`.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.inner.current_dir(folder);
        self
    }

    /// Feeds it `bytes`.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { input: Input::Bytes(bytes.into()), ..self }
    }

    /// Feeds it a file, which is never held in memory.
    pub fn stdin_file(self, file: impl Into<PathBuf>) -> Self {
        Self { input: Input::File(file.into()), ..self }
    }

    pub(crate) fn stdin_pipe(self, pipe: Arc<PipeReader>) -> Self {
        Self { input: Input::Pipe(pipe), ..self }
    }

    /// Has the programs that it starts killed along with it. None of them can then ask at the terminal.
    pub fn with_its_children(mut self) -> Self {
        self.inner.process_group(0);
        Self { leads_group: true, ..self }
    }

    /// Kills it after `timeout`.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Kills it once it has printed more than `bytes` on one stream.
    pub fn output_limit(self, bytes: u64) -> Self {
        Self { output_limit: bytes, ..self }
    }

    /// Calls it `name` in errors.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Has the log say `what` in place of its command line.
    pub fn logged_as(self, what: String) -> Self {
        Self { logged_as: Some(what), ..self }
    }

    /// Puts its messages in the log. Only for scripts of our own: kubectl's, for one, may quote a whole Secret.
    pub(crate) fn logging_messages(self) -> Self {
        Self { logs_messages: true, ..self }
    }

    /// Tells the log that it starts. Only for a caller that goes on with [`Command::into_std`].
    pub fn announce(&self) -> Call {
        Call::announce(self.logged_as.clone().unwrap_or_else(|| command_line(self.inner.as_std())))
    }

    /// The call as the standard library has it, to hand the terminal over or to leave it running.
    pub fn into_std(self) -> std::process::Command {
        self.inner.into_std()
    }

    /// Runs it, and returns what it printed whatever its exit status.
    pub async fn output(self) -> Result<Output> {
        let (call, logs_messages) = (self.announce(), self.logs_messages);
        let ended = self.finish().await;
        match &ended {
            Ok((status, output)) => {
                if logs_messages && !output.stderr.trim().is_empty() {
                    output.complaint().lines().for_each(|line| log::detail(format_args!("| {line}")));
                }
                call.end(ending(*status));
            }
            Err(error) => call.end(format_args!("{error:#}")),
        }
        Ok(ended?.1)
    }

    async fn finish(self) -> Result<(ExitStatus, Output)> {
        let Self { mut inner, name, input, timeout, output_limit, leads_group, .. } = self;
        let (stdin, bytes) = match input {
            Input::Nothing => (Stdio::null(), Vec::new()),
            Input::Bytes(bytes) => (Stdio::piped(), bytes),
            Input::File(file) => (fs_err::File::open(file)?.into_file().into(), Vec::new()),
            Input::Pipe(pipe) => (pipe.try_clone()?.into(), Vec::new()),
        };
        inner.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        reaper::prepare();
        let mut child = crate::one_at_a_time(|| inner.spawn()).with_context(|| format!("cannot start {name}"))?;
        let listed = child.id().map(|pid| Listed::new(pid, leads_group));
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A program may end without reading all; its exit status then says what went wrong.
                let _ = stdin.write_all(&bytes).await;
            }
            Ok(())
        };
        let finish = async {
            let ((), stdout, stderr) =
                tokio::try_join!(feed, read(stdout, output_limit, &name), read(stderr, output_limit, &name))?;
            let status = child.wait().await?;
            listed.into_iter().for_each(Listed::ended);
            Ok((status, Output { code: status.code(), stdout, stderr: messages(status, &stderr) }))
        };
        match tokio::time::timeout(timeout, finish).await {
            Ok(output) => output,
            Err(_) => bail!("{name} did not finish within {} s", timeout.as_secs()),
        }
    }

    /// Runs it, and returns its standard output. Any exit status but 0 is an error that quotes its messages.
    pub async fn run(self) -> Result<String> {
        let name = self.name.clone();
        let output = self.output().await?;
        ensure!(output.success(), "{name} failed: {}", output.complaint());
        Ok(output.stdout)
    }
}

/// The kernel kills without a word, and Go buries its word under the stacks of all its threads.
fn messages(status: ExitStatus, stderr: &str) -> String {
    if status.signal() == Some(rustix::process::Signal::KILL.as_raw()) {
        format!("{}\n{KILLED}", redact(stderr.trim_end())).trim_start().to_owned()
    } else if !status.success()
        && stderr.lines().any(|line| GO_OUT_OF_MEMORY.iter().any(|words| line.starts_with(words)))
    {
        OUT_OF_MEMORY.to_owned()
    } else {
        redact(stderr)
    }
}

async fn read(stream: Option<impl AsyncRead + Unpin>, limit: u64, name: &str) -> Result<String> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        stream.take(limit.saturating_add(1)).read_to_end(&mut bytes).await?;
    }
    ensure!(bytes.len() as u64 <= limit, "{name} printed more than {} MiB", limit >> 20);
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
