//! What hullwright does, told through `tracing`: each program, SSH command and request, with its step, time and result.
//!
//! Input, output and bodies are never told. They hold keys and tokens that no list of secrets knows.

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Instant;

use engine::secrets::{MASK, redact};
use regex::Regex;
use tracing::{Instrument, Span, debug, info, info_span};

/// The target of all events and spans here. Libraries have others, and may tell what they send.
pub const TARGET: &str = module_path!();

/// Counts all calls of `work` towards the step or unit `id`.
pub fn in_step<F: Future>(id: &str, work: F) -> impl Future<Output = F::Output> + use<F> {
    work.instrument(info_span!("step", id))
}

/// Keeps `work` in the present step when it becomes a task of its own.
pub fn in_this_step<F: Future>(work: F) -> impl Future<Output = F::Output> {
    work.in_current_span()
}

/// Tells something that only `-vv` and the log file show.
pub fn detail(text: impl Display) {
    debug!("{}", masked(&text.to_string()));
}

/// `text` without known secrets, and without the login or the conda channel's token that a URL in it may carry.
pub fn masked(text: &str) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"://[^/\s]+@").expect("it is valid"));
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(://[^/\s]+/t/)[^/\s]+").expect("it is valid"));
    TOKEN.replace_all(&LOGIN.replace_all(&redact(text), format!("://{MASK}@")), format!("${{1}}{MASK}")).into_owned()
}

/// A program, SSH command or request that is under way. It is told when it is dropped, so also if it is cut off.
#[derive(Debug)]
pub struct Call {
    what: String,
    result: String,
    started: Instant,
    step: Span,
}

impl Call {
    /// `what` begins with its kind: `run`, `ssh` or an HTTP method.
    pub fn start(what: impl Display) -> Self {
        let (what, result) = (masked(&what.to_string()), "stopped".to_owned());
        Self { what, result, started: Instant::now(), step: Span::current() }
    }

    /// As [`Call::start`], for one that may take so long that its beginning is worth a line.
    pub fn announce(what: impl Display) -> Self {
        let call = Self::start(what);
        debug!("{}: started", call.what);
        call
    }

    /// Passes `outcome` on. An error in it is how the call ended.
    pub fn watch<T, E: Display>(&mut self, outcome: Result<T, E>) -> Result<T, E> {
        outcome.inspect_err(|error| self.result = masked(&error.to_string()))
    }

    /// Tells how it ended.
    pub fn end(mut self, result: impl Display) {
        self.result = masked(&result.to_string());
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        info!(parent: &self.step, "{}: {} ({:.3} s)", self.what, self.result, self.started.elapsed().as_secs_f64());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_urls_login_is_masked_and_its_path_is_not() {
        assert_eq!(masked("git fetch https://me:p@ss@host/a@1 x"), "git fetch https://***@host/a@1 x");
        assert_eq!(masked("GET https://host/chart@sha256:00"), "GET https://host/chart@sha256:00");
        assert_eq!(masked("GET https://host/t/ab-12/channel/t/x"), "GET https://host/t/***/channel/t/x");
    }
}
