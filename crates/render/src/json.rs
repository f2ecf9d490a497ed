//! Reading and changing objects that are kept as JSON.

use std::fmt::Write;

use serde_json::{Map, Value};
use yaml::Segment;

/// Lenient reading: what is missing, or of another type, is empty.
pub(crate) trait Fields {
    /// A string that is not empty.
    fn text(&self) -> Option<&str>;
    /// Any scalar as text, as a chart version `1.2` that was not quoted.
    fn scalar(&self) -> Option<String>;
    /// A scalar that is not empty, as text.
    fn given(&self) -> Option<String>;
    fn items(&self) -> &[Value];
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    fn is_true(&self) -> bool;
    fn at(&self, path: &[Segment]) -> Option<&Value>;
}

impl Fields for Value {
    fn text(&self) -> Option<&str> {
        self.as_str().filter(|text| !text.is_empty())
    }

    fn scalar(&self) -> Option<String> {
        match self {
            Self::String(text) => Some(text.clone()),
            Self::Number(_) | Self::Bool(_) => Some(self.to_string()),
            _ => None,
        }
    }

    fn given(&self) -> Option<String> {
        self.scalar().filter(|text| !text.is_empty())
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn is_true(&self) -> bool {
        *self == Self::Bool(true)
    }

    fn at(&self, path: &[Segment]) -> Option<&Value> {
        path.iter().try_fold(self, |value, segment| match segment {
            Segment::Key(key) => value.get(key),
            Segment::Index(index) => value.get(index),
        })
    }
}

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
    value.at(path)?;
    make(value, parent).as_object_mut()?.shift_remove(key)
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

/// Calls `visit` with every value below `root`, itself included, and its path.
pub(crate) fn walk<'a>(root: &'a Value, visit: &mut impl FnMut(&[Segment], &'a Value)) {
    fn descend<'a>(value: &'a Value, path: &mut Vec<Segment>, visit: &mut impl FnMut(&[Segment], &'a Value)) {
        visit(path, value);
        let keyed = value.entries().map(|(key, child)| (Segment::from(key), child));
        for (segment, child) in keyed.chain(value.items().iter().enumerate().map(|(index, item)| (index.into(), item)))
        {
            path.push(segment);
            descend(child, path, visit);
            path.pop();
        }
    }
    descend(root, &mut Vec::new(), visit);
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
