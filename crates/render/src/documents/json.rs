//! Reading and changing objects that are kept as JSON.

use std::fmt::Write;

use model::json::{Fields, at_mut};
use serde_json::{Map, Value};
use yaml::Segment;

/// The value at `path`, made if it is missing. Whatever stands in the way is replaced.
pub(crate) fn make<'a>(value: &'a mut Value, path: &[Segment]) -> &'a mut Value {
    path.iter().fold(value, |value, segment| match segment {
        Segment::Key(key) => {
            if !value.is_object() {
                *value = Map::new().into();
            }
            &mut value[key]
        }
        Segment::Index(index) => {
            let mut items = if let Value::Array(items) = value.take() { items } else { Vec::new() };
            items.resize(items.len().max(index + 1), Value::Null);
            *value = items.into();
            &mut value[index]
        }
    })
}

/// Removes the key that `path` ends in, if it is there.
pub(crate) fn remove(value: &mut Value, path: &[Segment]) -> Option<Value> {
    let (Segment::Key(key), parent) = path.split_last()? else { return None };
    at_mut(value, parent)?.as_object_mut()?.shift_remove(key)
}

/// Adds `items` to the list at `key`.
pub(crate) fn append(value: &mut Value, key: &str, items: impl IntoIterator<Item = Value>) {
    let all: Vec<_> = value[key].items().iter().cloned().chain(items).collect();
    if !all.is_empty() {
        *make(value, &[key.into()]) = all.into();
    }
}

/// Merges as Helm merges values files: mappings deeply, while lists, scalars and nulls replace.
pub(crate) fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// Calls `change` with every scalar below `value`.
pub(crate) fn for_each_scalar(value: &mut Value, change: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Object(entries) => entries.values_mut().for_each(|child| for_each_scalar(child, change)),
        Value::Array(items) => items.iter_mut().for_each(|child| for_each_scalar(child, change)),
        scalar => change(scalar),
    }
}

/// JSON that Go's YAML readers take as it is: they refuse or fold some characters that JSON leaves bare.
pub(crate) fn for_go(value: &Value) -> String {
    value.to_string().chars().fold(String::new(), |mut text, character| {
        if matches!(character, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') {
            let _ = write!(text, "\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
        text
    })
}

/// `documents` as one YAML stream.
pub(crate) fn stream<'a>(documents: impl IntoIterator<Item = &'a Value>) -> String {
    documents.into_iter().map(|document| format!("---\n{}\n", for_go(document))).collect()
}

/// Whether a placeholder is in `value`.
pub(crate) fn has_placeholder(value: &Value) -> bool {
    value.to_string().contains(project::PLACEHOLDER)
}

/// What a value takes in memory, beside its text.
const VALUE_WEIGHT: usize = 64;

/// About how many bytes `value` takes in memory.
pub(crate) fn weight(value: &Value) -> usize {
    let entries: usize = value.entries().map(|(key, child)| key.len() + weight(child)).sum();
    VALUE_WEIGHT + value.as_str().map_or(0, str::len) + entries + value.items().iter().map(weight).sum::<usize>()
}

/// The keys in `path`, without its indexes.
pub(crate) fn keys(path: &[Segment]) -> impl DoubleEndedIterator<Item = &str> + Clone {
    path.iter().filter_map(|segment| if let Segment::Key(key) = segment { Some(key.as_str()) } else { None })
}
