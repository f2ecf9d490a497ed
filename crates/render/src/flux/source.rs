//! From a `sourceRef` or `chartRef` to files.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use model::json::Fields;
use serde_json::{Value, json};
use yaml::path;

use super::{SYSTEM, artifact};
use crate::failure::{Failure, Located, Outcome, rule};
use crate::fetch::{Artifact, ChartRequest, Revision, Wanted};
use crate::gitops::{Context, Declared, Index, Known};
use crate::helm::{Chart, Values};
use crate::manifests;
use crate::trace::Written;
use crate::tree::Tree;

/// How many artifacts may be made from one another. It also ends those that name themselves.
const MAX_CHAIN: usize = 8;

/// A source's files, and its `ignore` patterns.
pub(super) struct Fetched {
    pub tree: Tree,
    pub ignore: Option<String>,
}

fn is_bootstrap_source(reference: &Value) -> bool {
    reference["name"] == SYSTEM && (reference["kind"] == "GitRepository" || reference["kind"] == "OCIRepository")
}

/// Whether a source that `declared` needs is not in `index`, or not yet.
pub(crate) fn awaits_source(declared: &Declared, index: &Index) -> bool {
    let spec = declared.spec();
    let references = [spec.get("sourceRef"), spec.get("chartRef"), spec["chart"]["spec"].get("sourceRef")];
    let mut pending: Vec<_> = references.into_iter().flatten().map(|one| (one.clone(), &declared.namespace)).collect();
    let mut seen = HashSet::new();
    while let Some((reference, namespace)) = pending.pop() {
        match index.referenced(&reference, namespace) {
            None if !is_bootstrap_source(&reference) => return true,
            Some(source) if seen.insert(std::ptr::from_ref(source)) => {
                let spec = &source.object.value["spec"];
                let named = spec["sources"].items().iter().chain(spec.get("sourceRef")).cloned();
                let included = spec["include"].items().iter();
                let included = included.map(|one| json!({"kind": "GitRepository", "name": one["repository"]["name"]}));
                pending.extend(named.chain(included).map(|next| (next, &source.namespace)));
            }
            _ => {}
        }
    }
    false
}

/// `failure` to find a path in the source that `reference` names, in doubt if that follows another branch.
pub(super) fn at_revision(context: &Context, failure: Failure, reference: &Value, namespace: &str) -> Failure {
    let spec_of = |reference: &Value, namespace: &str| {
        context.index.referenced(reference, namespace).map_or(&Value::Null, |source| &source.object.value["spec"])
    };
    let (spec, own) =
        (spec_of(reference, namespace), spec_of(&json!({"kind": "GitRepository", "name": SYSTEM}), SYSTEM));
    let wanted = revision(&spec["ref"]).to_string();
    if reference["kind"] != "GitRepository" || wanted == revision(&own["ref"]).to_string() {
        return failure;
    }
    context.at_revision(failure, spec["url"].text().unwrap_or_default(), &wanted)
}

/// Whether `reference` is known to mean this checkout.
pub(crate) fn is_checkout(context: &Context, reference: &Value, namespace: &str) -> bool {
    match context.index.referenced(reference, namespace) {
        Some(source) => source.object.value["spec"]["url"].text().is_some_and(|url| context.is_own(url)),
        None => is_bootstrap_source(reference),
    }
}

fn find<'a>(context: &'a Context, reference: &Written, namespace: &str) -> Outcome<&'a Known> {
    context.index.referenced(&reference.value, namespace).ok_or_else(|| {
        let part = |key: &str| reference.value[key].text();
        let Some((kind, name)) = part("kind").zip(part("name")) else {
            return Failure::broken(rule::INVALID, "a source is named by its `kind` and `name`")
                .at(reference.place.here());
        };
        let message =
            format!("there is no {kind} `{name}` in the namespace {}", part("namespace").unwrap_or(namespace));
        let failure = Failure::broken(rule::MISSING_SOURCE, message).at(reference.place.of(&path!["name"]));
        match context.index.namespace_of(kind, name) {
            Some(other) => failure.hint(format!("there is one in {other}")),
            None if context.has_gaps => failure.doubted("a unit that did not render may hold it"),
            None => failure.hint("add it to a Kustomization"),
        }
    })
}

