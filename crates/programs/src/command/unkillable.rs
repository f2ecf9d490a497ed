//! A program that is never killed. A tofu that dies, or loses its output pipe, forgets what it has made.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use engine::secrets::redact;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};
use tokio::sync::{oneshot, watch};

use super::{Command, Output, ending};

/// How often its output is looked at. A file, unlike a pipe, cannot wake its reader.
const PAUSE: Duration = Duration::from_millis(100);

/// Has a receiver for each program that runs on while nobody waits for it.
static ABANDONED: LazyLock<watch::Sender<()>> = LazyLock::new(Default::default);

/// What wakes a program's supervisor: nothing for the program's end, or a receiver to hold until then.
type Wake = Option<watch::Receiver<()>>;

/// The caller's interest in a running program, which is interrupted when this is dropped.
struct Interest(mpsc::Sender<Wake>);

impl Drop for Interest {
    fn drop(&mut self) {
        let _ = self.0.send(Some(ABANDONED.subscribe()));
    }
}

impl Command {
    /// Like [`Command::output`], but shows `on_line` each line of the output as it comes, and never kills.
    ///
    /// Dropping the future, or the time limit, sends one SIGINT. The program has `lock` as its input, and so holds
    /// it even if we die; the daemons that it starts do not. `kept` is dropped only after the program's end.
    pub async fn unkillable(
        self,
        lock: Option<File>,
        kept: impl Send + 'static,
        mut on_line: impl FnMut(&str),
    ) -> Result<Output> {
        let mut call = self.announce();
        let Self { mut inner, name, timeout, .. } = self;
        // Nameless files: they may hold secrets, and unlike a pipe they take output after we are gone.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        inner.stdin(lock.map_or_else(Stdio::null, Stdio::from)).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        // In our group it would hear Ctrl-C twice, and a second interrupt makes tofu quit without saving.
        let mut child = call
            .watch(crate::one_at_a_time(|| inner.into_std().process_group(0).spawn()))
            .with_context(|| format!("cannot start {name}"))?;

        let (wake, woken) = mpsc::channel();
        let _interest = Interest(wake.clone());
        let (report, mut ended) = oneshot::channel();
        std::thread::spawn(move || {
            let pid = Pid::from_child(&child);
            let watcher = std::thread::spawn(move || {
                await_end(pid);
                let _ = wake.send(None);
            });
            // This thread alone signals and reaps, so the signal cannot hit a successor with the same id.
            let abandoned = woken.recv().ok().flatten().inspect(|_| interrupt(pid));
            let _ = watcher.join();
            let status = child.wait().inspect(|status| call.end(ending(*status)));
            drop((kept, abandoned, woken));
            let _ = report.send(status);
        });

        let (started, mut printed, mut shown) = (Instant::now(), Vec::new(), 0);
        let status = loop {
            let status = tokio::time::timeout(PAUSE, &mut ended).await;
            read_on(&stdout, &mut printed)?;
            while let Some(length) = printed[shown..].iter().position(|byte| *byte == b'\n') {
                on_line(&String::from_utf8_lossy(&printed[shown..shown + length]));
                shown += length + 1;
            }
            match status {
                Ok(status) => break status??,
                Err(_) => ensure!(started.elapsed() < timeout, "{name} did not finish within {} s", timeout.as_secs()),
            }
        };
        let mut messages = Vec::new();
        read_on(&stderr, &mut messages)?;
        let [stdout, stderr] = [printed, messages].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Output { code: status.code(), stdout, stderr: redact(&stderr) })
    }

    /// Waits for the end of every [unkillable](Command::unkillable) program that was interrupted.
    pub async fn await_interrupted() {
        ABANDONED.closed().await;
    }
}

/// Leaves it to be reaped.
fn await_end(pid: Pid) {
    let wait = || retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
    // macOS also answers for a program that is only stopped.
    while wait().is_ok_and(|status| status.is_some_and(|status| status.stopped())) {
        std::thread::sleep(PAUSE);
    }
}

fn interrupt(pid: Pid) {
    let _ = kill_process(pid, Signal::INT);
    // The terminal stops a background group that asks for a password, and a stopped tofu would never end.
    let _ = kill_process_group(pid, Signal::CONT);
}

/// Appends what is new in `file`, without moving the position that we share with its writer.
fn read_on(file: &File, bytes: &mut Vec<u8>) -> std::io::Result<()> {
    let had = bytes.len();
    bytes.resize(had.max(file.metadata()?.len() as usize), 0);
    file.read_exact_at(&mut bytes[had..], had as u64)
}
