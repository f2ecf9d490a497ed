//! A Flux Kustomization, built as kustomize-controller builds it.

use std::time::Duration;

use engine::{Finding, Refusal};
use model::json::Fields;
use model::{Applier, DEFAULT_TIMEOUT, Object, Unit};
use project::ApplierKind;
use serde_json::json;
use yaml::{Segment, path};

use super::variables::Variables;
use super::{duration, source};
use crate::failure::{Failure, Located, Outcome, rule};
use crate::gitops::{Context, Declared};
use crate::kustomize::{self, Build};
use crate::session::{Finished, Job};
use crate::sops;
use crate::trace::{Place, Written};

/// The least time that the controller allows, and what it keeps free of each interval.
const MARGIN: Duration = Duration::from_secs(30);

/// How kustomize-controller applies.
pub(crate) fn applier() -> Applier {
    Applier::forcing(ApplierKind::Server, "kustomize-controller")
}

pub(crate) async fn render(context: &Context, declared: &Declared) -> Result<Finished, Refusal> {
    let spec = declared.spec();
    let by_interval = duration(&spec["interval"]).map(|interval| interval.saturating_sub(MARGIN));
    let unit = Unit {
        namespace: spec["targetNamespace"].text().unwrap_or("default").to_owned(),
        timeout: duration(&spec["timeout"]).or(by_interval).unwrap_or(DEFAULT_TIMEOUT).max(MARGIN),
        ..declared.unit(Applier { recreate: spec["force"].is_true(), ..applier() })
    };
    let mut job = declared.job(context);
    let objects = build(&mut job, context, declared).await;
    job.finish(unit, objects)
}

async fn build(job: &mut Job, context: &Context, declared: &Declared) -> Outcome<Vec<Object>> {
    let spec = Written::of(&declared.object).get("spec");
    let source::Fetched { tree, ignore } =
        source::files(context, &spec.get("sourceRef"), &declared.namespace, 0).await?;
    let (path, place) = (spec.value["path"].text().unwrap_or("."), spec.get("path").place);
    let elsewhere = |failure| source::at_revision(context, failure, &spec.value["sourceRef"], &declared.namespace);
    let folder = tree.locate(path).map_err(elsewhere).at(|| place.here())?;
    if !folder.is_dir() {
        return Err(Failure::broken(rule::INVALID, format!("`{path}` is a file, and Flux builds only folders"))
            .at(place.here()));
    }
    let is_missing =
        |component: &str| tree.resolve(&folder, component).is_err_and(|failure| failure.is(rule::MISSING_FILE));
    let edits = Some(edits(&spec, is_missing)?);
    let built = Build { tree: &tree, folder: &folder, place, edits, ignore, enable_helm: false }.run(job).await?;
    if built.had_encrypted && spec.value["decryption"].is_null() {
        let message = "this Kustomization holds SOPS files but has no `decryption`, so Flux will not open them";
        let hint = "add `decryption: {provider: sops}`, with the `secretRef` of your key";
        job.warn(Finding::warning(rule::ENCRYPTED, message).hint(hint).at(spec.place.here()));
    }
    let variables = Variables::gather(job, context, &spec.get("postBuild"), &declared.namespace)?;
    let mut objects = Vec::new();
    for (object, text) in built.objects()? {
        let object = match &variables {
            Some(variables) => variables.fill(job, &built, object, text)?,
            None => object,
        };
        job.admit(&object.value).at(|| object.locate(&[]))?;
        objects.push(object);
    }
    sops::open_embedded(job, &mut objects).await?;
    let metadata = super::metadata(declared);
    job.depends_on(metadata.to_string());
    let common = spec.get("commonMetadata");
    Ok(objects.into_iter().map(|object| kustomize::with_metadata(object, &metadata, &common)).collect())
}

/// What the controller writes into the kustomization file.
fn edits(spec: &Written, is_missing: impl Fn(&str) -> bool) -> Outcome<Written> {
    let mut value = json!({"patches": kustomize::inline_patches(&spec.get("patches"))?});
    for (key, from) in [
        ("namespace", "targetNamespace"),
        ("namePrefix", "namePrefix"),
        ("nameSuffix", "nameSuffix"),
        ("images", "images"),
        ("components", "components"),
    ] {
        if !spec.value[from].is_null() && spec.value[from] != "" {
            value[key] = spec.value[from].clone();
        }
    }
    if let Some(components) = value.get_mut("components").and_then(|list| list.as_array_mut()) {
        components.retain(|component| {
            !(spec.value["ignoreMissingComponents"].is_true() && component.text().is_some_and(&is_missing))
        });
    }
    let place = spec.place.clone();
    let place = Place::new(move |path| match path {
        [Segment::Key(key)] if key == "namespace" => place.of(&path!["targetNamespace"]),
        other => place.of(other),
    });
    Ok(Written { value, place })
}
