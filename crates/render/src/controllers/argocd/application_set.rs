//! From an ApplicationSet to its Applications.

use std::collections::HashSet;
use std::sync::Arc;

use engine::Finding;
use model::Object;
use model::json::Fields;
use regex::regex;
use serde_json::{Value, json};
use sources::{Failure, Located, Outcome};
use yaml::path;

use super::generators::{Generators, check_count};
use super::template::Templates;
use crate::controllers::settings::FINALIZER;
use crate::controllers::{Context, Declared};
use crate::documents::{Document, Lines, json, manifests};
use crate::rule;
use crate::tools::go_template::MISSING;

/// The Applications that `set` makes, and warnings about them.
pub(crate) async fn generate(context: &Context, set: &Declared) -> Outcome<(Vec<Object>, Vec<Finding>)> {
    let templates = Templates::new(context, set);
    let generators = Generators::new(context, &templates);
    let applications = applications(set, &templates, &generators).await;
    let Some(assumption) = generators.assumption().filter(|_| reads_cluster_metadata(set.spec())) else {
        return Ok((applications?, generators.assumption().into_iter().cloned().collect()));
    };
    let because = "it reads a cluster's labels or annotations, and no cluster Secret is in the repository";
    let applications = applications.map_err(|failure| failure.into_warning(because))?;
    let is_unfilled = |application: &Object| {
        let text = application.value["spec"].to_string();
        reads_cluster_metadata(&application.value["spec"]) || text.contains(MISSING)
    };
    if applications.iter().any(is_unfilled) {
        return Err(Failure::unknown(format!("its Applications are not known: {because}")));
    }
    Ok((applications, vec![assumption.clone()]))
}

fn reads_cluster_metadata(spec: &Value) -> bool {
    let use_pattern = regex!(r"\{\{[^}]*\bmetadata\.(labels|annotations)");
    use_pattern.is_match(&spec.to_string())
}

async fn applications(set: &Declared, templates: &Templates<'_>, generators: &Generators<'_>) -> Outcome<Vec<Object>> {
    let spec = Document::of(&set.object).get("spec");
    let (mut applications, mut names) = (Vec::new(), HashSet::new());
    for generator in spec.get("generators").items() {
        let parameters = generators.run(&generator, 0).await.at(|| generator.place.here())?;
        check_count(applications.len() + parameters.len()).at(|| generator.place.here())?;
        let mut own = generator.value.entries().map(|(key, _)| generator.part(&path![key, "template"]));
        let (common, own) = (spec.get("template"), own.find(|own| own.value.is_object()).map(Arc::new));
        let mut template = common.value.clone();
        own.iter().for_each(|own| json::merge(&mut template, &without_empty(&own.value)));
        let filled = templates.fill(&template, &parameters).await.at(|| common.place.here())?;
        let patch = spec.get("templatePatch");
        let patches = templates.fill(&patch.value, &parameters).await.at(|| patch.place.here())?;
        for (mut filled, text) in filled.into_iter().zip(patches) {
            let is_preserved = spec.value["syncPolicy"]["preserveResourcesOnDeletion"].is_true();
            if !is_preserved && filled["metadata"]["finalizers"].items().is_empty() {
                *json::make(&mut filled, &path!["metadata", "finalizers"]) = json!([FINALIZER]);
            }
            if let Some(text) = text.text() {
                if text.trim_start().starts_with('{') && serde_json::from_str::<Value>(text).is_err() {
                    let failure =
                        patch.invalid("Argo CD reads a `templatePatch` that starts with `{` as JSON, and this is none");
                    return Err(failure.hint("write it as YAML without braces"));
                }
                apply_patch(&mut filled, manifests::mapping(text, &Lines::Elsewhere(patch.place.clone()))?.value);
            }
            let mut value = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": filled["metadata"], "spec": filled["spec"]});
            *json::make(&mut value, &path!["metadata", "namespace"]) = set.namespace.clone().into();
            let at_name = || common.place.of(&path!["metadata", "name"]);
            manifests::require_object(&value).at(at_name)?;
            let name = value["metadata"]["name"].scalar().unwrap_or_default();
            if name.contains("{{") {
                return Err(Failure::broken(rule::VARIABLE, format!("no generator fills in the name `{name}`"))
                    .hint("`{{ .name }}` needs `goTemplate: true`")
                    .at(at_name()));
            }
            if !regex!(r"^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$").is_match(&name) {
                let failure = Failure::invalid(format!("`{name}` cannot be the name of an Application"));
                return Err(failure.hint("use lower-case letters, digits, hyphens and dots").at(at_name()));
            }
            if !names.insert(name.clone()) {
                return Err(Failure::broken(rule::DUPLICATE, format!("this makes two Applications called `{name}`"))
                    .at(at_name()));
            }
            let (common, own) = (common.place.clone(), own.clone());
            applications.push(Object::traced(value, move |_, field| {
                let is_own = |own: &&Arc<Document>| own.value.at(field).is_some_and(|value| value.text().is_some());
                own.as_ref().filter(is_own).map_or(&common, |own| &own.place).of(field)
            }));
        }
    }
    Ok(applications)
}

/// A `templatePatch`: null removes, and lists other than the finalizers are replaced. The project stays.
fn apply_patch(application: &mut Value, mut patch: Value) {
    let finalizers = path!["metadata", "finalizers"];
    if let Some(Value::Array(added)) = model::json::at_mut(&mut patch, &finalizers) {
        let own = application["metadata"]["finalizers"].items().iter();
        added.extend(own.filter(|one| !added.contains(one)).cloned().collect::<Vec<_>>());
    }
    json::remove(&mut patch, &path!["spec", "project"]);
    json_patch::merge(application, &patch);
}

/// A generator's template has to spell out fields that it leaves to the common one.
fn without_empty(value: &Value) -> Value {
    let given = value.entries().filter(|(_, value)| !value.is_null() && *value != "");
    if value.is_object() {
        given.map(|(key, value)| (key.clone(), without_empty(value))).collect()
    } else {
        value.clone()
    }
}
