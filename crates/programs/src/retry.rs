//! When a download is tried again, and after how long.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, Response, StatusCode};

use crate::http::send;

/// How often a broken connection or a server's fault is tried again.
const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(200);
/// The most that the waits of one request add up to.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// A server's 429 outlasts the time that a request waits.
#[derive(Debug, thiserror::Error)]
#[error("the server answers 429 Too Many Requests for longer than the {} s that hullwright waits", MAX_WAIT.as_secs())]
pub struct RateLimited;

/// Sends `request` and has `read` take the answer. Both are repeated after a 429, a server's passing fault, or an error
/// of the connection that `is_passing`.
pub async fn retrying<T, F: Future<Output = Result<T>>>(
    request: RequestBuilder,
    is_passing: fn(&reqwest::Error) -> bool,
    read: impl Fn(Response) -> F,
) -> Result<T> {
    let mut backoff = Backoff::default();
    loop {
        // A request that could not be built has no copy, and sending it tells why.
        let Some(copy) = request.try_clone() else {
            return read(send(request).await.map_err(reqwest::Error::without_url)?).await;
        };
        let outcome = match send(copy).await {
            Err(error) => Err(error.without_url().into()),
            Ok(response) => {
                let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
                let asked = asked.and_then(|text| retry_after(text, Timestamp::now()));
                let wait = match response.status() {
                    StatusCode::TOO_MANY_REQUESTS => Some(backoff.next(asked).ok_or(RateLimited)?),
                    status if status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT => {
                        backoff.after_fault(asked)
                    }
                    _ => None,
                };
                if let Some(wait) = wait {
                    pause(wait).await;
                    continue;
                }
                read(response).await
            }
        };
        let cause = outcome.as_ref().err().and_then(|error| error.downcast_ref::<reqwest::Error>());
        let is_broken = cause.is_some_and(|error| !error.is_builder() && !error.is_status() && is_passing(error));
        match is_broken.then(|| backoff.after_fault(None)).flatten() {
            Some(wait) => pause(wait).await,
            None => return outcome,
        }
    }
}

async fn pause(wait: Duration) {
    system::log::detail(format_args!("trying again in {:.1} s", wait.as_secs_f64()));
    tokio::time::sleep(wait).await;
}

/// What a `Retry-After` header asks for: it holds seconds, or a date.
fn retry_after(text: &str, now: Timestamp) -> Option<Duration> {
    let until_date = || now.duration_until(DateTimeParser::new().parse_timestamp(text).ok()?).try_into().ok();
    text.parse().ok().map(Duration::from_secs).or_else(until_date)
}

#[derive(Default)]
struct Backoff {
    waits: u32,
    faults: u32,
    waited: Duration,
}

impl Backoff {
    /// Twice the last wait, or what the server `asked` for if that is more. None if it would pass the limit.
    fn next(&mut self, asked: Option<Duration>) -> Option<Duration> {
        let wait = (FIRST_WAIT * 2u32.pow(self.waits)).max(asked.unwrap_or_default());
        self.waited = self.waited.checked_add(wait).filter(|sum| *sum <= MAX_WAIT)?;
        self.waits += 1;
        Some(wait)
    }

    fn after_fault(&mut self, asked: Option<Duration>) -> Option<Duration> {
        self.faults += 1;
        if self.faults > RETRIES { None } else { self.next(asked) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let seconds = |text| retry_after(text, "2030-01-01T00:00:00Z".parse().unwrap()).map(|wait| wait.as_secs());
        assert_eq!(["7", "Tue, 01 Jan 2030 00:00:30 GMT"].map(seconds), [Some(7), Some(30)]);
        assert_eq!(["Mon, 31 Dec 2029 23:00:00 GMT", "-1", "soon"].map(seconds), [None; 3]);
    }

    #[test]
    fn waits_are_what_the_server_asks_for_and_add_up_to_a_minute_at_most() {
        let waits = |seconds| {
            let mut backoff = Backoff::default();
            let waits = std::iter::from_fn(|| backoff.next(Some(Duration::from_secs(seconds))));
            waits.map(|wait| wait.as_millis()).collect::<Vec<_>>()
        };
        assert_eq!(waits(0), [200, 400, 800, 1600, 3200, 6400, 12800, 25600]);
        assert_eq!(waits(25), [25000, 25000]);
        assert!(waits(61).is_empty() && waits(u64::MAX).is_empty());
    }
}
