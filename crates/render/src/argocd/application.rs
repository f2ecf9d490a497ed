//! An Application, rendered as Argo CD's repository server renders it.

use std::collections::HashMap;
use std::path::Path;

use engine::{Finding, Refusal};
use model::json::Fields;
use model::{Object, Unit};
use project::ApplierKind;
use serde_json::Value;
use yaml::path;

use super::{directory, helm, repository, wave};
use crate::failure::{Failure, Located, Outcome, rule};
use crate::fetch::{Artifact, ChartRequest, Wanted};
use crate::gitops::{Context, Declared};
use crate::helm::Chart;
use crate::session::{Finished, Job};
use crate::trace::{Place, Written};
use crate::tree::Tree;
use crate::{json, kustomize, manifests};

const TOOLS: [&str; 4] = ["helm", "kustomize", "directory", "plugin"];

/// One of an Application's sources, among the others.
pub(super) struct Source<'a> {
    pub context: &'a Context,
    pub application: &'a Declared,
    pub namespace: &'a str,
    pub all: &'a [Written],
    pub own: Written,
}

pub(crate) async fn render(context: &Context, declared: &Declared) -> Result<Finished, Refusal> {
    let spec = declared.spec();
    let options: Vec<_> = spec["syncPolicy"]["syncOptions"].items().iter().filter_map(Fields::scalar).collect();
    let has = |option: &str| options.iter().any(|given| *given == format!("{option}=true"));
    let kind = if has("ServerSideApply") && !has("Replace") { ApplierKind::Server } else { ApplierKind::Client };
    let unit = Unit {
        namespace: spec["destination"]["namespace"].text().unwrap_or("default").to_owned(),
        create_namespace: has("CreateNamespace"),
        ..declared.unit(super::applier(kind))
    };
    let mut job = declared.job(context);
    job.depends_on(options.join(","));
    let objects = objects(&mut job, context, declared, &unit.namespace).await;
    job.finish(unit, objects)
}

async fn objects(job: &mut Job, context: &Context, application: &Declared, namespace: &str) -> Outcome<Vec<Object>> {
    let spec = Written::of(&application.object).get("spec");
    let mut all = spec.get("sources").items();
    if all.is_empty() {
        let source = spec.get("source");
        let dry = spec.part(&path!["sourceHydrator", "drySource"]);
        all.extend([source, dry].into_iter().find(|source| source.value.is_object()));
    }
    if all.is_empty() {
        return Err(Failure::broken(rule::INVALID, "an Application needs `source` or `sources`").at(spec.place.here()));
    }
    let (mut objects, mut positions) = (Vec::<Object>::new(), HashMap::new());
    for own in all.clone() {
        let place = own.place.clone();
        let source = Source { context, application, namespace, all: &all, own };
        for mut object in source.render(job).await.at(|| place.here())? {
            if !classify(&mut object) {
                continue;
            }
            let mut key = object.key();
            key.namespace.get_or_insert_with(|| namespace.to_owned());
            let is_named = object.value["metadata"]["name"].is_string();
            match positions.get(&key).filter(|_| is_named) {
                Some(&position) => {
                    let earlier: &mut Object = &mut objects[position];
                    let message = format!(
                        "{key} is rendered twice, and Argo CD keeps only this one; the other is at {}",
                        earlier.locate(&[])
                    );
                    job.warn(Finding {
                        object: Some(key.to_string()),
                        ..Finding::warning(rule::REPEATED_OBJECT, message).at(object.locate(&[]))
                    });
                    *earlier = object;
                }
                None => {
                    positions.insert(key, objects.len());
                    objects.push(object);
                }
            }
        }
    }
    objects.sort_by_cached_key(|object| (phase(&object.value), wave(&object.value)));
    Ok(objects)
}

/// Argo CD drops a tool's block that sets nothing, and then tells the tool by the folder's files.
fn names_tool(source: &Value, tool: &str) -> bool {
    fn is_zero(value: &Value) -> bool {
        match value {
            Value::Object(fields) => fields.values().all(is_zero),
            Value::Array(items) => items.is_empty(),
            other => other.is_null() || *other == false || other == "",
        }
    }
    source[tool].is_object() && (tool == "plugin" || !is_zero(&source[tool]))
}

