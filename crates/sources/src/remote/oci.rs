//! Which layer of which manifest a chart or artifact in an OCI registry is.

use std::fmt;

use model::json::Fields;
use regex::Regex;
use serde_json::Value;

use super::registry::{Registries, Repository, checked};
use crate::lock::Pin;
use crate::{Failure, Outcome, rule, versions};

const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const MAX_NESTED_INDEXES: usize = 4;

/// A chart or other artifact in a registry.
#[derive(Debug, Clone)]
pub struct Artifact {
    /// `oci://HOST/NAME`.
    pub url: String,
    /// Which of its manifests.
    pub reference: OciRef,
    /// Whether the registry speaks plain HTTP.
    pub insecure: bool,
    /// Of the layer. By default a chart's, or else the first.
    pub media_type: Option<String>,
}

/// The `ref` of an OCIRepository. A `Range` is its newest tag that matches `filter`; a tag beside a digest is a note.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "the names say it")]
pub enum OciRef {
    Tag(String),
    Range { range: String, filter: Option<String> },
    Digest { digest: String, tag: Option<String> },
}

impl Artifact {
    /// The artifact at an `oci://` URL, which may end in a tag or digest.
    pub fn at(url: &str, version: Option<&str>) -> Self {
        let name_starts = url.rfind('/').unwrap_or_default();
        let split =
            |mark| url[name_starts..].find(mark).map(|end| (&url[..name_starts + end], &url[name_starts + end + 1..]));
        let (url, reference) = match (split('@'), split(':')) {
            (Some((_, digest)), Some((url, tag))) => (
                url.split('@').next().unwrap_or(url),
                OciRef::Digest { digest: digest.to_owned(), tag: tag.split_once('@').map(|(tag, _)| tag.to_owned()) },
            ),
            (_, Some((url, tag))) => (url, OciRef::Tag(tag.to_owned())),
            _ => (url, OciRef::Range { range: version.unwrap_or("*").to_owned(), filter: None }),
        };
        Self { url: url.to_owned(), reference, insecure: false, media_type: None }
    }
}

impl OciRef {
    pub(crate) fn version(&self) -> Option<&str> {
        match self {
            Self::Tag(version) | Self::Range { range: version, .. } => Some(version),
            Self::Digest { tag, .. } => tag.as_deref(),
        }
    }
}

impl fmt::Display for OciRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range { range, filter: Some(filter) } => write!(f, "{range} matching {filter}"),
            Self::Tag(text) | Self::Range { range: text, .. } | Self::Digest { digest: text, .. } => f.write_str(text),
        }
    }
}

/// The manifest that `artifact` stands for now.
pub(crate) async fn resolve(registries: &Registries, artifact: &Artifact) -> Outcome<Pin> {
    let mut repository = registries.repository(&artifact.url, artifact.insecure)?;
    let tag = match &artifact.reference {
        OciRef::Digest { digest, tag } => return Ok(Pin { version: tag.clone(), digest: checked(digest)?.to_owned() }),
        OciRef::Tag(tag) => tag.clone(),
        OciRef::Range { range, filter } => {
            // Not every registry lets its tags be listed, so one version is asked for by name first.
            if versions::is_exact(range)
                && let Ok(pin) = pin(&mut repository, range).await
            {
                return Ok(pin);
            }
            let filter = Regex::new(filter.as_deref().unwrap_or_default());
            let filter = filter.map_err(|_| Failure::invalid("`semverFilter` is no regular expression"))?;
            let tags = repository.tags().await?;
            let tags: Vec<_> =
                tags.iter().filter(|tag| filter.is_match(tag)).map(|tag| tag.replace('_', "+")).collect();
            versions::choose(range, tags.iter().map(String::as_str), &artifact.url)?.to_owned()
        }
    };
    pin(&mut repository, &tag).await
}

async fn pin(repository: &mut Repository<'_>, version: &str) -> Outcome<Pin> {
    // A tag cannot hold a `+`, so Helm writes `_`.
    Ok(Pin { version: Some(version.to_owned()), digest: repository.digest_of(&version.replace('+', "_")).await? })
}

/// The wanted layer of the manifest or index with this `digest`. All are checked against their digests.
pub(crate) async fn layer(registries: &Registries, artifact: &Artifact, digest: &str) -> Outcome<Vec<u8>> {
    let mut repository = registries.repository(&artifact.url, artifact.insecure)?;
    let mut manifest = repository.manifest(digest).await?;
    for _ in 0..MAX_NESTED_INDEXES {
        let Some(listed) = chosen(&manifest) else { break };
        manifest = repository.manifest(listed["digest"].text().unwrap_or_default()).await?;
    }
    let layers = manifest["layers"].items();
    let of_type = layers.iter().find(|layer| layer["mediaType"] == artifact.media_type.as_deref().unwrap_or(CHART));
    let Some(layer) = of_type.or(layers.first().filter(|_| artifact.media_type.is_none())) else {
        let kind = artifact.media_type.as_deref().unwrap_or("any type");
        return Err(Failure::broken(rule::MISSING_SOURCE, format!("{} has no layer of {kind}", artifact.url)));
    };
    repository.blob(layer["digest"].text().unwrap_or_default()).await
}

/// The manifest to read, if this is an index. A chart has no platform, and Flux takes linux/amd64 on any machine.
fn chosen(index: &Value) -> Option<&Value> {
    let listed = index["manifests"].items();
    let is_default = |one: &&Value| one["platform"]["os"] == "linux" && one["platform"]["architecture"] == "amd64";
    listed.iter().find(|one| one["platform"].is_null()).or(listed.iter().find(is_default)).or(listed.first())
}
