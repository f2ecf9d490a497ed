//! Noticing hand edits.
//!
//! Comparing an object with its manifest would mistake the server's defaults and spellings for edits. So an apply
//! notes how the server stored the fields that were sent, and later the same fields are looked at again.

use model::json::Fields;
use model::{ObjectRef, kinds};
use serde_json::{Value, json};

/// The fields of `sent` as the server has `stored` them, with digests for values. Null where nothing is watched.
///
/// A mapping stays one, and a list of named items becomes a list of `[name, shape]`.
pub(crate) fn shape(sent: &Value, stored: &Value) -> Value {
    // A CRD's shape would be larger than an inventory may be.
    if kinds::is_crd(&ObjectRef::of(sent)) {
        return Value::Null;
    }
    let mut watched = sent.clone();
    if let Some(fields) = watched.as_object_mut() {
        fields.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "status"));
        if let Some(text) = fields.remove("stringData") {
            json_patch::merge(&mut watched, &json!({"data": text}));
        }
    }
    part(&watched, stored).unwrap_or_default()
}

/// Nothing for what was sent empty: that is how a manifest leaves a field to a controller.
fn part(sent: &Value, stored: &Value) -> Option<Value> {
    match sent {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::Object(fields) => {
            Some(fields.iter().filter_map(|(key, value)| Some((key.clone(), part(value, stored.get(key)?)?))).collect())
        }
        Value::Array(items) if items.iter().all(|item| item["name"].is_string()) => {
            let named =
                |item: &Value| Some(json!([item["name"], part(item, item_named(stored, item.text_at("/name"))?)?]));
            Some(items.iter().filter_map(named).collect())
        }
        _ => Some(digest(stored).into()),
    }
}

fn item_named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    list.items_at("").iter().rfind(|item| item["name"] == name)
}

fn digest(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    engine::sha256(sorted.to_string())[..8].to_owned()
}

/// The paths of the fields of `shape` that `live` no longer has in that form.
pub(crate) fn edits(shape: &Value, live: &Value) -> Vec<String> {
    let below = |step: String, shape: &Value, live: Option<&Value>| {
        edits(shape, live.unwrap_or(&Value::Null)).into_iter().map(move |rest| format!("{step}{rest}"))
    };
    match shape {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, shape)| below(format!(".{key}"), shape, live.get(key))).collect()
        }
        Value::Array(pairs) => {
            let item = |pair: &Value| {
                below(format!("[{}]", pair.text_at("/0")), &pair[1], item_named(live, pair.text_at("/0")))
            };
            pairs.iter().flat_map(item).collect()
        }
        Value::String(known) if *known != digest(live) => vec![String::new()],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sent_fields_count_and_in_the_servers_spelling() {
        let pod = |cpu: Value, more: Value| json!({"kind": "Pod", "spec": {"caBundle": more, "containers": [{"name": "app", "cpu": cpu}]}});
        let shape = shape(&pod(0.5.into(), "".into()), &pod("500m".into(), "".into()));
        let mut live = pod("500m".into(), "filled in".into());
        live["spec"]["containers"].as_array_mut().unwrap().insert(0, json!({"name": "injected"}));
        assert_eq!(edits(&shape, &live), [""; 0]);
        assert_eq!(edits(&shape, &pod("1".into(), "".into())), [".spec.containers[app].cpu"]);
        assert_eq!(edits(&shape, &json!({})), [".spec.containers[app].name", ".spec.containers[app].cpu"]);
    }
}
