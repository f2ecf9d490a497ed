//! The Secrets that units read their values and variables from.

use std::collections::HashSet;

use model::Unit;
use model::json::Fields;
use serde_json::Value;

use crate::masking::secret_values;

/// A shorter value inside a values file is too likely to be an ordinary word elsewhere.
const SHORTEST_LEAF: usize = 8;

/// Has the content of those Secrets masked in every message, whether they are among `units` or `live`.
pub fn mask_value_sources(units: &[Unit], live: &[Value]) {
    let names: HashSet<_> = units.iter().flat_map(|unit| &unit.settings.value_secrets).map(String::as_str).collect();
    let objects = units.iter().flat_map(Unit::objects).map(|object| &object.value).chain(live);
    for text in objects.filter(|object| names.contains(object.text_at("/metadata/name"))).flat_map(secret_values) {
        match yaml::parse_one(&text).map(|node| node.to_json()) {
            Ok(values @ Value::Object(_)) => mask_leaves(&values),
            _ if text.contains(project::PLACEHOLDER) => {}
            _ => engine::secrets::register(&text),
        }
    }
}

fn mask_leaves(value: &Value) {
    match value {
        Value::String(text) if text.len() >= SHORTEST_LEAF => engine::secrets::register(text),
        Value::Array(items) => items.iter().for_each(mask_leaves),
        Value::Object(fields) => fields.values().for_each(mask_leaves),
        _ => {}
    }
}
