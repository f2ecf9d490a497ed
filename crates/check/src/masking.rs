//! Keeping what is in a Secret out of reports, and recognising placeholders.

use std::collections::{BTreeSet, HashMap, HashSet};

use deploy::secrets::{decode, line_digest, secret_values};
use engine::secrets::MASK;
use model::json::{Fields, at_mut};
use project::PLACEHOLDER;
use serde_json::Value;
use yaml::{Segment, path};

/// The fields of a Secret, and of its `metadata`, that hold none of it.
const OPEN_FIELDS: [&str; 5] = ["apiVersion", "immutable", "kind", "metadata", "type"];
const OPEN_METADATA: [&str; 7] =
    ["annotations", "finalizers", "generateName", "labels", "name", "namespace", "ownerReferences"];
/// An exported Secret has all of itself in this annotation.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// A shorter value of a Secret is too likely to be an ordinary word elsewhere.
const SHORTEST_ECHO: usize = 8;

/// Where `secret` may have content: wherever it is not known to have none, since a misspelt field is no less secret.
fn content_paths(secret: &Value) -> Vec<Vec<Segment>> {
    let others = |fields: &Value, open: &[&str]| -> Vec<String> {
        let names = fields.as_object().into_iter().flat_map(|fields| fields.keys());
        names.filter(|name| !open.contains(&name.as_str())).cloned().collect()
    };
    let top = others(secret, &OPEN_FIELDS).into_iter().map(|name| path![&name].to_vec());
    let inner = others(&secret["metadata"], &OPEN_METADATA).into_iter().map(|name| path!["metadata", &name].to_vec());
    top.chain(inner).chain([path!["metadata", "annotations", LAST_APPLIED].to_vec()]).collect()
}

/// Whether a placeholder is anywhere in `value`, plain or in base64.
pub(crate) fn has_placeholder(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            text.contains(PLACEHOLDER) || decode(text).is_some_and(|text| text.contains(PLACEHOLDER))
        }
        Value::Array(items) => items.iter().any(has_placeholder),
        Value::Object(fields) => fields.iter().any(|(key, value)| key.contains(PLACEHOLDER) || has_placeholder(value)),
        _ => false,
    }
}

/// Shows which keys of a Secret change, and none of their values.
pub(crate) fn mask_secret(before: &mut Value, after: &mut Value) {
    // A misspelt kind makes it no less secret.
    let kind = after.text_at("/kind");
    if kind != "Secret" && !engine::is_slip(kind, "Secret") && after["stringData"].is_null() {
        return;
    }
    let fields: HashSet<_> = [&*before, &*after].into_iter().flat_map(content_paths).collect();
    for field in fields {
        let old = before.at(&field).cloned().unwrap_or_default();
        for (side, is_new) in [(&mut *before, false), (&mut *after, true)] {
            match at_mut(side, &field) {
                Some(Value::Object(entries)) => {
                    for (key, value) in entries {
                        let changed = is_new && old.get(key).is_some_and(|old| old != value);
                        *value = if changed { format!("{MASK} (changed)") } else { MASK.to_owned() }.into();
                    }
                }
                Some(malformed) => *malformed = MASK.into(),
                None => {}
            }
        }
    }
}

/// What is known of the secrets in a stored object.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Past<'a> {
    /// hullwright has put none there.
    Clean,
    /// The lines with these digests came from secrets.
    Lines(&'a BTreeSet<String>),
    /// Any of its texts may have.
    Unknown,
}

/// Hides in an object as it is stored and as it would be what comes from its `secrets` now, and what did in the `past`.
pub(crate) fn mask_by_origin(before: &mut Value, after: &mut Value, secrets: &HashMap<String, String>, past: Past) {
    let staying = model::lines_of(after);
    let mask = |line: &str, is_text: bool| {
        let was_secret = || match past {
            Past::Clean => false,
            Past::Lines(digests) => digests.contains(&line_digest(line)),
            Past::Unknown => is_text && !staying.contains(line),
        };
        let old = || if staying.contains(line) { MASK.to_owned() } else { format!("{MASK} (before)") };
        match secrets.get(line) {
            Some(masked) => Some(masked.clone()),
            None => was_secret().then(old),
        }
    };
    [before, after].into_iter().for_each(|side| model::mask_lines(side, mask));
}

/// The values of some Secrets, to mask where other objects repeat them, as a HelmRelease's values do.
///
/// They are filed by their first bytes: a search automaton would take thirty times their size.
#[derive(Clone, Default)]
pub(crate) struct Echoes(HashMap<[u8; SHORTEST_ECHO], HashSet<String>>);

impl Echoes {
    /// Those of the Secrets among `objects`.
    pub fn of<'a>(objects: impl Iterator<Item = &'a Value>) -> Self {
        Self::default().with(objects.flat_map(secret_values))
    }

    pub fn with(mut self, values: impl Iterator<Item = String>) -> Self {
        for value in values {
            if let Some(&start) = value.as_bytes().first_chunk() {
                self.0.entry(start).or_default().insert(value);
            }
        }
        self
    }

    /// The length of the longest value that `text` starts with.
    fn length_at(&self, text: &str) -> Option<usize> {
        let candidates = self.0.get(text.as_bytes().first_chunk::<SHORTEST_ECHO>()?)?;
        candidates.iter().filter(|value| text.starts_with(*value)).map(String::len).max()
    }

    fn masked(&self, text: &str) -> String {
        let (mut masked, mut hidden_until) = (String::new(), 0);
        for (position, letter) in text.char_indices() {
            let length = self.length_at(&text[position..]);
            match length {
                _ if position < hidden_until => {}
                Some(_) => masked.push_str(MASK),
                None => masked.push(letter),
            }
            hidden_until = hidden_until.max(position + length.unwrap_or(0));
        }
        masked
    }

    pub fn mask(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.masked(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask(field)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_holds_another_is_masked_whole() {
        let url = "postgres://admin-of-db:swordfish@db";
        let secret = json!({"kind": "Secret", "stringData": {"user": "admin-of-db", "url": url, "host": "db"}});
        let mut object = json!({"env": [format!("URL={url}"), "é admin-of-db at db"]});
        Echoes::of([&secret].into_iter()).mask(&mut object);
        assert_eq!(object, json!({"env": [format!("URL={MASK}"), format!("é {MASK} at db")]}));
    }
}
