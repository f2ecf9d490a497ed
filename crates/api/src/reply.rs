//! What the server answered.

use anyhow::{Result, ensure};
use engine::secrets::redact;
use http::header::{DATE, RETRY_AFTER};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use model::json::Fields;
use serde_json::Value;

use crate::outage;

/// One answer, accepting or refusing.
#[derive(Debug, Clone)]
pub struct Reply {
    /// The HTTP status.
    pub code: u16,
    /// The object, a `Status`, or text.
    pub body: Value,
    /// The texts of its `Warning` headers.
    pub warnings: Vec<String>,
    /// Whether it asks to be tried again.
    is_transient: bool,
    /// The time by the server's clock.
    pub date: Option<Timestamp>,
}

impl Reply {
    pub(super) fn new(head: &http::response::Parts, body: &[u8]) -> Self {
        let headers = head.headers.get_all("Warning").iter();
        // A header reads `299 - "text"`, and the text is quoted as in JSON.
        let warnings = headers
            .filter_map(|header| serde_json::from_slice(header.as_bytes().strip_prefix(b"299 - ")?).ok())
            .collect();
        let body = serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into());
        let date = head.headers.get(DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
        Self { code: head.status.as_u16(), body, warnings, is_transient: head.headers.contains_key(RETRY_AFTER), date }
    }

    pub(super) fn is_outage(&self) -> bool {
        !self.is_success() && outage::is_outage(self.code, &self.message(), self.code == 503 && self.is_transient)
    }

    /// Whether RBAC forbids the request, as against an admission plugin.
    pub(super) fn is_unauthorized(&self) -> bool {
        self.code == 403 && self.message().contains("is forbidden: User ")
    }

    /// Whether it accepts.
    pub fn is_success(&self) -> bool {
        self.code < 300
    }

    /// The server's own words for a refusal.
    pub fn message(&self) -> String {
        match self.body.as_str().unwrap_or(self.body.text_at("/message")).trim() {
            "" => format!("the API server answered with status {}", self.code),
            words => redact(words),
        }
    }

    /// Those words, if it is a refusal.
    pub fn refusal(&self) -> Option<String> {
        (!self.is_success()).then(|| self.message())
    }

    /// Those words, if an object that exists could not be created again. Its own port or address is no obstacle.
    pub fn refusal_as_new(&self) -> Option<String> {
        self.refusal().filter(|words| self.code == 422 && !words.contains("already allocated"))
    }

    /// The body; a refusal is an error.
    pub fn accepted(self) -> Result<Value> {
        ensure!(self.is_success(), "{}", self.message());
        Ok(self.body)
    }

    /// The objects of a list; a refusal is an error.
    pub(super) fn into_items(self) -> Result<Vec<Value>> {
        Ok(self.accepted()?.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
    }

    /// The body, or none if there is no such thing.
    pub fn found(self) -> Result<Option<Value>> {
        if self.code == 404 { Ok(None) } else { self.accepted().map(Some) }
    }
}