/// The files of the source that `reference` names.
pub(super) fn files<'a>(
    context: &'a Context,
    reference: &'a Written,
    namespace: &'a str,
    depth: usize,
) -> BoxFuture<'a, Outcome<Fetched>> {
    async move {
        let session = &context.session;
        let spec = context.index.referenced(&reference.value, namespace).map(|source| &source.object.value["spec"]);
        let ignore = spec.and_then(|spec| spec["ignore"].text()).map(str::to_owned);
        let includes = spec.is_some_and(|spec| !spec["include"].items().is_empty());
        if is_checkout(context, &reference.value, namespace) && !includes {
            let tree = match reference.value["kind"] == "OCIRepository" {
                true => session.checkout.as_artifact_with(&context.entry),
                false => session.checkout.clone(),
            };
            return Ok(Fetched { tree, ignore });
        }
        let source = find(context, reference, namespace)?;
        let spec = Written::of(&source.object).get("spec");
        let url = spec.value["url"].text().unwrap_or_default();
        // With the depth in it, a source that is made from itself does not wait for itself.
        let key = format!("{} {} {} {depth}", reference.value["kind"], reference.value["name"], source.namespace);
        let tree = match source.object.value["kind"].as_str().unwrap_or_default() {
            _ if depth > MAX_CHAIN => Err(Failure::broken(
                rule::CYCLE,
                format!("these sources are made from each other, or in a chain longer than the limit of {MAX_CHAIN}"),
            )),
            "GitRepository" => match context.repository(url, &revision(&spec.value["ref"])).await {
                Ok(tree) if includes => {
                    let assemble = artifact::with_includes(context, tree, &spec, &source.namespace, depth);
                    context.assembled.once(key, assemble).await
                }
                other => other,
            },
            "OCIRepository" => session.fetcher.artifact(&oci_artifact(&spec.value)).await,
            "ArtifactGenerator" => {
                let assemble = artifact::generate(context, &spec, &source.namespace, &reference.value["name"], depth);
                context.assembled.once(key, assemble).await
            }
            other => Err(Failure::unknown(format!("the content of a {other} is not fetched"))),
        };
        Ok(Fetched { tree: tree.at(|| spec.place.of(&path!["url"]))?, ignore })
    }
    .boxed()
}

fn revision(reference: &Value) -> Revision {
    let given = |key: &str| reference[key].given();
    let named = given("commit").or(given("name")).map(Revision::Named);
    named.or(given("semver").map(Revision::Range)).unwrap_or_else(|| {
        let branch = || format!("refs/heads/{}", given("branch").as_deref().unwrap_or("master"));
        Revision::Named(given("tag").map_or_else(branch, |tag| format!("refs/tags/{tag}")))
    })
}

fn oci_artifact(spec: &Value) -> Artifact {
    let given = |key: &str| spec["ref"][key].given();
    let wanted = match (given("digest"), given("semver")) {
        (Some(digest), _) => Wanted::Digest { digest, tag: given("tag") },
        (None, Some(range)) => Wanted::Range { range, filter: given("semverFilter") },
        (None, None) => match given("tag").as_deref().unwrap_or("latest").split_once('@') {
            Some((tag, digest)) => Wanted::Digest { digest: digest.to_owned(), tag: Some(tag.to_owned()) },
            None => Wanted::Tag(given("tag").unwrap_or_else(|| "latest".to_owned())),
        },
    };
    Artifact {
        url: spec["url"].text().unwrap_or_default().trim_end_matches('/').to_owned(),
        wanted,
        insecure: spec["insecure"].is_true(),
        media_type: spec["layerSelector"]["mediaType"].text().map(str::to_owned),
    }
}

