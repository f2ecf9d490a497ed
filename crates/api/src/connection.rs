//! A connection to an API server. Raw and typed requests share it, and its retry policy.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use http::{HeaderName, Method};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use crate::{OUTAGE_LIMIT, Reply, logging, outage, retry};

const REQUEST_LIMIT: Duration = Duration::from_secs(45);
const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// Clones share it.
#[derive(Clone)]
pub struct Connection {
    /// For typed requests, which go through [`Connection::persistently`].
    pub client: kube::Client,
    is_expected: Arc<AtomicBool>,
}

/// What one try of a request came to.
pub enum Answer<T> {
    /// The server's last word, or a fault that no waiting cures.
    Final(T),
    /// A failure that may pass.
    Unavailable(T),
}

impl Connection {
    /// One for `kubeconfig` alone, which goes through no proxy that the file does not name.
    pub async fn new(kubeconfig: Kubeconfig) -> Result<Self> {
        programs::install_tls_provider();
        let names_proxy =
            kubeconfig.clusters.iter().flat_map(|named| &named.cluster).any(|one| one.proxy_url.is_some());
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = config.proxy_url.filter(|_| names_proxy);
        config.connect_timeout = Some(CONNECT_LIMIT);
        config.read_timeout = Some(REQUEST_LIMIT);
        config.default_retry = false;
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let logged = tower::layer::layer_fn(|inner| logging::Logged { inner, server: server.clone() });
        let client = kube::client::ClientBuilder::try_from(config)?.with_layer(&logged).build();
        Ok(Self { client, is_expected: Arc::default() })
    }

    /// From now on, silence means that the server is unavailable for a moment, and not that there is none.
    pub fn expect_answers(&self) {
        self.is_expected.store(true, Ordering::Relaxed);
    }

    /// How long an outage is waited out.
    pub(crate) fn patience(&self) -> Duration {
        if self.is_expected.load(Ordering::Relaxed) { OUTAGE_LIMIT } else { Duration::ZERO }
    }

    /// Tries a typed request once.
    pub async fn ask<T, F: Future<Output = kube::Result<T>>>(
        &self,
        request: impl Fn() -> F,
    ) -> Answer<kube::Result<T>> {
        let is_forbidden = |result: &kube::Result<T>| matches!(result, Err(kube::Error::Api(no)) if no.code == 403);
        self.attempt(request, is_forbidden, |_| false).await
    }

    /// Repeats one while the server is unavailable, as when it restarts, or the endpoint or etcd's leader moves.
    pub async fn persistently<T, F: Future<Output = kube::Result<T>>>(
        &self,
        request: impl Fn() -> F,
    ) -> kube::Result<T> {
        self.until_final(|| self.ask(&request)).await
    }

    /// The same for a raw request, whose refusal is a reply.
    pub(crate) async fn send(
        &self,
        method: Method,
        path: &str,
        media: (HeaderName, &str),
        body: Option<&Value>,
    ) -> Result<Reply> {
        let body = body.map(serde_json::to_vec).transpose()?.unwrap_or_default();
        let request = http::Request::builder().method(method).uri(path).header(media.0, media.1).body(body)?;
        let exchange = || async {
            let (head, body) = self.client.send(request.clone().map(Into::into)).await?.into_parts();
            Ok(Reply::new(&head, &body.collect_bytes().await?))
        };
        let silence = |_| kube::Error::Service(format!("no answer within {} s", REQUEST_LIMIT.as_secs()).into());
        let in_time = || async { tokio::time::timeout(REQUEST_LIMIT, exchange()).await.map_err(silence)? };
        let is_forbidden = |reply: &kube::Result<Reply>| reply.as_ref().is_ok_and(Reply::is_unauthorized);
        self.until_final(|| self.attempt(&in_time, is_forbidden, Reply::is_outage)).await.map_err(plainly)
    }

    async fn attempt<T, F: Future<Output = kube::Result<T>>>(
        &self,
        request: impl Fn() -> F,
        is_forbidden: impl Fn(&kube::Result<T>) -> bool,
        is_outage: fn(&T) -> bool,
    ) -> Answer<kube::Result<T>> {
        let mut result = request().await;
        // A server that has just started forbids all, until it has read its roles. It may have done so by now.
        if is_forbidden(&result) {
            if !self.is_ready().await {
                return Answer::Unavailable(result);
            }
            result = request().await;
        }
        if result.as_ref().map_or_else(outage::may_pass, is_outage) {
            Answer::Unavailable(result)
        } else {
            Answer::Final(result)
        }
    }

    async fn until_final<T, F: Future<Output = Answer<T>>>(&self, attempt: impl Fn() -> F) -> T {
        let last = retry(self.patience(), attempt, |answer| matches!(answer, Answer::Unavailable(_))).await;
        let (Answer::Final(result) | Answer::Unavailable(result)) = last;
        result
    }

    async fn is_ready(&self) -> bool {
        let Ok(request) = http::Request::get("/readyz").body(Vec::new()) else { return false };
        self.client.request_text(request).await.is_ok()
    }
}

/// kube's own text repeats its causes and ends in a debug dump.
pub fn plainly(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) => anyhow::anyhow!("{}", status.message),
        other => anyhow::anyhow!("cannot reach the API server: {}", anyhow::Error::from(other).root_cause()),
    }
}
