//! Downloads within limits, with failures sorted into the repository's and the network's.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use programs::RateLimited;
use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use tokio::sync::Semaphore;
use url::{Origin, Url};

use crate::limits::too_large;
use crate::{Failure, Outcome, rule};

const MAX_BYTES: usize = yaml::MAX_BYTES;
const TIMEOUT: Duration = Duration::from_secs(300);
/// Requests to one server at a time.
pub(crate) const PARALLEL: usize = 6;

/// A user name and password.
pub(crate) type Login = (String, String);

#[derive(Default)]
pub(crate) struct Http {
    /// Set up on first use: reading the system's certificates takes longer than a warm render.
    client: OnceLock<Result<Client, String>>,
    servers: Mutex<HashMap<Origin, Arc<Server>>>,
}

struct Server {
    slots: Semaphore,
    /// Why it is asked no more. Each request in the queue would otherwise wait as long to learn the same.
    given_up: OnceLock<String>,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// None if it is too large.
    body: Option<Vec<u8>>,
}

impl Http {
    pub async fn download(&self, url: &str, login: Option<&Login>) -> Outcome<Vec<u8>> {
        self.send(Method::GET, url, |request| with_login(request, login)).await?.body(url)
    }

    /// Sends the request that `complete` makes, when the server has a free slot.
    pub async fn send(
        &self,
        method: Method,
        url: &str,
        complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Outcome<Answer> {
        let Some(parsed) = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme())) else {
            return Err(Failure::unknown(format!("`{}` is not fetched: it is no http or https address", shown(url))));
        };
        let client = self.client.get_or_init(|| programs::http_client().map_err(|error| format!("{error:#}")));
        let server = self.server(&parsed);
        let request = complete(client.as_ref().map_err(Failure::unknown)?.request(method, parsed).timeout(TIMEOUT));
        let unreachable = |cause: &str| Failure::unknown(format!("cannot reach {}: {cause}", shown(url)));
        // A request keeps its slot while it waits out a 429, which slows the others down too.
        let _slot = server.slots.acquire().await;
        if let Some(cause) = server.given_up.get() {
            return Err(unreachable(cause));
        }
        let answer = programs::retrying(request, |error| !error.is_connect() && !error.is_timeout(), Answer::read);
        answer.await.map_err(|error| {
            let cause = error.root_cause().to_string();
            let is_silent = |error: &reqwest::Error| error.is_connect() && error.is_timeout();
            if error.is::<RateLimited>() || error.downcast_ref().is_some_and(is_silent) {
                let _ = server.given_up.set(cause.clone());
            }
            unreachable(&cause)
        })
    }

    fn server(&self, url: &Url) -> Arc<Server> {
        let new = || Arc::new(Server { slots: Semaphore::new(PARALLEL), given_up: OnceLock::new() });
        self.servers.lock().unwrap_or_else(PoisonError::into_inner).entry(url.origin()).or_insert_with(new).clone()
    }
}

impl Answer {
    async fn read(mut response: Response) -> anyhow::Result<Self> {
        let mut answer = Self { status: response.status(), headers: response.headers().clone(), body: None };
        let (mut bytes, mut size) = (Vec::new(), response.content_length().unwrap_or_default());
        while answer.status.is_success() && size <= MAX_BYTES as u64 {
            let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? else {
                answer.body = Some(bytes);
                break;
            };
            bytes.extend_from_slice(&chunk);
            size = bytes.len() as u64;
        }
        Ok(answer)
    }

    /// What was asked for, which messages call `name`.
    pub fn body(self, name: &str) -> Outcome<Vec<u8>> {
        let (name, status) = (shown(name), self.status);
        match status {
            _ if status.is_success() => self.body.ok_or_else(|| too_large(&name, MAX_BYTES)),
            StatusCode::NOT_FOUND | StatusCode::GONE => {
                Err(Failure::broken(rule::MISSING_SOURCE, format!("{name} does not exist")))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(Failure::unknown(format!("{name} answers {status}"))
                    .hint("log in with `helm registry login`, `docker login` or `helm repo add --username`"))
            }
            _ => Err(Failure::unknown(format!("{name} answers {status}"))),
        }
    }
}

pub(crate) fn with_login(request: RequestBuilder, login: Option<&Login>) -> RequestBuilder {
    match login {
        Some((user, password)) => request.basic_auth(user, Some(password)),
        None => request,
    }
}

/// The address without the credentials that it may carry.
pub(crate) fn shown(url: &str) -> String {
    match Url::parse(url) {
        Ok(mut parsed)
            if parsed.password().is_some() || (parsed.scheme() != "ssh" && !parsed.username().is_empty()) =>
        {
            let _ = (parsed.set_username(""), parsed.set_password(None));
            parsed.into()
        }
        _ => url.to_owned(),
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", engine::sha256(bytes))
}
