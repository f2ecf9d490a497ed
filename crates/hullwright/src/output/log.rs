//! The lines of `-v` and `-vv` on standard error, and of the log file in the state folder.

use std::fmt::{Debug, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use engine::Event;
use project::Project;
use system::{LogFile, StateDir};
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

use super::progress;
use super::words::one_line;

/// None unless the command changes the world.
static FILE: Mutex<Option<LogFile>> = Mutex::new(None);

fn file() -> MutexGuard<'static, Option<LogFile>> {
    FILE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `verbosity` counts the `-v`. The file has all that `-vv` shows.
pub fn start(verbosity: u8, keeps_file: bool) {
    let shown = [None, Some(Level::INFO), Some(Level::DEBUG)][usize::from(verbosity.min(2))];
    *file() = keeps_file.then(LogFile::default);
    if let Some(level) = if keeps_file { Some(Level::DEBUG) } else { shown } {
        let ours = Targets::new().with_target(system::log::TARGET, level);
        tracing_subscriber::registry().with(ours).with(Lines { shown }).init();
    }
}

/// A state folder that cannot be opened is refused later, by whoever needs it.
pub fn place_in(project: &Project) {
    if let Some(file) = &mut *file()
        && let Ok(state) = StateDir::open(&project.root, &project.environment)
    {
        file.place_in(&state);
    }
}

/// The file, if this run has written to one.
pub fn path() -> Option<PathBuf> {
    Some(file().as_ref()?.path()?.to_owned())
}

/// Adds to the file what the terminal is told in other ways, so that it can be read by itself.
pub fn keep(step: &str, text: &str) {
    if let Some(file) = &mut *file() {
        system::log::masked(text).lines().for_each(|part| file.write(&line(step, part)));
    }
}

pub fn keep_event(event: &Event) {
    match event {
        Event::Started { step, action } => keep(step, &action.to_string()),
        Event::Progress { step, message } => keep(step, message),
        Event::Finished { step, outcome, seconds, error } => {
            keep(step, &format!("{outcome} ({seconds:.3} s)\n{}", error.as_deref().unwrap_or_default()));
        }
        Event::Download { .. } => {}
    }
}

fn line(step: &str, text: &str) -> String {
    one_line(&format!("{:.3} [{step}] {text}", jiff::Timestamp::now()))
}

struct Lines {
    /// The most detailed level on standard error.
    shown: Option<Level>,
}

/// The fields of a span or an event. Ours have one each: the step's id, or the message.
#[derive(Clone, Default)]
struct Text(String);

impl tracing::field::Visit for Text {
    fn record_str(&mut self, _: &Field, value: &str) {
        self.0 += value;
    }

    fn record_debug(&mut self, _: &Field, value: &dyn Debug) {
        let _ = write!(self.0, "{value:?}");
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut step = Text::default();
        attributes.record(&mut step);
        context.span(id).inspect(|span| span.extensions_mut().insert(step));
    }

    fn on_event(&self, event: &tracing::Event<'_>, context: Context<'_, S>) {
        let step = context.event_span(event).and_then(|span| span.extensions().get::<Text>().cloned());
        let mut message = Text::default();
        event.record(&mut message);
        let line = line(&step.unwrap_or_default().0, &message.0);
        if self.shown.is_some_and(|shown| *event.metadata().level() <= shown) {
            progress::print(&line);
        }
        if let Some(file) = &mut *file() {
            file.write(&line);
        }
    }
}
