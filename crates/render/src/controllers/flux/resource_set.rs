//! A ResourceSet, filled in as flux-operator fills it in.

use std::collections::HashSet;

use engine::{Finding, Refusal};
use model::json::Fields;
use model::{Applier, DEFAULT_TIMEOUT, Object, Unit};
use project::{ApplierKind, PLACEHOLDER};
use serde_json::{Value, json};
use sources::limits::{Budget, MAX_TOTAL_BYTES};
use sources::{Located, Outcome};
use yaml::path;

use super::set_inputs;
use crate::controllers::settings::{OPERATOR_RECONCILE, duration};
use crate::controllers::{Context, Declared};
use crate::documents::{Document, Lines, json, manifests};
use crate::rule;
use crate::state::{Finished, UnitBuilder};
use crate::tools::go_template::{self, Dialect};
use crate::tools::{kustomize, plain};

const COPY_FROM: &str = "fluxcd.controlplane.io/copyFrom";
const CONVERT_FROM: &str = "fluxcd.controlplane.io/convertKubeConfigFrom";

/// Whether `set` needs providers, ConfigMaps or Secrets, which any unit may hold.
pub(crate) fn reads_other_objects(set: &Declared) -> bool {
    !set.spec()["inputsFrom"].items().is_empty() || set.spec().to_string().contains(COPY_FROM)
}

pub(crate) async fn render(context: &Context, set: &Declared) -> Result<Finished, Refusal> {
    let timeout = duration(&set.object.value["metadata"]["annotations"]["fluxcd.controlplane.io/reconcileTimeout"]);
    let applier = Applier::forcing(ApplierKind::Server, "flux-operator");
    let unit = Unit { timeout: timeout.unwrap_or(DEFAULT_TIMEOUT), ..set.unit(applier) };
    let mut builder = set.builder(context);
    let objects = objects(&mut builder, context, set).await;
    builder.finish(unit, objects)
}

async fn objects(builder: &mut UnitBuilder, context: &Context, set: &Declared) -> Outcome<Vec<Object>> {
    let (spec, budget) =
        (Document::of(&set.object).get("spec"), Budget::new("what this ResourceSet fills in", MAX_TOTAL_BYTES));
    let mut inputs = set_inputs::of(context, set, &spec, &budget)?;
    if inputs.is_empty() && spec.value["inputsFrom"].items().is_empty() {
        inputs.push(json!({}));
    }
    let sets: Vec<_> = inputs.into_iter().map(|inputs| json!({"inputs": inputs})).collect();
    builder.has_secrets |= sets.iter().any(|inputs| context.renderer.decrypted.occur_in(inputs));
    let (mut documents, mut keys) = (Vec::new(), HashSet::new());
    for step in [spec.clone()].into_iter().chain(spec.get("steps").items()) {
        let size = json::weight(&step.value["resources"]) + json::weight(&step.value["resourcesTemplate"]);
        budget.spend(size.saturating_mul(sets.len()))?;
        documents.extend(of_resources(builder, &step.get("resources"), &sets).await?);
        documents.extend(of_template(builder, &step.get("resourcesTemplate"), &sets).await?);
    }
    documents.retain(|document| {
        document.value.annotation(OPERATOR_RECONCILE) != "disabled"
            && keys.insert(model::ObjectRef::of(&document.value))
    });
    for document in &mut documents {
        copy_data(builder, context, document);
        builder.has_placeholders |= json::has_placeholder(&document.value);
    }
    let (metadata, common) = (super::metadata(set), spec.get("commonMetadata"));
    builder.depends_on(metadata.to_string());
    let objects = plain::objects(builder, documents)?.into_iter();
    Ok(objects.map(|object| kustomize::with_metadata(object, &metadata, &common)).collect())
}

/// Each resource is written out as YAML, and that text is the template. So where Go puts quotes decides the types.
async fn of_resources(builder: &UnitBuilder, list: &Document, sets: &[Value]) -> Outcome<Vec<Document>> {
    let (resources, mut documents) = (list.items(), Vec::new());
    if resources.is_empty() || sets.is_empty() {
        return Ok(documents);
    }
    let written =
        go_template::run(builder, Dialect::Operator, &["<< toYaml . >>".to_owned()], list.value.items()).await;
    let texts = written.at(|| list.place.here())?.concat();
    let filled = go_template::run(builder, Dialect::Operator, &texts, sets).await.at(|| list.place.here())?;
    for (index, resource) in resources.iter().enumerate() {
        for text in filled.iter().filter_map(|row| row.get(index)) {
            let value = manifests::mapping(text, &Lines::Elsewhere(resource.place.clone()))?.value;
            documents.push(Document { value, place: resource.place.clone() });
        }
    }
    Ok(documents)
}

async fn of_template(builder: &UnitBuilder, template: &Document, sets: &[Value]) -> Outcome<Vec<Document>> {
    let Some(text) = template.value.text().filter(|_| !sets.is_empty()) else { return Ok(Vec::new()) };
    let filled = go_template::run(builder, Dialect::Operator, &[text.to_owned()], sets).await;
    // Within a template of its own, `inputs` is out of our reach.
    let filled = filled.map_err(|failure| match failure.to_string().contains("`inputs") && text.contains("define ") {
        true => failure.into_warning("`inputs` is not evaluated within `define`"),
        false => failure,
    });
    let mut documents = Vec::new();
    for filled in filled.at(|| template.place.here())?.concat() {
        let keeps_lines = filled.lines().count() == text.lines().count();
        let lines = if keeps_lines { template.inner_lines() } else { Lines::Elsewhere(template.place.clone()) };
        documents.extend(manifests::flatten(manifests::documents(&filled, &lines)?));
    }
    // The operator passes over what is no object.
    documents.retain(|document| manifests::require_object(&document.value).is_ok());
    Ok(documents)
}

/// Gives a ConfigMap or Secret the data that an annotation asks for, or else says that it is not known.
fn copy_data(builder: &mut UnitBuilder, context: &Context, Document { value, place }: &mut Document) {
    let annotation = [COPY_FROM, CONVERT_FROM].into_iter().find(|name| !value.annotation(name).is_empty());
    let Some(annotation) = annotation.filter(|_| value["kind"] == "ConfigMap" || value["kind"] == "Secret") else {
        return;
    };
    let (namespace, name) = value.annotation(annotation).split_once('/').unwrap_or_default();
    let source = context.index.referenced(&json!({"kind": value["kind"], "name": name}), namespace);
    match source.filter(|source| annotation == COPY_FROM && source.object.value["kind"] == value["kind"]) {
        Some(source) => {
            builder.has_secrets |= source.has_secrets;
            let keys =
                ["data", "stringData", "binaryData"].into_iter().chain(value["type"].is_null().then_some("type"));
            keys.filter_map(|key| Some((key, source.object.value.get(key)?)))
                .for_each(|(key, data)| value[key] = data.clone());
        }
        None => {
            let message = format!("the data that is copied from `{namespace}/{name}` is not in the repository");
            let location = place.of(&path!["metadata", "annotations", annotation]);
            builder.warn(Finding::warning(rule::UNKNOWN_VALUES, message).at(location));
            let section = if value["kind"] == "Secret" { "stringData" } else { "data" };
            value[section] = json!({PLACEHOLDER: PLACEHOLDER});
        }
    }
}
