//! Ending the running programs when this process is killed, and so can drop nothing.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process_group};

/// It ends by itself once we do. Linux's own signal on a parent's death would take unsafe code, and macOS has none.
static REAPER: LazyLock<Option<Child>> = LazyLock::new(|| {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", include_str!("reaper.sh"), "hullwright-reaper"]).env_clear().current_dir("/");
    // In a group of its own, it survives the signal that ends this one.
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    crate::one_at_a_time(|| shell.spawn()).ok()
});

/// Starts the reaper, so that it is there before the first program.
pub(super) fn prepare() {
    LazyLock::force(&REAPER);
}

/// A program that the reaper knows of until this is dropped.
#[derive(Debug)]
pub struct Listed {
    /// Negative for a process group.
    id: i32,
    signal: &'static str,
    has_ended: bool,
}

impl Listed {
    pub(super) fn new(pid: u32, leads_group: bool) -> Self {
        let id = if leads_group { -pid.cast_signed() } else { pid.cast_signed() };
        Self { id, signal: "KILL", has_ended: false }.announced()
    }

    /// The leader of a group that must be asked to end, as it has workers outside of it. Dropping this ends nothing.
    pub fn to_terminate(pid: u32) -> Self {
        Self { id: -pid.cast_signed(), signal: "TERM", has_ended: true }.announced()
    }

    fn announced(self) -> Self {
        self.tell('+');
        self
    }

    /// From now on its id may be somebody else's.
    pub(super) fn ended(mut self) {
        self.has_ended = true;
    }

    fn tell(&self, sign: char) {
        if let Some(mut input) = REAPER.as_ref().and_then(|reaper| reaper.stdin.as_ref()) {
            // One write, so that the lines of several threads stay whole.
            let _ = input.write_all(format!("{sign} {}:{}\n", self.signal, self.id).as_bytes());
        }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        if let Some(group) = (self.id < 0 && !self.has_ended).then(|| Pid::from_raw(-self.id)).flatten() {
            let _ = kill_process_group(group, Signal::KILL);
        }
        self.tell('-');
    }
}
