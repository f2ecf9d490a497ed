//! What the CRDs of Flux and Argo CD ask of a field's value, for where those CRDs are not at hand.

use std::sync::LazyLock;

use model::json::{Fields, select};
use regex::regex;
use serde_json::Value;
use yaml::{Segment, display_path};

use crate::documents::manifests;

static TABLE: LazyLock<Value> = LazyLock::new(|| manifests::value_or_null(include_str!("constraints.yaml")));

fn entry(object: &Value) -> &'static Value {
    &TABLE[object.text_at("/apiVersion").split('/').next().unwrap_or_default()][object.text_at("/kind")]
}

fn listed(object: &Value, list: &str) -> impl Iterator<Item = String> + use<> {
    entry(object)[list].items().iter().map(|path| format!("spec.{}", path.text_at("")))
}

/// Why an API server with the real CRD refuses `object`, with the path of each cause.
pub fn violations(object: &Value) -> Vec<(Vec<Segment>, String)> {
    let mut found = Vec::new();
    for path in listed(object, "required") {
        let (holder, key) = path.rsplit_once('.').unwrap_or_default();
        for (at, _) in select(object, holder).into_iter().filter(|(_, held)| held.is_object() && held[key].is_null()) {
            found.push((at.clone(), format!("`{}.{key}` is required", display_path(&at))));
        }
    }
    // What a variable will become is not known.
    let texts = |path: &str| {
        let all = select(object, path).into_iter().filter_map(|(at, value)| Some((at, value.as_str()?)));
        all.filter(|(_, text)| !text.contains("${") && !text.contains(project::PLACEHOLDER)).collect::<Vec<_>>()
    };
    for (at, text) in listed(object, "durations").flat_map(|path| texts(&path)) {
        if !regex!(r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$").is_match(text) {
            found.push((at.clone(), format!("`{}` must be a duration in h, m, s or ms", display_path(&at))));
        }
    }
    for (path, choices) in entry(object)["choices"].entries() {
        let choices: Vec<_> = choices.items().iter().filter_map(Value::as_str).collect();
        for (at, _) in texts(&format!("spec.{path}")).into_iter().filter(|(_, text)| !choices.contains(text)) {
            found.push((at.clone(), format!("`{}` must be one of {}", display_path(&at), choices.join(", "))));
        }
    }
    found
}

/// The fields of `object` that may hold a unit back, and that are not evaluated here.
pub fn unevaluated(object: &Value) -> Vec<(Vec<Segment>, &Value)> {
    listed(object, "unevaluated").flat_map(|path| select(object, &path)).collect()
}
