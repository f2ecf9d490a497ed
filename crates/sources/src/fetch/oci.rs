//! Pulling one layer from an OCI registry.

use std::fmt;
use std::sync::LazyLock;

use docker_credential::DockerCredential;
use regex::Regex;
use reqwest::header::{ACCEPT, LINK, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use serde_json::Value;
use url::{Host, Url};

use super::http::{self, Http, Login};
use super::lock::{Pin, is_digest};
use super::{helm_repository, versions};
use crate::failure::{Failure, Outcome, rule};
use crate::json::Fields;

const MANIFESTS: &str =
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";
const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const MAX_TAG_PAGES: usize = 200;

#[derive(Debug, Clone)]
pub(crate) struct Artifact {
    /// `oci://HOST/NAME`.
    pub url: String,
    pub wanted: Wanted,
    /// Whether the registry speaks plain HTTP.
    pub insecure: bool,
    /// Of the layer. By default a chart's, or else the first.
    pub media_type: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Wanted {
    Tag(String),
    /// The newest tag in a range of versions, among those that match a pattern.
    Range {
        range: String,
        filter: Option<String>,
    },
    /// A tag beside a digest is only a note.
    Digest {
        digest: String,
        tag: Option<String>,
    },
}

impl Wanted {
    pub(super) fn version(&self) -> Option<&str> {
        match self {
            Self::Tag(version) | Self::Range { range: version, .. } => Some(version),
            Self::Digest { tag, .. } => tag.as_deref(),
        }
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range { range, filter: Some(filter) } => write!(f, "{range} matching {filter}"),
            Self::Tag(text) | Self::Range { range: text, .. } | Self::Digest { digest: text, .. } => f.write_str(text),
        }
    }
}

/// The manifest that `artifact` stands for now.
pub(super) async fn resolve(http: &Http, artifact: &Artifact) -> Outcome<Pin> {
    let mut registry = Registry::new(http, artifact)?;
    let tag = match &artifact.wanted {
        Wanted::Digest { digest, tag } => return Ok(Pin { version: tag.clone(), digest: checked(digest)?.to_owned() }),
        Wanted::Tag(tag) => tag.clone(),
        Wanted::Range { range, filter } => {
            // Not every registry lets its tags be listed, so one version is asked for by name first.
            if versions::is_exact(range)
                && let Ok(pin) = registry.pin(range).await
            {
                return Ok(pin);
            }
            let filter = Regex::new(filter.as_deref().unwrap_or_default());
            let filter =
                filter.map_err(|_| Failure::broken(rule::INVALID, "`semverFilter` is no regular expression"))?;
            let tags: Vec<_> = registry
                .tags()
                .await?
                .iter()
                .filter(|tag| filter.is_match(tag))
                .map(|tag| tag.replace('_', "+"))
                .collect();
            versions::choose(range, tags.iter().map(String::as_str), &artifact.url)?.to_owned()
        }
    };
    registry.pin(&tag).await
}

/// The wanted layer of the manifest with this `digest`. Both are checked against their digests.
pub(super) async fn layer(http: &Http, artifact: &Artifact, digest: &str) -> Outcome<Vec<u8>> {
    let mut registry = Registry::new(http, artifact)?;
    let manifest: Value = serde_json::from_slice(&registry.by_digest("manifests", digest).await?).unwrap_or_default();
    let layers = manifest["layers"].items();
    let of_type = layers.iter().find(|layer| layer["mediaType"] == artifact.media_type.as_deref().unwrap_or(CHART));
    let Some(layer) = of_type.or(layers.first().filter(|_| artifact.media_type.is_none())) else {
        let kind = artifact.media_type.as_deref().unwrap_or("any type");
        return Err(Failure::broken(rule::MISSING_SOURCE, format!("{} has no layer of {kind}", artifact.url)));
    };
    registry.by_digest("blobs", layer["digest"].text().unwrap_or_default()).await
}

fn checked(digest: &str) -> Outcome<&str> {
    let is_one = digest.starts_with("sha256:") && is_digest(digest);
    if is_one { Ok(digest) } else { Err(Failure::broken(rule::INVALID, format!("`{digest}` is no SHA-256 digest"))) }
}

struct Registry<'a> {
    http: &'a Http,
    artifact: &'a Artifact,
    /// As the user logged in to it.
    host: &'a str,
    /// `…/v2/NAME/`.
    base: Url,
    login: Option<Login>,
    token: Option<String>,
}

