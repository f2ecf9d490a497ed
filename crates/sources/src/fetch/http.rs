//! Downloads within a size limit, with failures sorted into the repository's and the network's.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, RequestBuilder, Response, StatusCode};
use sha2::{Digest, Sha256};
use url::Url;

use crate::failure::{Failure, Outcome, rule};
use crate::limits::too_large;

const MAX_BYTES: usize = yaml::MAX_BYTES;
const TIMEOUT: Duration = Duration::from_secs(300);
const ATTEMPTS: u32 = 3;

/// A user name and password.
pub(super) type Login = (String, String);

/// A client that is set up on first use: reading the system's certificates takes longer than a warm render.
#[derive(Default)]
pub(super) struct Http(OnceLock<Result<Client, String>>);

impl Http {
    pub fn get(&self, url: &str) -> Outcome<RequestBuilder> {
        let Some(parsed) = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme())) else {
            return Err(Failure::unknown(format!("`{}` is not fetched: it is no http or https address", shown(url))));
        };
        let client = self.0.get_or_init(|| programs::http_client().map_err(|error| format!("{error:#}")));
        Ok(client.as_ref().map_err(Failure::unknown)?.get(parsed).timeout(TIMEOUT))
    }

    pub async fn download(&self, url: &str, login: Option<&Login>) -> Outcome<Vec<u8>> {
        body(send(url, || Ok(with_login(self.get(url)?, login))).await?, url).await
    }
}

pub(super) fn with_login(request: RequestBuilder, login: Option<&Login>) -> RequestBuilder {
    match login {
        Some((user, password)) => request.basic_auth(user, Some(password)),
        None => request,
    }
}

/// Sends a request, again after a server's passing fault or a broken connection.
pub(super) async fn send(url: &str, request: impl Fn() -> Outcome<RequestBuilder>) -> Outcome<Response> {
    let mut attempts = 1;
    loop {
        let answer = programs::send(request()?).await;
        let is_passing = answer.as_ref().map_or_else(
            |error| !error.is_connect() && !error.is_timeout(),
            |answer| answer.status().is_server_error(),
        );
        if !is_passing || attempts == ATTEMPTS {
            return answer.map_err(|error| unreachable(url, error));
        }
        tokio::time::sleep(Duration::from_millis(200) * attempts).await;
        attempts += 1;
    }
}

pub(super) async fn body(mut response: Response, url: &str) -> Outcome<Vec<u8>> {
    match response.status() {
        status if status.is_success() => {}
        StatusCode::NOT_FOUND | StatusCode::GONE => {
            return Err(Failure::broken(rule::MISSING_SOURCE, format!("{} does not exist", shown(url))));
        }
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            return Err(Failure::unknown(format!("{} answers {status}", shown(url)))
                .hint("log in with `helm registry login`, `docker login` or `helm repo add --username`"));
        }
        status => return Err(Failure::unknown(format!("{} answers {status}", shown(url)))),
    }
    let mut bytes = Vec::new();
    let mut size = response.content_length().unwrap_or_default();
    while size <= MAX_BYTES as u64 {
        let Some(chunk) = response.chunk().await.map_err(|error| unreachable(url, error))? else { return Ok(bytes) };
        bytes.extend_from_slice(&chunk);
        size = bytes.len() as u64;
    }
    Err(too_large(&shown(url), MAX_BYTES))
}

fn unreachable(url: &str, error: reqwest::Error) -> Failure {
    let error = anyhow::Error::from(error.without_url());
    Failure::unknown(format!("cannot reach {}: {}", shown(url), error.root_cause()))
}

/// The address without the credentials that it may carry.
pub(super) fn shown(url: &str) -> String {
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

pub(super) fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
