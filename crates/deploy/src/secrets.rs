//! Keeping what is in a Secret out of messages and the inventory.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use engine::secrets::MASK;
use model::Unit;
use model::json::{Fields, walk};
use serde_json::Value;

/// A shorter value inside a values file is too likely to be an ordinary word elsewhere.
const SHORTEST_LEAF: usize = 8;

/// Has what `units` take from Secrets masked in every message, whether those are among their objects or `live`.
pub fn mask_value_sources(units: &[Unit], live: &[Value]) {
    of_value_sources(&Vec::from_iter(units), live).iter().for_each(|text| engine::secrets::register(text));
}

/// The values that `units` take from Secrets, with those inside a values file one by one.
pub fn of_value_sources(units: &[&Unit], live: &[Value]) -> Vec<String> {
    let names: HashSet<_> = units.iter().flat_map(|unit| &unit.settings.value_secrets).map(String::as_str).collect();
    let objects = units.iter().flat_map(|unit| unit.objects()).map(|object| &object.value).chain(live);
    let mut found = Vec::new();
    for text in objects.filter(|object| names.contains(object.text_at("/metadata/name"))).flat_map(secret_values) {
        match yaml::parse_one(&text).map(|node| node.to_json()) {
            Ok(values @ Value::Object(_)) => walk(&values, &mut |_, part| {
                let leaf = part.as_str().filter(|leaf| leaf.len() >= SHORTEST_LEAF);
                found.extend(leaf.filter(|leaf| !leaf.contains(project::PLACEHOLDER)).map(str::to_owned));
            }),
            _ if text.contains(project::PLACEHOLDER) => {}
            _ => found.push(text),
        }
    }
    found
}

/// The fields of a Secret that hold its content.
pub const SECRET_FIELDS: [&str; 2] = ["data", "stringData"];

/// The text that `text` has in base64.
pub fn decode(text: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&STANDARD.decode(text).ok()?).into_owned())
}

/// The values of `object` if it is a Secret, as written and decoded.
pub fn secret_values(object: &Value) -> Vec<String> {
    let fields =
        SECRET_FIELDS.iter().filter(|_| object["kind"] == "Secret").filter_map(|field| object[field].as_object());
    let written = fields.flatten().map(|(_, value)| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    written.flat_map(|text| [decode(&text), Some(text)]).flatten().filter(|text| !text.is_empty()).collect()
}

/// The server's `words` about `object`, without any value of it if it is a Secret.
pub fn in_words(object: &Value, words: &str) -> String {
    let mut values = secret_values(object);
    // Masking one or two letters would garble the words, and give the value away by the gaps.
    values.retain(|value| value.len() > 2);
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    values.iter().fold(words.to_owned(), |words, value| words.replace(value, MASK))
}

/// How the inventory knows a line of text that came from a secret.
pub fn line_digest(line: &str) -> String {
    engine::sha256(line)[..12].to_owned()
}
