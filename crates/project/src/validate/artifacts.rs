//! Checks `kubernetes.artifacts` and its mirrors.

use url::Url;
use yaml::{Segment, path};

use crate::problem::Problems;
use crate::{Artifacts, Mirrors, Release, Spec};

impl Spec {
    pub(crate) fn validate_artifacts(&self, problems: &mut Problems) {
        let (mirrors, version) = (&self.kubernetes.mirrors, self.kubernetes.version_or_default());
        if self.kubernetes.has_own_distribution() {
            return;
        }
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
