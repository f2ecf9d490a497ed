//! An Application, rendered as Argo CD's repository server renders it.

use std::collections::HashMap;

use engine::{Finding, Refusal};
use model::json::Fields;
use model::{Object, Unit};
use project::ApplierKind;
use serde_json::Value;
use sources::{Artifact, ChartRequest, Failure, Located, Outcome, Tree};
use yaml::path;

use super::source::{Source, TOOLS};
use super::{directory, helm, kustomize, wave};
use crate::controllers::{Context, Declared};
use crate::documents::Document;
use crate::rule;
use crate::state::{Finished, UnitBuilder};
use crate::tools::kustomize::file_in;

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
    let mut builder = declared.builder(context);
    builder.depends_on(options.join(","));
    if let Some(metadata) = &unit.settings.namespace_metadata {
        builder.depends_on(metadata.to_string());
    }
    let objects = objects(&mut builder, context, declared, &unit.namespace).await;
    builder.finish(unit, objects)
}

async fn objects(
    builder: &mut UnitBuilder,
    context: &Context,
    application: &Declared,
    namespace: &str,
) -> Outcome<Vec<Object>> {
    let spec = Document::of(&application.object).get("spec");
    let mut all = spec.get("sources").items();
    if all.is_empty() {
        let source = spec.get("source");
        let dry = spec.part(&path!["sourceHydrator", "drySource"]);
        all.extend([source, dry].into_iter().find(|source| source.value.is_object()));
    }
    if all.is_empty() {
        return Err(spec.invalid("an Application needs `source` or `sources`"));
    }
    let (mut objects, mut positions) = (Vec::<Object>::new(), HashMap::new());
    for own in all.clone() {
        let place = own.place.clone();
        let source = Source { context, application, namespace, all: &all, own };
        for mut object in render_source(builder, source).await.at(|| place.here())? {
            if !classify(&mut object) {
                continue;
            }
            let mut key = object.key();
            key.namespace.get_or_insert_with(|| namespace.to_owned());
            let is_named = object.value["metadata"]["name"].is_string();
            match positions.get(&key).filter(|_| is_named) {
                Some(&position) => {
                    let earlier: &mut Object = &mut objects[position];
                    let other = earlier.locate(&[]);
                    let message =
                        format!("{key} is rendered twice, and Argo CD keeps only this one; the other is at {other}");
                    let warning = Finding::warning(rule::REPEATED_OBJECT, message).at(object.locate(&[]));
                    builder.warn(Finding { object: Some(key.to_string()), ..warning });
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

/// Renders `source` with the tool that it names, or else the one that its files suggest.
async fn render_source(builder: &mut UnitBuilder, mut source: Source<'_>) -> Outcome<Vec<Object>> {
    let renderer = &source.context.renderer;
    let (own, at) = (source.own.value.clone(), source.own.place.clone());
    let url = own["repoURL"].text().ok_or_else(|| Failure::invalid("a source needs a `repoURL`"))?;
    let version = own["targetRevision"].given();
    if let Some(name) = own["chart"].text() {
        // A registry is written without its scheme, or with the chart's name at its end.
        let request = match url.strip_prefix("oci://") {
            Some(_) if url.ends_with(&format!("/{name}")) => ChartRequest::Oci(Artifact::at(url, version.as_deref())),
            None if !url.contains("://") => ChartRequest::new(&format!("oci://{url}"), name, version.as_deref()),
            _ => ChartRequest::new(url, name, version.as_deref()),
        };
        let chart = renderer.charts.fetch(&request).await.at(|| at.of(&path!["chart"]))?;
        let tree = Tree::foreign(&chart.folder)?;
        return helm::render(builder, &source, chart, &tree, tree.root()).await;
    }
    let Some(path) = own["path"].text().or(own["ref"].is_null().then_some(".")) else { return Ok(Vec::new()) };
    let tree = source.files(&own).await.at(|| at.of(&path!["repoURL"]))?;
    let elsewhere = |failure| source.context.at_revision(failure, url, version.as_deref().unwrap_or_default());
    let folder = tree.locate(path).map_err(elsewhere).at(|| at.of(&path!["path"]))?;
    if !folder.is_dir() {
        return Err(source.own.get("path").invalid(format!("`{path}` is a file, and Argo CD reads only folders")));
    }
    source.apply_overrides(builder, &tree, &folder).await?;
    let named: Vec<_> = TOOLS.into_iter().filter(|tool| names_tool(&source.own.value, tool)).collect();
    let has_kustomization = file_in(&tree, &folder).is_some();
    match named[..] {
        [first, second, ..] => {
            Err(source.own.get(second).invalid(format!("a source cannot have both `{first}` and `{second}`")))
        }
        ["plugin"] => {
            let name = source.own.value["plugin"]["name"].text();
            let name = name.map_or("a plugin".to_owned(), |name| format!("the plugin `{name}`"));
            if !has_kustomization {
                let message = format!("{name} renders this, and no plugin is run");
                return Err(Failure::unknown(message).at(at.of(&path!["plugin"])));
            }
            builder
                .assume(format!("{name} is assumed to run `kustomize build --enable-helm`"), at.of(&path!["plugin"]));
            let objects = kustomize::render(builder, &source, &tree, &folder).await;
            // A plugin has options of its own.
            (builder.asks.helm_in_kustomize, builder.asks.file_outside) = (None, None);
            objects.map_err(|failure| match failure.is(rule::MISSING_FILE) && folder.join("Chart.yaml").is_file() {
                true => failure.into_warning("the plugin may write it from the chart beside it"),
                false => failure,
            })
        }
        ["kustomize"] if !has_kustomization => {
            Err(Failure::broken(rule::MISSING_FILE, format!("`{path}` has no kustomization file"))
                .at(at.of(&path!["path"])))
        }
        ["kustomize"] | [] if has_kustomization => kustomize::render(builder, &source, &tree, &folder).await,
        ["helm"] | [] if !named.is_empty() || folder.join("Chart.yaml").is_file() => {
            let chart = renderer.charts.load(&tree, &folder).await.at(|| at.of(&path!["path"]))?;
            helm::render(builder, &source, chart, &tree, &folder).await
        }
        _ => directory::read(builder, &tree, &folder, &source.own.get("directory")).await,
    }
}
