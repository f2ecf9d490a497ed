//! Waiting for a result, with a time limit.

use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// A wait ended because its time was up, and not for an error.
#[derive(Debug, thiserror::Error)]
#[error("gave up waiting for {what} after {} s: {reason}", limit.as_secs())]
pub struct GaveUp {
    what: String,
    limit: Duration,
    reason: String,
}

/// What one look at the world showed.
#[derive(Debug)]
pub enum Probe<T> {
    /// The result is there.
    Ready(T),
    /// Not yet, for this reason.
    Waiting(String),
}

impl<T> Probe<T> {
    /// For a look whose every error may pass.
    pub fn of(result: Result<T, impl std::fmt::Display>) -> Self {
        result.map_or_else(|error| Self::Waiting(format!("{error:#}")), Self::Ready)
    }
}

/// Looks again and again until `look` is ready. An error from it ends the wait at once.
///
/// The pause grows with the time waited, so a short wait ends promptly and a long one costs little.
pub async fn wait_until<T, F>(what: &str, limit: Duration, mut look: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Probe<T>>>,
{
    let (started, mut told) = (Instant::now(), String::new());
    loop {
        match look().await? {
            Probe::Ready(value) => return Ok(value),
            Probe::Waiting(reason) if started.elapsed() >= limit => {
                return Err(GaveUp { what: what.to_owned(), limit, reason }.into());
            }
            Probe::Waiting(reason) => {
                if reason != told {
                    crate::log::detail(format_args!("waiting for {what}: {reason}"));
                    told = reason;
                }
                tokio::time::sleep((started.elapsed() / 20).clamp(FIRST_PAUSE, LONGEST_PAUSE)).await;
            }
        }
    }
}
