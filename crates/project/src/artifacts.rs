//! Where nodes get Kubernetes from.

use indexmap::IndexMap;
use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Serialize};
use url::Url;
use yaml::{Segment, path};

use crate::problem::Problems;
use crate::{Provider, Release, Spec, UPSTREAM_KUBERNETES};

/// A source of Kubernetes for nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Artifacts {
    /// The Kubernetes project's binaries, pushed over SSH, and its images, pulled by the nodes.
    Upstream,
    /// Images assembled from conda-forge and Debian packages, pushed over SSH.
    Packages,
}

/// Stand-ins for the places that binaries and images come from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Mirrors {
    /// The URL of a copy of the Kubernetes project's releases, with `v<version>/bin/linux/…` below it.
    pub binaries: Option<String>,
    /// For each registry, the URL of one that nodes ask first.
    pub images: IndexMap<String, String>,
}

impl Artifacts {
    /// The version of a new cluster whose project file names none.
    pub fn default_version(self) -> Version {
        match self {
            Self::Upstream => UPSTREAM_KUBERNETES,
            Self::Packages => crate::DEFAULT_KUBERNETES,
        }
    }
}

impl Spec {
    /// Where nodes get their programs and images.
    pub fn artifacts(&self) -> Artifacts {
        self.kubernetes.artifacts.unwrap_or(match self.provider(self.provider_in_use()) {
            Some(Provider::Local(_)) => Artifacts::Packages,
            _ => Artifacts::Upstream,
        })
    }

    pub(crate) fn validate_artifacts(&self, problems: &mut Problems) {
        let (mirrors, version) = (&self.kubernetes.mirrors, self.kubernetes.version_or_default());
        let is_upstream = self.artifacts() == Artifacts::Upstream;
        if is_upstream && (version.major, version.minor) < (1, Release::OLDEST) {
            let message = format!("nodes need Kubernetes 1.{} or later, not {version}", Release::OLDEST);
            problems.add(&path!["kubernetes", "version"], message);
        }
        if self.kubernetes.kubeconfig.is_some() && *mirrors != Mirrors::default() {
            let message = "`mirrors` is for a cluster that hullwright makes, not beside `kubeconfig`";
            problems.add(&path!["kubernetes", "mirrors"], message);
        }
        if let Some(url) = &mirrors.binaries {
            validate_url(url, &path!["kubernetes", "mirrors", "binaries"], problems);
        }
        for (registry, url) in &mirrors.images {
            let here = path!["kubernetes", "mirrors", "images", registry];
            // It names a folder on each node.
            let is_host = registry.starts_with(|first: char| first.is_ascii_alphanumeric())
                && registry.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-:".contains(&byte));
            if !is_host {
                problems
                    .add(&here, format!("`{registry}` is not a registry"))
                    .hint("write the part of an image's name before the first slash");
            }
            validate_url(url, &here, problems);
        }
    }
}

fn validate_url(text: &str, here: &[Segment], problems: &mut Problems) {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.query().is_none()
            && url.fragment().is_none()
            && !text.contains(|letter: char| !letter.is_ascii_graphic() || "\"\\".contains(letter))
    };
    match Url::parse(text).ok().filter(is_plain) {
        None => problems
            .add(here, "this is not a mirror's URL")
            .hint("write http:// or https://, a host and at most a path"),
        Some(url) if !url.username().is_empty() || url.password().is_some() => problems
            .add(here, "a mirror's URL must not hold a login")
            .hint("for binaries, put such a URL in HULLWRIGHT_KUBERNETES_MIRROR"),
        Some(_) => {}
    }
}
