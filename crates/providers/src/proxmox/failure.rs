//! What goes wrong with a request or a task, and which of it passes.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use system::{Probe, wait_until};

/// How long others may keep a lock. Importing a disk holds its storage for minutes.
const LOCK_LIMIT: Duration = Duration::from_secs(600);
const MAX_LOST_REQUESTS: u32 = 4;
/// What Proxmox says when someone else was first, or is not done yet.
const BUSY: [&str; 6] =
    ["VM is locked", "can't lock file", "got timeout", "got lock request timeout", "got no worker upid", "no quorum"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// Nothing was done, and it may work later.
    Busy,
    /// No answer came, so it is unknown whether anything was done.
    Lost,
    /// It will not work until someone steps in.
    Refused,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct Failure {
    pub cause: Cause,
    message: String,
}

impl Failure {
    pub fn new(cause: Cause, message: impl AsRef<str>) -> Self {
        Self { cause, message: engine::secrets::redact(message.as_ref().trim()) }
    }

    /// From the words of a failed task or request, which are all that tells one cause from another.
    pub fn said(message: &str) -> Self {
        let is_id_race = message.contains("unable to create VM") && message.contains("already exists");
        let is_busy = is_id_race || BUSY.iter().any(|words| message.contains(words));
        Self::new(if is_busy { Cause::Busy } else { Cause::Refused }, message)
    }

    pub fn of_response(status: u16, body: &[u8]) -> Self {
        // The web server's own errors, as of an upload, are one line of plain text. A proxy's page is of no use.
        let line = str::from_utf8(body).ok().filter(|text| text.trim().lines().count() == 1 && !text.starts_with('<'));
        let body = serde_json::from_slice(body).unwrap_or_else(|_| json!({"message": line}));
        let mut message = body["message"].as_str().map_or_else(|| format!("HTTP {status}"), |text| text.trim().into());
        for (parameter, fault) in body["errors"].as_object().into_iter().flatten() {
            message += &format!(" {parameter}: {}", fault.as_str().unwrap_or_default().trim());
        }
        match status {
            401 => Self::new(Cause::Refused, "the token was not accepted: it is mistyped, expired or deleted"),
            // The server that we talk to hands each request to the host that it concerns.
            595..=599 => Self::new(Cause::Lost, format!("that host does not answer (HTTP {status})")),
            502..=504 => Self::new(Cause::Lost, message),
            _ => Self::said(&message),
        }
    }

    pub fn of_connection(error: reqwest::Error) -> Self {
        let message = anyhow::Error::from(error.without_url()).root_cause().to_string();
        if message.contains("certificate") {
            let hint = "set the provider's `fingerprint` to the one that the host shows under System > Certificates, or `ca` to a copy of its /etc/pve/pve-root-ca.pem";
            return Self::new(Cause::Refused, format!("the server is not trusted: {message}; {hint}"));
        }
        Self::new(Cause::Lost, message)
    }

    pub fn cause_of(error: &anyhow::Error) -> Cause {
        error.downcast_ref::<Self>().map_or(Cause::Refused, |failure| failure.cause)
    }
}

/// Repeats `attempt` while its failure may pass. It must look before it acts, since a lost request may have worked.
pub(super) async fn retrying<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let losses = Cell::new(0);
    wait_until("Proxmox", LOCK_LIMIT, || async {
        let error = match attempt().await {
            Ok(value) => return Ok(Probe::Ready(value)),
            Err(error) => error,
        };
        match Failure::cause_of(&error) {
            Cause::Busy => {}
            Cause::Lost if losses.get() < MAX_LOST_REQUESTS => {
                losses.update(|losses| losses + 1);
                tokio::time::sleep(Duration::from_millis(200) * losses.get()).await;
            }
            // As plain text, so that an attempt around this one does not begin it all again.
            _ => anyhow::bail!("{error:#}"),
        }
        Ok(Probe::Waiting(format!("{error:#}")))
    })
    .await
}
