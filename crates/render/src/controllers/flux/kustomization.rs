//! A Flux Kustomization, built as kustomize-controller builds it.

use std::time::Duration;

use engine::{Finding, Location, Refusal};
use model::json::Fields;
use model::{Applier, DEFAULT_TIMEOUT, Object, Unit};
use project::ApplierKind;
use serde_json::{Value, json};
use sources::{Failure, Located, Outcome};
use yaml::{Segment, path};

use super::source;
use super::variables::Variables;
use crate::controllers::settings::duration;
use crate::controllers::{Context, Declared};
use crate::documents::{Document, Place};
use crate::rule;
use crate::state::{Finished, UnitBuilder};
use crate::tools::kustomize::{self, Build, Caller};
use crate::tools::sops;

/// The least time that the controller allows, and what it keeps free of each interval.
const MARGIN: Duration = Duration::from_secs(30);

/// How kustomize-controller applies.
pub(crate) fn applier() -> Applier {
    Applier::forcing(ApplierKind::Server, "kustomize-controller")
}

pub(crate) async fn render(context: &Context, declared: &Declared) -> Result<Finished, Refusal> {
    let spec = declared.spec();
    let by_interval = duration(&spec["interval"]).map(|interval| interval.saturating_sub(MARGIN));
    let mut unit = Unit {
        namespace: spec["targetNamespace"].text().unwrap_or("default").to_owned(),
        timeout: duration(&spec["timeout"]).or(by_interval).unwrap_or(DEFAULT_TIMEOUT).max(MARGIN),
        ..declared.unit(Applier { recreate: spec["force"].is_true(), ..applier() })
    };
    unit.pruning.forgets_skipped = context.flux.forgets_skipped();
    let mut builder = declared.builder(context);
    let objects = build(&mut builder, context, declared).await;
    builder.finish(unit, objects)
}

pub(crate) async fn build(builder: &mut UnitBuilder, context: &Context, declared: &Declared) -> Outcome<Vec<Object>> {
    let spec = Document::of(&declared.object).get("spec");
    let (path, place) = (spec.value["path"].text().unwrap_or("."), spec.get("path").place);
    let tree = source::files(context, &spec.get("sourceRef"), &declared.namespace, path, 0).await?;
    let elsewhere = |failure| source::at_revision(context, failure, &spec.value["sourceRef"], &declared.namespace);
    let folder = tree.locate(path).map_err(elsewhere).at(|| place.here())?;
    if !folder.is_dir() {
        return Err(spec.get("path").invalid(format!("`{path}` is a file, and Flux builds only folders")));
    }
    let edits = Some(edits(&spec, kustomize::components(&spec.value, &tree, &folder))?);
    let caller = Caller::Flux { merges_images: context.flux.merges_images() };
    let built = Build { tree: &tree, folder: &folder, place, edits, caller }.run(builder).await?;
    let built_objects = built.objects()?;
    if built.had_encrypted && spec.value["decryption"].is_null() {
        let message = "this Kustomization holds SOPS files but has no `decryption`, so Flux will not decrypt them";
        let hint = "add `decryption: {provider: sops}`, with the `secretRef` of your key";
        let secrets = built_objects.iter().map(|(object, _)| object).filter(|object| object.value["kind"] == "Secret");
        for secret in secrets {
            let written = secret.locate(&[]).file;
            let is_it = |(name, at): &&(String, Location)| at.file == written && secret.key().name.contains(name);
            if let Some((_, location)) = built.encrypted_secrets.iter().find(is_it) {
                let (key, id) = (secret.key(), declared.id());
                let message = format!("{key} is encrypted, and {id} has no `decryption`, so Flux refuses all of it");
                let failure = Failure::broken(rule::ENCRYPTED, message).hint(hint).at(location.clone());
                return Err(failure.map(|finding| Finding { object: Some(key.to_string()), ..finding }));
            }
        }
        builder.warn(Finding::warning(rule::ENCRYPTED, message).hint(hint).at(spec.place.here()));
    }
    let variables = Variables::gather(builder, context, &spec.get("postBuild"), &declared.namespace)?;
    let mut objects = Vec::new();
    for (object, text) in built_objects {
        let object = match &variables {
            Some(variables) => variables.fill(builder, &built, object, text)?,
            None => object,
        };
        builder.count_object(&object.value).at(|| object.locate(&[]))?;
        objects.push(object);
    }
    sops::decrypt_embedded(builder, &mut objects).await?;
    let metadata = super::metadata(declared);
    builder.depends_on(metadata.to_string());
    let common = spec.get("commonMetadata");
    Ok(objects.into_iter().map(|object| kustomize::with_metadata(object, &metadata, &common)).collect())
}

/// What the controller writes into the kustomization file.
fn edits(spec: &Document, components: Vec<Value>) -> Outcome<Document> {
    let mut value = json!({"patches": kustomize::inline_patches(&spec.get("patches"))?});
    for key in ["namespace", "namePrefix", "nameSuffix", "images", "components", "buildMetadata"] {
        let from = if key == "namespace" { "targetNamespace" } else { key };
        if !spec.value[from].is_null() && spec.value[from] != "" {
            value[key] = spec.value[from].clone();
        }
    }
    if spec.value["components"].is_array() {
        value["components"] = components.into();
    }
    let place = spec.place.clone();
    let place = Place::new(move |path| match path {
        [Segment::Key(key)] if key == "namespace" => place.of(&path!["targetNamespace"]),
        other => place.of(other),
    });
    Ok(Document { value, place })
}
