//! The schemas of a chart's values.

use std::collections::HashSet;

use model::json::Fields;
use serde_json::Value;

/// Whether `schema` refers to another document, which helm would fetch or read.
pub(super) fn has_external_refs(schema: &[u8]) -> bool {
    let Ok(schema) = serde_json::from_slice::<Value>(schema) else { return !schema.trim_ascii().is_empty() };
    let (mut own, mut named) = (HashSet::new(), Vec::new());
    let mut pending = vec![&schema];
    while let Some(part) = pending.pop() {
        for (key, value) in part.entries() {
            let document = value.as_str().map(|address| address.split('#').next().unwrap_or_default());
            match (key.as_str(), document) {
                ("$id", Some(document)) => drop(own.insert(document)),
                ("$ref" | "$dynamicRef" | "$recursiveRef", Some(document)) => named.push(document),
                ("$schema", Some(document)) if !is_standard_dialect(document) => named.push(document),
                _ => pending.push(value),
            }
        }
        pending.extend(part.items());
    }
    named.iter().any(|document| !document.is_empty() && (document.starts_with("file:") || !own.contains(document)))
}

fn is_standard_dialect(address: &str) -> bool {
    address.split_once("://").is_some_and(|(_, rest)| rest.starts_with("json-schema.org/"))
}
