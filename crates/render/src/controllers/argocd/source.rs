//! One of an Application's sources: its files, its overrides and its build environment.

use std::path::Path;

use model::json::Fields;
use regex::{Captures, regex};
use serde_json::Value;
use sources::{Artifact, ChartRequest, OciRef, Outcome, Tree};

use super::repository;
use crate::controllers::{Context, Declared};
use crate::documents::{Document, Place, manifests};
use crate::rule;
use crate::state::UnitBuilder;
use crate::tools::plain;

pub(super) const TOOLS: [&str; 4] = ["helm", "kustomize", "directory", "plugin"];

/// One of an Application's sources, among the others.
pub(super) struct Source<'a> {
    pub context: &'a Context,
    pub application: &'a Declared,
    pub namespace: &'a str,
    pub all: &'a [Document],
    pub own: Document,
}

impl Source<'_> {
    /// The files of a git repository, or of an artifact or chart in a registry.
    pub async fn files(&self, source: &Value) -> Outcome<Tree> {
        let url = source["repoURL"].text().unwrap_or_default();
        if !url.starts_with("oci://") {
            return repository(self.context, url, &source["targetRevision"]).await;
        }
        let version = source["targetRevision"].given();
        let (renderer, version) = (&self.context.renderer, version.unwrap_or_else(|| "latest".to_owned()));
        let reference = match version {
            digest if digest.starts_with("sha256:") => OciRef::Digest { digest, tag: None },
            range if range.contains(['*', '<', '>', '^', '~', ' ']) || range.ends_with(".x") => {
                OciRef::Range { range, filter: None }
            }
            tag => OciRef::Tag(tag),
        };
        let artifact = Artifact { url: url.to_owned(), reference, insecure: false, media_type: None };
        match renderer.charts.fetch(&ChartRequest::Oci(artifact.clone())).await {
            Ok(chart) => Tree::foreign(&chart.folder),
            Err(failure) if failure.is(rule::MISSING_FILE) => renderer.fetcher.artifact(&artifact).await,
            Err(failure) => Err(failure),
        }
    }

    /// Merges the settings files of the source's folder over the source.
    pub async fn apply_overrides(&mut self, builder: &mut UnitBuilder, tree: &Tree, folder: &Path) -> Outcome<()> {
        for name in [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", self.application.name)] {
            let file = match tree.resolve(folder, name) {
                Err(failure) if failure.is(rule::MISSING_FILE) => continue,
                file => file?,
            };
            let (text, lines) = plain::read_text(builder, tree, &file, &self.own.place).await?;
            let (over, under) = (manifests::mapping(&text, &lines)?, self.own.place.clone());
            for tool in TOOLS.into_iter().filter(|tool| over.value[tool].is_object()) {
                json_patch::merge(&mut self.own.value[tool], &over.value[tool]);
            }
            self.own.place = Place::new(move |path| match over.value.at(path) {
                Some(_) if path.len() > 1 => over.place.of(path),
                _ => under.of(path),
            });
        }
        Ok(())
    }

    /// `text` with the variables of Argo CD's build environment filled in. Others become empty, as there.
    pub fn expand(&self, text: &str) -> String {
        let variable_pattern = regex!(r"\$(?:(\$)|\{(\w+)\}|(\w+))");
        let given = |key: &str| self.own.value[key].scalar().unwrap_or_default();
        let value = |name: &str| match name {
            "$" => "$".to_owned(),
            "ARGOCD_APP_NAME" => self.application.name.clone(),
            "ARGOCD_APP_NAMESPACE" => self.namespace.to_owned(),
            "ARGOCD_APP_PROJECT_NAME" => self.application.spec()["project"].scalar().unwrap_or_default(),
            "ARGOCD_APP_SOURCE_PATH" => given("path"),
            "ARGOCD_APP_SOURCE_REPO_URL" => given("repoURL"),
            "ARGOCD_APP_SOURCE_TARGET_REVISION" => given("targetRevision"),
            "KUBE_VERSION" => self.context.renderer.kubernetes_version().to_string(),
            // The commit that Argo CD will see is not made yet.
            name if name.starts_with("ARGOCD_APP_REVISION") => project::PLACEHOLDER.to_owned(),
            _ => String::new(),
        };
        let fill = |found: &Captures<'_>| value(found.iter().skip(1).flatten().next().map_or("", |name| name.as_str()));
        variable_pattern.replace_all(text, fill).into_owned()
    }
}
