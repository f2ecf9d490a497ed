//! From a `sourceRef` to files.

use std::collections::HashSet;
use std::path::Path;

use futures::FutureExt;
use futures::future::BoxFuture;
use model::json::Fields;
use serde_json::{Value, json};
use sources::{Artifact, Failure, Located, OciRef, Outcome, Packing, Revision, Tree, glob};
use yaml::path;

use super::SYSTEM;
use super::artifact::{ArtifactBuilder, copy_into};
use crate::controllers::{Context, Declared, Index, Indexed};
use crate::documents::{Document, json};
use crate::rule;

/// How many artifacts may be made from one another. It also ends those that name themselves.
const MAX_CHAIN: usize = 8;

fn is_bootstrap_source(reference: &Value, index: &Index) -> bool {
    reference["name"] == index.synced_source.as_deref().unwrap_or(SYSTEM)
        && (reference["kind"] == "GitRepository" || reference["kind"] == "OCIRepository")
}

/// Whether a source that `declared` needs is not in `index`, or not yet.
pub(crate) fn awaits_source(declared: &Declared, index: &Index) -> bool {
    let spec = declared.spec();
    let references = [spec.get("sourceRef"), spec.get("chartRef"), spec["chart"]["spec"].get("sourceRef")];
    let mut pending: Vec<_> = references.into_iter().flatten().map(|one| (one.clone(), &declared.namespace)).collect();
    let mut seen = HashSet::new();
    while let Some((reference, namespace)) = pending.pop() {
        match index.referenced(&reference, namespace) {
            None if !is_bootstrap_source(&reference, index) => return true,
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

/// `failure` to find a path in the source that `reference` names, as a warning if that follows another branch.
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
        None => is_bootstrap_source(reference, &context.index),
    }
}

pub(super) fn find<'a>(context: &'a Context, reference: &Document, namespace: &str) -> Outcome<&'a Indexed> {
    context.index.referenced(&reference.value, namespace).ok_or_else(|| {
        let part = |key: &str| reference.value[key].text();
        let Some((kind, name)) = part("kind").zip(part("name")) else {
            return reference.invalid("a source is named by its `kind` and `name`");
        };
        let message =
            format!("there is no {kind} `{name}` in the namespace {}", part("namespace").unwrap_or(namespace));
        let failure = Failure::broken(rule::MISSING_SOURCE, message).at(reference.place.of(&path!["name"]));
        if let Some(meant) = context.index.meant_by(kind, name, part("namespace").unwrap_or(namespace)) {
            return failure.hint(format!("did you mean `{meant}`?"));
        }
        match context.index.namespace_of(kind, name) {
            Some(other) => failure.hint(format!("there is one in {other}")),
            None if context.is_incomplete => failure.into_warning("a unit that did not render may hold it"),
            None => failure.hint("add it to a Kustomization"),
        }
    })
}

/// The files of the source that `reference` names, as far as they get into its artifact. `path` is one of them.
pub(super) fn files<'a>(
    context: &'a Context,
    reference: &'a Document,
    namespace: &'a str,
    path: &'a str,
    depth: usize,
) -> BoxFuture<'a, Outcome<Tree>> {
    async move {
        let renderer = &context.renderer;
        let spec = context.index.referenced(&reference.value, namespace).map(|source| &source.object.value["spec"]);
        let packing = packing(&reference.value, spec);
        let packed = |tree: &Tree| renderer.packer.pack(tree, glob::fixed_part(path), &packing);
        let includes = spec.is_some_and(|spec| !spec["include"].items().is_empty());
        if is_checkout(context, &reference.value, namespace) && !includes {
            return match reference.value["kind"] == "OCIRepository" {
                true => packed(&renderer.checkout.as_artifact_with(&context.entry)),
                false => packed(&renderer.checkout),
            };
        }
        let source = find(context, reference, namespace)?;
        let spec = Document::of(&source.object).get("spec");
        let url = spec.value["url"].text().unwrap_or_default();
        // With the depth in it, a source that is made from itself does not wait for itself.
        let key = |name: &Value| format!("{} {name} {} {depth}", reference.value["kind"], source.namespace);
        let name = &reference.value["name"];
        let tree = match source.object.value["kind"].as_str().unwrap_or_default() {
            _ if depth > MAX_CHAIN => Err(Failure::broken(
                rule::CYCLE,
                format!("these sources are made from each other, or in a chain longer than the limit of {MAX_CHAIN}"),
            )),
            "GitRepository" => {
                let own = context.repository(url, &revision(&spec.value["ref"]), !packing.without_submodules).await;
                match own.and_then(|tree| packed(&tree)) {
                    Ok(tree) if includes => {
                        let assemble = with_includes(context, tree, &spec, &source.namespace, &packing, depth);
                        context.assembled.once(key(name), assemble).await
                    }
                    other => other,
                }
            }
            "OCIRepository" => {
                let tree = renderer.fetcher.artifact(&oci_artifact(&spec.value)).await;
                let is_copied = spec.value["layerSelector"]["operation"] == "copy";
                tree.and_then(|tree| if is_copied { Ok(tree) } else { packed(&tree) })
            }
            "ArtifactGenerator" => {
                let made =
                    |name| context.assembled.once(key(name), generate(context, &spec, &source.namespace, name, depth));
                // One artifact that cannot be made stops all of its generator.
                for other in spec.value["artifacts"].items().iter().filter(|_| depth == 0) {
                    match made(&other["name"]).await {
                        Err(Failure::Unit(finding)) if finding.is_error() => return Err(Failure::Unit(finding)),
                        _ => {}
                    }
                }
                made(name).await
            }
            other => Err(Failure::unknown(format!("the content of a {other} is not fetched"))),
        };
        tree.at(|| spec.place.of(&path!["url"]))
    }
    .boxed()
}