/// The chart of a HelmRelease.
pub(super) async fn chart(context: &Context, spec: &Written, namespace: &str) -> Outcome<Arc<Chart>> {
    let (session, reference) = (&context.session, spec.get("chartRef"));
    if reference.value.is_null() == spec.value["chart"].is_null() {
        return Err(Failure::broken(rule::INVALID, "a HelmRelease takes exactly one of `chart` and `chartRef`")
            .at(spec.place.here()));
    }
    if reference.value.is_null() {
        return of_helm_chart(context, &spec.part(&path!["chart", "spec"]), namespace).await;
    }
    let source = find(context, &reference, namespace)?;
    let source_spec = Written::of(&source.object).get("spec");
    match reference.value["kind"].as_str() {
        Some("HelmChart") => of_helm_chart(context, &source_spec, &source.namespace).await,
        Some("OCIRepository") => {
            let request = ChartRequest::Oci(oci_artifact(&source_spec.value));
            let (chart, digest) = Chart::fetch(session, &request).await.at(|| source_spec.place.of(&path!["url"]))?;
            // Flux puts the digest in the version, so that pushing the same tag again is an upgrade.
            let Some(digits) = digest.as_deref().and_then(|digest| digest.strip_prefix("sha256:")?.get(..12)) else {
                return Ok(chart);
            };
            let release = chart.version.trim_start_matches('v').split('+').next().unwrap_or_default();
            chart.with_version(session, format!("{release}+{digits}")).await
        }
        _ => {
            let tree = files(context, &reference, namespace, 0).await?.tree;
            let holds_chart =
                |name: &std::path::Path, is_folder| is_folder && tree.root().join(name).join("Chart.yaml").is_file();
            let inner = tree
                .walk(tree.root(), holds_chart)?
                .into_iter()
                .next()
                .filter(|_| !tree.root().join("Chart.yaml").is_file());
            Chart::load(session, &tree, inner.as_ref().map_or(tree.root(), |found| &found.real))
                .await
                .at(|| reference.place.here())
        }
    }
}

/// The chart that the spec of a HelmChart describes.
async fn of_helm_chart(context: &Context, spec: &Written, namespace: &str) -> Outcome<Arc<Chart>> {
    let (session, reference) = (&context.session, spec.get("sourceRef"));
    let at_name = || spec.place.of(&path!["chart"]);
    let name = spec.value["chart"]
        .text()
        .ok_or_else(|| Failure::broken(rule::INVALID, "`chart` names no chart").at(at_name()))?;
    let (chart, repository) = if reference.value["kind"] == "HelmRepository" {
        let repository = &find(context, &reference, namespace)?.object.value["spec"];
        let version = spec.value["version"].scalar();
        let mut request = ChartRequest::new(repository["url"].text().unwrap_or_default(), name, version.as_deref());
        if let ChartRequest::Oci(artifact) = &mut request {
            artifact.insecure = repository["insecure"].is_true();
        }
        let named = if version.is_some() { "version" } else { "chart" };
        (Chart::fetch(session, &request).await.at(|| spec.place.of(&path![named]))?.0, None)
    } else {
        let tree = files(context, &reference, namespace, 0).await?.tree;
        let path = tree.locate(name).map_err(|failure| at_revision(context, failure, &reference.value, namespace));
        (Chart::load(session, &tree, &path.at(at_name)?).await.at(at_name)?, Some(tree))
    };
    let mut files = spec.get("valuesFiles").items();
    files.splice(..0, Some(spec.get("valuesFile")).filter(|file| file.value.is_string()));
    if files.is_empty() {
        return Ok(chart);
    }
    // They are named from the top of the source, which for a packed chart is the chart.
    let tree = repository.map_or_else(|| Tree::foreign(&chart.folder), Ok)?;
    let mut defaults = Values::default();
    for file in files {
        match tree.locate(file.value.text().unwrap_or_default()) {
            Err(failure) if failure.is(rule::MISSING_FILE) && spec.value["ignoreMissingValuesFiles"].is_true() => {}
            real => {
                let real = real.at(|| file.place.here())?;
                let lines = tree.lines(&real, &file.place);
                defaults.add_documents(manifests::as_text(&tree.read(&real)?, &lines)?, &lines)?;
            }
        }
    }
    chart.with_defaults(session, &defaults.merged).await
}
