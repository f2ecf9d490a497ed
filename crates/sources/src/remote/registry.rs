//! Reading manifests, blobs and tags from OCI registries, for charts, artifacts and images alike.
//!
//! `oci-client` makes its own requests: it drops `Retry-After`, and reads manifests, tags and tokens of any size.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use docker_credential::DockerCredential;
use model::json::Fields;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LINK, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;
use tokio::task::spawn_blocking;
use url::{Host, Url, form_urlencoded};

use super::credentials::{self, DOCKER_HUB};
use super::http::{self, Answer, Http, Login};
use crate::lock::is_digest;
use crate::{Failure, Memo, Outcome};

/// A registry answers 404 for a manifest of a type that is not accepted.
const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_TAG_PAGES: usize = 200;

/// What the requests of one run share, so that a credential helper and a token service are not asked for each.
#[derive(Default)]
pub(crate) struct Registries {
    pub http: Http,
    /// By host.
    credentials: Memo<Arc<Option<DockerCredential>>>,
    /// By repository.
    authorizations: Mutex<HashMap<String, Authorization>>,
}

#[derive(Clone)]
enum Authorization {
    Basic(Login),
    Bearer(String),
}

/// One name in a registry.
pub(crate) struct Repository<'a> {
    registries: &'a Registries,
    /// `oci://HOST/NAME`.
    url: &'a str,
    /// As the user logged in to it.
    host: &'a str,
    name: &'a str,
    /// `…/v2/NAME/`.
    base: Url,
    insecure: bool,
}

impl Registries {
    /// The repository at `oci://HOST/NAME`. An `insecure` one speaks plain HTTP.
    pub fn repository<'a>(&'a self, url: &'a str, insecure: bool) -> Outcome<Repository<'a>> {
        let invalid = || Failure::invalid(format!("`{}` is not of the form oci://HOST/NAME", http::shown(url)));
        let (host, name) = url.strip_prefix("oci://").and_then(|rest| rest.split_once('/')).ok_or_else(invalid)?;
        let (api, name) = (if DOCKER_HUB.contains(&host) { DOCKER_HUB[2] } else { host }, name.trim_matches('/'));
        let mut base = Url::parse(&format!("https://{api}/v2/{name}/")).map_err(|_| invalid())?;
        let is_loopback = match base.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            other => other == Some(Host::Domain("localhost")),
        };
        if insecure || is_loopback {
            let _ = base.set_scheme("http");
        }
        Ok(Repository { registries: self, url, host, name, base, insecure })
    }

    async fn credential(&self, host: &str) -> Outcome<Arc<Option<DockerCredential>>> {
        let owned = host.to_owned();
        let ask = async { Ok(spawn_blocking(move || credentials::stored(&owned)).await.unwrap_or_default().into()) };
        self.credentials.once(host.to_owned(), ask).await
    }
}

