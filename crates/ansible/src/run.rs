//! Running a playbook, and following its tasks.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use engine::Progress;
use programs::{Command, Listed, Output, one_at_a_time};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::call::Call;
use crate::report::Report;
use crate::{Inventory, Playbook};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const PAUSE: Duration = Duration::from_millis(50);
const GRACE: Duration = Duration::from_secs(2);

/// Ansible and its workers, which end when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Newer versions put workers in groups of their own, and pass on only a signal that they can catch.
        for signal in [Signal::TERM, Signal::KILL] {
            if !matches!(self.0.try_wait(), Ok(None)) {
                return;
            }
            let sent = Instant::now();
            let _ = kill_process_group(Pid::from_child(&self.0), signal);
            while matches!(self.0.try_wait(), Ok(None)) && sent.elapsed() < GRACE {
                std::thread::sleep(PAUSE);
            }
        }
    }
}

impl Playbook<'_> {
    /// Runs it on `inventory`. It has failed if a task has, and also if a play matches no host.
    pub async fn run(&self, inventory: &Inventory, kubeconfig: Option<&str>, progress: &Progress) -> Result<()> {
        let call = Call::new(self, inventory, kubeconfig)?;
        let ran = self.follow(&call, progress).await;
        for socket in fs_err::read_dir(call.sockets.path()).into_iter().flatten().flatten() {
            let close = Command::new("ssh").args(["-F", "none", "-O", "exit", "-S"]).arg(socket.path()).arg("unused");
            // One that stays ends by itself within a minute.
            let _ = close.timeout(GRACE).output().await;
        }
        ran
    }

    async fn follow(&self, call: &Call, progress: &Progress) -> Result<()> {
        // Ansible loads the plugins beside every playbook that it is given, so the user's own search path stays.
        fs_err::create_dir(call.path("callback_plugins"))?;
        fs_err::write(call.path("callback_plugins/hullwright_events.py"), include_str!("callback.py"))?;
        fs_err::write(call.path("start.yml"), "[{hosts: localhost, gather_facts: false, tasks: []}]")?;
        fs_err::write(call.path("events"), "")?;
        let command = call.playbook().arg(call.path("start.yml")).arg(self.file());
        let mut logged = command.announce();
        let mut command = command.env("HULLWRIGHT_EVENTS", call.path("events")).into_std();
        let messages = fs_err::File::create(call.path("messages"))?.into_file();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(messages).process_group(0);
        let child = logged.watch(one_at_a_time(|| command.spawn())).context("cannot start ansible-playbook")?;
        let (_listed, mut running) = (Listed::to_terminate(child.id()), Running(child));

        let (started, limit) = (Instant::now(), self.spec.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0));
        let mut events = BufReader::new(fs_err::File::open(call.path("events"))?);
        let (mut report, mut line) = (Report::default(), String::new());
        loop {
            let status = running.0.try_wait()?;
            while events.read_line(&mut line)? > 0 && line.ends_with('\n') {
                report.read_line(&std::mem::take(&mut line), self, progress)?;
            }
            if let Some(status) = status {
                logged.end(programs::ending(status));
                let stderr = engine::secrets::redact(&String::from_utf8_lossy(&fs_err::read(call.path("messages"))?));
                return report.verdict(&Output { code: status.code(), stdout: String::new(), stderr });
            }
            ensure!(started.elapsed() < limit, "it did not finish within its `timeout` of {} s", limit.as_secs());
            tokio::time::sleep(PAUSE).await;
        }
    }
}