fn hooks(object: &Value) -> Vec<&str> {
    let annotations = &object["metadata"]["annotations"];
    let named = annotations["argocd.argoproj.io/hook"].text().or(annotations["helm.sh/hook"].text());
    named.into_iter().flat_map(|names| names.split(',')).map(str::trim).filter(|name| *name != "crd-install").collect()
}

/// Flags hooks, and says whether Argo CD would ever apply `object`.
fn classify(object: &mut Object) -> bool {
    let hooks = hooks(&object.value);
    let is_never_run = |name: &&str| *name == "Skip" || name.starts_with("test") || name.ends_with("-rollback");
    let is_applied = hooks.is_empty() || !hooks.iter().all(is_never_run);
    // Argo CD applies a chart's CRDs like any other object.
    (object.hook, object.from_crds_folder) = (!hooks.is_empty(), false);
    is_applied
}

/// Before the sync, in it, or after it.
fn phase(object: &Value) -> u8 {
    let of_hook = |name: &str| match name {
        "PreSync" | "pre-install" | "pre-upgrade" => 0,
        "Sync" => 1,
        _ => 2,
    };
    hooks(object).into_iter().map(of_hook).min().unwrap_or(1)
}

impl Source<'_> {
    async fn render(mut self, job: &mut Job) -> Outcome<Vec<Object>> {
        let session = &self.context.session;
        let (own, at) = (self.own.value.clone(), self.own.place.clone());
        let url = own["repoURL"].text().ok_or_else(|| Failure::broken(rule::INVALID, "a source needs a `repoURL`"))?;
        let version = own["targetRevision"].given();
        if let Some(name) = own["chart"].text() {
            // A registry is written without its scheme, or with the chart's name at its end.
            let request = match url.strip_prefix("oci://") {
                Some(_) if url.ends_with(&format!("/{name}")) => ChartRequest::at(url, version.as_deref()),
                None if !url.contains("://") => ChartRequest::new(&format!("oci://{url}"), name, version.as_deref()),
                _ => ChartRequest::new(url, name, version.as_deref()),
            };
            let (chart, _) = Chart::fetch(session, &request).await.at(|| at.of(&path!["chart"]))?;
            let tree = Tree::foreign(&chart.folder)?;
            return helm::render(job, &self, chart, &tree, tree.root()).await;
        }
        let Some(path) = own["path"].text().or(own["ref"].is_null().then_some(".")) else { return Ok(Vec::new()) };
        let tree = self.files(&own).await.at(|| at.of(&path!["repoURL"]))?;
        let elsewhere = |failure| self.context.at_revision(failure, url, version.as_deref().unwrap_or_default());
        let folder = tree.locate(path).map_err(elsewhere).at(|| at.of(&path!["path"]))?;
        if !folder.is_dir() {
            return Err(Failure::broken(rule::INVALID, format!("`{path}` is a file, and Argo CD reads only folders"))
                .at(at.of(&path!["path"])));
        }
        self.apply_overrides(job, &tree, &folder).await?;
        let named: Vec<_> = TOOLS.into_iter().filter(|tool| names_tool(&self.own.value, tool)).collect();
        let has_kustomization = kustomize::file_in(&folder).is_some();
        match named[..] {
            [first, second, ..] => {
                Err(Failure::broken(rule::INVALID, format!("a source cannot have both `{first}` and `{second}`"))
                    .at(at.of(&path![second])))
            }
            ["plugin"] => {
                let name = self.own.value["plugin"]["name"]
                    .text()
                    .map_or("a plugin".to_owned(), |name| format!("the plugin `{name}`"));
                if !has_kustomization {
                    return Err(Failure::unknown(format!("{name} renders this, and no plugin is run"))
                        .at(at.of(&path!["plugin"])));
                }
                job.assume(
                    format!("{name} is assumed to run `kustomize build --enable-helm`"),
                    at.of(&path!["plugin"]),
                );
                super::kustomize::render(job, &self, &tree, &folder).await.map_err(|failure| {
                    match failure.is(rule::MISSING_FILE) && folder.join("Chart.yaml").is_file() {
                        true => failure.doubted("the plugin may write it from the chart beside it"),
                        false => failure,
                    }
                })
            }
            ["kustomize"] if !has_kustomization => {
                Err(Failure::broken(rule::MISSING_FILE, format!("`{path}` has no kustomization file"))
                    .at(at.of(&path!["path"])))
            }
            ["kustomize"] | [] if has_kustomization => super::kustomize::render(job, &self, &tree, &folder).await,
            ["helm"] | [] if !named.is_empty() || folder.join("Chart.yaml").is_file() => {
                let chart = Chart::load(session, &tree, &folder).await.at(|| at.of(&path!["path"]))?;
                helm::render(job, &self, chart, &tree, &folder).await
            }
            _ => directory::read(job, &tree, &folder, &self.own.get("directory")).await,
        }
    }

    /// The files of a git repository, or of an artifact or chart in a registry.
    pub async fn files(&self, source: &Value) -> Outcome<Tree> {
        let url = source["repoURL"].text().unwrap_or_default();
        if !url.starts_with("oci://") {
            return repository(self.context, url, &source["targetRevision"]).await;
        }
        let version = source["targetRevision"].given();
        let (session, version) = (&self.context.session, version.unwrap_or_else(|| "latest".to_owned()));
        let wanted = match version {
            digest if digest.starts_with("sha256:") => Wanted::Digest { digest, tag: None },
            range if range.contains(['*', '<', '>', '^', '~', ' ']) || range.ends_with(".x") => {
                Wanted::Range { range, filter: None }
            }
            tag => Wanted::Tag(tag),
        };
        let artifact = Artifact { url: url.to_owned(), wanted, insecure: false, media_type: None };
        match Chart::fetch(session, &ChartRequest::Oci(artifact.clone())).await {
            Ok((chart, _)) => Tree::foreign(&chart.folder),
            Err(failure) if failure.is(rule::MISSING_FILE) => session.fetcher.artifact(&artifact).await,
            Err(failure) => Err(failure),
        }
    }

    /// Merges the settings files of the source's folder over the source.
    async fn apply_overrides(&mut self, job: &mut Job, tree: &Tree, folder: &Path) -> Outcome<()> {
        for name in [".argocd-source.yaml".to_owned(), format!(".argocd-source-{}.yaml", self.application.name)] {
            let file = match tree.resolve(folder, name) {
                Err(failure) if failure.is(rule::MISSING_FILE) => continue,
                file => file?,
            };
            let (text, lines) = manifests::read(job, tree, &file, &self.own.place).await?;
            let (over, under) = (manifests::mapping(&text, &lines)?, self.own.place.clone());
            for tool in TOOLS.into_iter().filter(|tool| over.value[tool].is_object()) {
                json::merge(&mut self.own.value[tool], &over.value[tool]);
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
        static VARIABLE: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(r"\$(?:(\$)|\{(\w+)\}|(\w+))").expect("a valid pattern"));
        let given = |key: &str| self.own.value[key].scalar().unwrap_or_default();
        let value = |found: &regex::Captures<'_>| match found
            .iter()
            .skip(1)
            .flatten()
            .next()
            .map_or("", |name| name.as_str())
        {
            "$" => "$".to_owned(),
            "ARGOCD_APP_NAME" => self.application.name.clone(),
            "ARGOCD_APP_NAMESPACE" => self.namespace.to_owned(),
            "ARGOCD_APP_PROJECT_NAME" => self.application.spec()["project"].scalar().unwrap_or_default(),
            "ARGOCD_APP_SOURCE_PATH" => given("path"),
            "ARGOCD_APP_SOURCE_REPO_URL" => given("repoURL"),
            "ARGOCD_APP_SOURCE_TARGET_REVISION" => given("targetRevision"),
            "KUBE_VERSION" => self.context.session.kubernetes_version().to_string(),
            // The commit that Argo CD will see is not made yet.
            name if name.starts_with("ARGOCD_APP_REVISION") => project::PLACEHOLDER.to_owned(),
            _ => String::new(),
        };
        VARIABLE.replace_all(text, value).into_owned()
    }
}