impl<'a> Registry<'a> {
    fn new(http: &'a Http, artifact: &'a Artifact) -> Outcome<Self> {
        let invalid = || {
            Failure::broken(
                rule::INVALID,
                format!("`{}` is not of the form oci://HOST/NAME", http::shown(&artifact.url)),
            )
        };
        let (host, name) =
            artifact.url.strip_prefix("oci://").and_then(|rest| rest.split_once('/')).ok_or_else(invalid)?;
        // The one registry whose API is not at the name that it goes by.
        let api = if host == "docker.io" { format!("index.{host}") } else { host.to_owned() };
        let mut base = Url::parse(&format!("https://{api}/v2/{}/", name.trim_matches('/'))).map_err(|_| invalid())?;
        let is_loopback = match base.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            other => other == Some(Host::Domain("localhost")),
        };
        if artifact.insecure || is_loopback {
            let _ = base.set_scheme("http");
        }
        Ok(Self { http, artifact, host, base, login: None, token: None })
    }

    async fn send(&self, url: &str) -> Outcome<Response> {
        http::send(url, || {
            let request = self.http.get(url)?.header(ACCEPT, MANIFESTS);
            Ok(match &self.token {
                Some(token) => request.bearer_auth(token),
                None => http::with_login(request, self.login.as_ref()),
            })
        })
        .await
    }

    async fn get(&mut self, path: &str) -> Outcome<Response> {
        let url = format!("{}{path}", self.base);
        let answer = self.send(&url).await?;
        if answer.status() == StatusCode::BAD_REQUEST && !self.artifact.insecure && self.base.scheme() == "http" {
            // A registry on this host that wants TLS after all.
            let _ = self.base.set_scheme("https");
            return Box::pin(self.get(path)).await;
        }
        if answer.status() != StatusCode::UNAUTHORIZED {
            return Ok(answer);
        }
        let host = self.host.to_owned();
        let call = engine::log::Call::start(format_args!("run the credential helper for {host}, if there is one"));
        self.login = tokio::task::spawn_blocking(move || login(&host)).await.ok().flatten();
        call.end(if self.login.is_some() { "a login" } else { "no login" });
        let challenge =
            answer.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if let Some(realm) = token_address(challenge) {
            let granted: Value =
                serde_json::from_slice(&self.http.download(realm.as_str(), self.login.as_ref()).await?)
                    .unwrap_or_default();
            self.token = granted["token"].text().or(granted["access_token"].text()).map(str::to_owned);
        }
        self.send(&url).await
    }

    async fn pin(&mut self, version: &str) -> Outcome<Pin> {
        let tag = version.replace('+', "_");
        if !tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) || tag.starts_with('.') {
            return Err(Failure::broken(rule::INVALID, format!("`{version}` is no tag")));
        }
        let manifest =
            http::body(self.get(&format!("manifests/{tag}")).await?, &format!("{}:{tag}", self.artifact.url)).await?;
        Ok(Pin { version: Some(version.to_owned()), digest: http::sha256(&manifest) })
    }

    async fn by_digest(&mut self, kind: &str, digest: &str) -> Outcome<Vec<u8>> {
        let name = format!("{}@{}", self.artifact.url, checked(digest)?);
        let content = http::body(self.get(&format!("{kind}/{digest}")).await?, &name).await?;
        if http::sha256(&content) == digest {
            Ok(content)
        } else {
            Err(Failure::unknown(format!("what the registry sends as {name} has another digest")))
        }
    }

    async fn tags(&mut self) -> Outcome<Vec<String>> {
        let (mut tags, mut query) = (Vec::new(), Some(String::new()));
        for _ in 0..MAX_TAG_PAGES {
            let Some(this) = query else { return Ok(tags) };
            let answer = self.get(&format!("tags/list{this}")).await?;
            let link = answer.headers().get(LINK).and_then(|link| link.to_str().ok());
            query = link.and_then(|link| Some(link[link.find('?')?..].split('>').next()?.to_owned()));
            let page: Value =
                serde_json::from_slice(&http::body(answer, &self.artifact.url).await?).unwrap_or_default();
            tags.extend(page["tags"].items().iter().filter_map(Fields::scalar));
        }
        Err(Failure::unknown(format!("{} lists more than {MAX_TAG_PAGES} pages of tags", self.artifact.url)))
    }
}

/// Where a `Bearer` challenge says to ask for a token.
fn token_address(challenge: &str) -> Option<Url> {
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(\w+)="([^"]*)""#).expect("a valid pattern"));
    challenge.get(..6).filter(|scheme| scheme.eq_ignore_ascii_case("bearer"))?;
    let parameters: Vec<_> = PARAMETER.captures_iter(challenge).map(|found| found.extract::<2>().1).collect();
    let realm = parameters.iter().find(|[name, _]| *name == "realm")?[1];
    let asked =
        parameters.iter().filter(|[name, _]| ["service", "scope"].contains(name)).map(|[name, value]| (name, value));
    Url::parse_with_params(realm, asked).ok()
}

/// What `helm registry login` or `docker login` stored for `host`.
fn login(host: &str) -> Option<Login> {
    let of_helm = || {
        let file =
            std::fs::File::open(helm_repository::helm_setting("HELM_REGISTRY_CONFIG", "registry/config.json")?).ok()?;
        docker_credential::get_credential_from_reader(file, host).ok()
    };
    let login = match of_helm().or_else(|| docker_credential::get_credential(host).ok())? {
        DockerCredential::UsernamePassword(user, password) => (user, password),
        DockerCredential::IdentityToken(token) => ("<token>".to_owned(), token),
    };
    engine::secrets::register(&login.1);
    Some(login)
}
