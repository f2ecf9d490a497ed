//! Riding out an API server that is unavailable, as while it restarts.

use std::time::{Duration, Instant};

/// How long a request or a program is tried again while the API server is unavailable.
pub const OUTAGE_LIMIT: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_secs(1);

/// In what the server, kubectl and Helm say when the server or its etcd is not there.
const SIGNS: [&str; 13] = [
    "connection refused",
    "was refused - did you specify",
    "connection reset",
    "connection lost",
    "cluster unreachable",
    "no route to host",
    "TLS handshake timeout",
    "i/o timeout",
    ": EOF",
    "unexpected EOF",
    "apiserver is shutting down",
    "has not been fully initialized",
    "etcdserver: ",
];

/// Whether a failure in these `words` is for want of the server. One for want of a webhook has the same causes.
pub fn tells_of_outage(words: &str) -> bool {
    let others = ["failed calling webhook", "conversion webhook for", "admission webhook", "too large"];
    SIGNS.iter().any(|sign| words.contains(sign)) && !others.iter().any(|other| words.contains(other))
}

/// Whether an answer comes from a server that is starting, stopping or overloaded, or from a proxy in front of none.
///
/// A user's object can cause a 500 too, so that needs the `words` of an outage unless it `is_transient` anyway.
pub(crate) fn is_outage(code: u16, words: &str, is_transient: bool) -> bool {
    matches!(code, 429 | 502 | 504) || (code >= 500 && (is_transient || tells_of_outage(words)))
}

/// Whether waiting may cure `error`. It never cures a certificate.
pub(crate) fn may_pass(error: &kube::Error) -> bool {
    match error {
        // Only typed requests fail so, and those carry no object of the user's.
        kube::Error::Api(status) => is_outage(status.code, &status.message, true),
        // The TLS library's errors arrive wrapped in a way that only their words get through.
        kube::Error::HyperError(_) | kube::Error::Service(_) => {
            !anyhow::Chain::new(error).any(|cause| cause.to_string().to_lowercase().contains("certificate"))
        }
        _ => false,
    }
}

/// The result of `attempt`, which is repeated while that `is_outage`, until `limit` after the first that was.
pub async fn retry<T, F: Future<Output = T>>(
    limit: Duration,
    attempt: impl Fn() -> F,
    is_outage: impl Fn(&T) -> bool,
) -> T {
    let mut since = None;
    loop {
        let result = attempt().await;
        if !is_outage(&result) || since.get_or_insert_with(Instant::now).elapsed() >= limit {
            return result;
        }
        tokio::time::sleep(PAUSE).await;
    }
}