impl Repository<'_> {
    /// The digest of the manifest or index that has this `tag`.
    pub async fn digest_of(&mut self, tag: &str) -> Outcome<String> {
        if !tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) || tag.starts_with('.') {
            return Err(Failure::invalid(format!("`{tag}` is no tag")));
        }
        Ok(http::sha256(&self.get(&format!("manifests/{tag}")).await?.body(&format!("{}:{tag}", self.url))?))
    }

    /// A manifest, or an index that lists `manifests` with their platforms.
    pub async fn manifest(&mut self, digest: &str) -> Outcome<Value> {
        Ok(serde_json::from_slice(&self.by_digest("manifests", digest).await?).unwrap_or_default())
    }

    /// The same by a tag or a digest, which the caller has validated. It is not held to any digest.
    pub async fn manifest_of(&mut self, reference: &str) -> Outcome<Value> {
        // What a token service lacks says nothing about the manifest.
        let answer = self
            .get(&format!("manifests/{reference}"))
            .await
            .map_err(|failure| Failure::unknown(failure.to_string()))?;
        // A proxy in front of a registry has a 404 of its own.
        let is_json =
            answer.headers.get(CONTENT_TYPE).is_some_and(|media| media.as_bytes().starts_with(b"application/json"));
        if answer.status == StatusCode::NOT_FOUND
            && !is_json
            && !answer.headers.contains_key("docker-distribution-api-version")
        {
            return Err(Failure::unknown(format!("what answers at {} is no registry", self.host)));
        }
        let body = answer.body(self.url)?;
        serde_json::from_slice(&body).map_err(|_| Failure::unknown(format!("{} sends no manifest", self.url)))
    }

    pub async fn blob(&mut self, digest: &str) -> Outcome<Vec<u8>> {
        self.by_digest("blobs", digest).await
    }

    pub async fn tags(&mut self) -> Outcome<Vec<String>> {
        let (mut tags, mut query) = (Vec::new(), Some(String::new()));
        for _ in 0..MAX_TAG_PAGES {
            let Some(this) = query else { return Ok(tags) };
            let answer = self.get(&format!("tags/list{this}")).await?;
            let link = answer.headers.get(LINK).and_then(|link| link.to_str().ok());
            query = link.and_then(|link| Some(link[link.find('?')?..].split('>').next()?.to_owned()));
            let page: Value = serde_json::from_slice(&answer.body(self.url)?).unwrap_or_default();
            tags.extend(page["tags"].items().iter().filter_map(Fields::scalar));
        }
        Err(Failure::unknown(format!("{} lists more than {MAX_TAG_PAGES} pages of tags", self.url)))
    }

    async fn by_digest(&mut self, kind: &str, digest: &str) -> Outcome<Vec<u8>> {
        let name = format!("{}@{}", self.url, checked(digest)?);
        let content = self.get(&format!("{kind}/{digest}")).await?.body(&name)?;
        if http::sha256(&content) == digest {
            Ok(content)
        } else {
            Err(Failure::unknown(format!("what the registry sends as {name} has another digest")))
        }
    }

    async fn get(&mut self, path: &str) -> Outcome<Answer> {
        let authorizations = || self.registries.authorizations.lock().unwrap_or_else(PoisonError::into_inner);
        // By scheme too: what was given over TLS is not sent without it.
        let known = authorizations().get(self.base.as_str()).cloned();
        let answer = self.send(path, known).await?;
        if answer.status == StatusCode::BAD_REQUEST && !self.insecure && self.base.scheme() == "http" {
            // A registry on this host that wants TLS after all.
            let _ = self.base.set_scheme("https");
            return Box::pin(self.get(path)).await;
        }
        if answer.status != StatusCode::UNAUTHORIZED {
            return Ok(answer);
        }
        let Some(authorization) = self.authorize(&answer).await? else { return Ok(answer) };
        authorizations().insert(self.base.to_string(), authorization.clone());
        self.send(path, Some(authorization)).await
    }

    async fn send(&self, path: &str, authorization: Option<Authorization>) -> Outcome<Answer> {
        let complete = |request: RequestBuilder| {
            let request = request.header(ACCEPT, MANIFESTS);
            match authorization {
                Some(Authorization::Bearer(token)) => request.bearer_auth(token),
                Some(Authorization::Basic(login)) => http::with_login(request, Some(&login)),
                None => request,
            }
        };
        self.registries.http.send(Method::GET, &format!("{}{path}", self.base), complete).await
    }

    /// What meets the challenge of a 401.
    async fn authorize(&self, refusal: &Answer) -> Outcome<Option<Authorization>> {
        let (login, identity_token) = match &*self.registries.credential(self.host).await? {
            Some(DockerCredential::UsernamePassword(user, password)) => (Some((user.clone(), password.clone())), None),
            Some(DockerCredential::IdentityToken(token)) => (None, Some(token.clone())),
            None => (None, None),
        };
        let mut challenge = bearer_challenge(refusal);
        let Some(mut realm) = challenge.remove("realm").and_then(|realm| Url::parse(&realm).ok()) else {
            return Ok(login.map(Authorization::Basic));
        };
        if self.base.scheme() == "https" && realm.scheme() != "https" && (login.is_some() || identity_token.is_some()) {
            return Err(Failure::unknown(format!("{} asks for your login at an address without TLS", self.host)));
        }
        let scope = challenge.remove("scope").unwrap_or_else(|| format!("repository:{}:pull", self.name));
        let mut asked = vec![("scope", scope.as_str())];
        asked.extend(challenge.get("service").map(|service| ("service", service.as_str())));
        let http = &self.registries.http;
        let granted = if let Some(token) = &identity_token {
            asked.extend([("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "hullwright")]);
            let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(asked).finish();
            let with_form =
                |request: RequestBuilder| request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
            http.send(Method::POST, realm.as_str(), with_form).await?.body(realm.as_str())?
        } else {
            realm.query_pairs_mut().extend_pairs(asked);
            http.download(realm.as_str(), login.as_ref()).await?
        };
        let granted: Value = serde_json::from_slice(&granted).unwrap_or_default();
        let token = granted["token"].text().or(granted["access_token"].text());
        Ok(token.map(|token| Authorization::Bearer(token.to_owned())))
    }
}

/// The parameters of the `Bearer` challenge, which says where to ask for a token.
fn bearer_challenge(refusal: &Answer) -> HashMap<String, String> {
    let headers = refusal.headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok());
    let mut challenges = headers.flat_map(http_auth::ChallengeParser::new).flatten();
    let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    let parameters = bearer.into_iter().flat_map(|challenge| challenge.params);
    parameters.map(|(name, value)| (name.to_ascii_lowercase(), value.to_unescaped())).collect()
}

pub(crate) fn checked(digest: &str) -> Outcome<&str> {
    let is_one = digest.starts_with("sha256:") && is_digest(digest);
    if is_one { Ok(digest) } else { Err(Failure::invalid(format!("`{digest}` is no SHA-256 digest"))) }
}