/// What the source with this `spec` leaves out. One that bootstrapping makes has none that we could read.
fn packing(reference: &Value, spec: Option<&Value>) -> Packing {
    let Some(spec) = spec else { return Packing::default() };
    Packing {
        ignore: spec["ignore"].scalar().unwrap_or_default(),
        sparse: spec["sparseCheckout"].items().iter().filter_map(Fields::given).collect(),
        without_submodules: reference["kind"] == "GitRepository" && !spec["recurseSubmodules"].is_true(),
    }
}

fn revision(reference: &Value) -> Revision {
    let given = |key: &str| reference[key].given();
    let named = given("commit").or(given("name")).map(Revision::Named);
    named.or(given("semver").map(Revision::Range)).unwrap_or_else(|| {
        let branch = || format!("refs/heads/{}", given("branch").as_deref().unwrap_or("master"));
        Revision::Named(given("tag").map_or_else(branch, |tag| format!("refs/tags/{tag}")))
    })
}

pub(super) fn oci_artifact(spec: &Value) -> Artifact {
    let given = |key: &str| spec["ref"][key].given();
    let reference = match (given("digest"), given("semver")) {
        (Some(digest), _) => OciRef::Digest { digest, tag: given("tag") },
        (None, Some(range)) => OciRef::Range { range, filter: given("semverFilter") },
        (None, None) => match given("tag").as_deref().unwrap_or("latest").split_once('@') {
            Some((tag, digest)) => OciRef::Digest { digest: digest.to_owned(), tag: Some(tag.to_owned()) },
            None => OciRef::Tag(given("tag").unwrap_or_else(|| "latest".to_owned())),
        },
    };
    Artifact {
        url: spec["url"].text().unwrap_or_default().trim_end_matches('/').to_owned(),
        reference,
        insecure: spec["insecure"].is_true(),
        media_type: spec["layerSelector"]["mediaType"].text().map(str::to_owned),
    }
}

/// `tree` with the other repositories that `spec` includes.
async fn with_includes(
    context: &Context,
    tree: Tree,
    spec: &Document,
    namespace: &str,
    packing: &Packing,
    depth: usize,
) -> Outcome<Tree> {
    let mut artifact = ArtifactBuilder::default();
    artifact.add_folder(&tree, tree.root(), Path::new(""))?;
    for include in spec.get("include").items() {
        let mut reference = include.get("repository");
        *json::make(&mut reference.value, &path!["kind"]) = "GitRepository".into();
        let from = include.value["fromPath"].text().unwrap_or(".");
        let other = files(context, &reference, namespace, from, depth + 1).await?;
        let to = include.value["toPath"].text().or(reference.value["name"].text()).unwrap_or_default();
        let from = other.locate(from).at(|| include.place.here())?;
        artifact.add_folder(&other, &from, Path::new(to.trim_start_matches('/'))).at(|| include.place.here())?;
    }
    // What is included is subject to the patterns too, but lies outside a sparse checkout.
    let (whole, ignore) = (artifact.finish(&context.renderer.programs).await?, packing.ignore.clone());
    context.renderer.packer.pack(&whole, ".", &Packing { ignore, ..Packing::default() })
}

/// The artifact `name` of the generator with this `spec`.
async fn generate(context: &Context, spec: &Document, namespace: &str, name: &Value, depth: usize) -> Outcome<Tree> {
    let mut artifact = ArtifactBuilder::default();
    let (artifacts, sources) = (spec.get("artifacts").items(), spec.get("sources").items());
    let own = artifacts.iter().filter(|artifact| artifact.value["name"] == *name);
    for copy in own.flat_map(|artifact| artifact.get("copy").items()).collect::<Vec<_>>() {
        let split = |key: &str| copy.value[key].text()?.strip_prefix('@')?.split_once('/');
        let (Some((alias, from)), Some(("artifact", to))) = (split("from"), split("to")) else {
            return Err(copy.invalid("a copy goes from `@ALIAS/PATH` to `@artifact/PATH`"));
        };
        let source = sources.iter().find(|source| source.value["alias"] == alias);
        let source = source.ok_or_else(|| copy.invalid(format!("no source has the alias `{alias}`")))?;
        let tree = files(context, source, namespace, from, depth + 1).await?;
        copy_into(&mut artifact, &tree, from, to, &copy).at(|| copy.place.of(&path!["from"]))?;
    }
    artifact.finish(&context.renderer.programs).await
}
