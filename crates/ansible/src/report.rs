//! What our callback tells of a run, and the verdict on it.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use engine::Progress;
use programs::Output;
use serde::Deserialize;

use crate::Playbook;

/// How many of the last lines of a task's messages an error quotes.
const QUOTED_LINES: usize = 12;

#[derive(Debug, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
enum Event {
    Task { name: String },
    Shown { host: String, text: String },
    Failed { host: String, task: String, place: String, cause: String, ignored: bool },
    NoHosts { pattern: String, place: String },
    End { failed: Vec<String> },
}

/// A run so far.
#[derive(Debug, Default)]
pub(crate) struct Report {
    unmatched: Vec<String>,
    /// By host. An earlier one may have been rescued.
    last_failures: BTreeMap<String, String>,
    /// The hosts that failed, once the run has come to its end.
    failed: Option<Vec<String>>,
}

impl Report {
    pub fn read_line(&mut self, line: &str, playbook: &Playbook<'_>, progress: &Progress) -> Result<()> {
        let locate = |place: &str| match place.rsplit_once(':') {
            Some((file, line)) => format!("{}:{line}: ", playbook.relative(file.as_ref()).display()),
            None => String::new(),
        };
        match serde_json::from_str(line)? {
            Event::Task { name } => progress.say(name),
            Event::Shown { host, text } => progress.say(format!("{host}: {text}")),
            Event::Failed { host, task, place, cause, ignored } => {
                let lines: Vec<_> = cause.trim().lines().collect();
                let cause = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
                let failure = format!("{}`{task}` failed on {host}: {cause}", locate(&place));
                match ignored {
                    true => progress.say(format!("ignored: {failure}")),
                    false => drop(self.last_failures.insert(host, failure)),
                }
            }
            Event::NoHosts { pattern, place } => {
                self.unmatched.push(format!("{}the play for `{pattern}` matches no host", locate(&place)));
            }
            Event::End { failed } => self.failed = Some(failed),
        }
        Ok(())
    }

    /// Ansible exits with 0 after a play that had no host.
    pub fn verdict(mut self, output: &Output) -> Result<()> {
        let failures = self.failed.iter().flatten().filter_map(|host| self.last_failures.remove(host));
        let faults: Vec<_> = self.unmatched.into_iter().chain(failures).collect();
        match (faults.is_empty(), output.success(), self.failed) {
            (false, ..) => bail!("{}", faults.join("\n")),
            (true, false, _) => bail!("ansible-playbook failed: {}", output.complaint()),
            (true, true, None) => bail!("ansible-playbook did not report the end of its run: {}", output.complaint()),
            (true, true, Some(_)) => Ok(()),
        }
    }
}
