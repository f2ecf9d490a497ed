//! Reading objects that are kept as JSON, so that unknown fields reach the server.

use serde_json::{Value, json};
use yaml::Segment;

/// Lenient reading: what is missing, or of another type, is empty.
#[expect(missing_docs, reason = "the names say it")]
pub trait Fields {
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
    fn text_at(&self, pointer: &str) -> &str;
    fn items_at(&self, pointer: &str) -> &[Value];
    fn number(&self, pointer: &str) -> Option<i64>;
    fn annotation(&self, key: &str) -> &str;
    fn label(&self, key: &str) -> &str;
    /// Whether `word` is among those that an annotation lists with commas.
    fn lists(&self, annotation: &str, word: &str) -> bool {
        self.annotation(annotation).split(',').any(|listed| listed.trim() == word)
    }
    /// The entry of `status.conditions` with this type.
    fn condition(&self, name: &str) -> Option<&Value>;
    /// Whether that condition is true.
    fn holds(&self, name: &str) -> bool {
        self.condition(name).is_some_and(|condition| condition["status"] == "True")
    }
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

    fn text_at(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn items_at(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn number(&self, pointer: &str) -> Option<i64> {
        self.pointer(pointer).and_then(Value::as_i64)
    }

    fn annotation(&self, key: &str) -> &str {
        self["metadata"]["annotations"][key].as_str().unwrap_or_default()
    }

    fn label(&self, key: &str) -> &str {
        self["metadata"]["labels"][key].as_str().unwrap_or_default()
    }

    fn condition(&self, name: &str) -> Option<&Value> {
        self.items_at("/status/conditions").iter().find(|condition| condition["type"] == name)
    }
}

/// Calls `visit` with every value below `root`, itself included, and its path.
pub fn walk<'a>(root: &'a Value, visit: &mut impl FnMut(&[Segment], &'a Value)) {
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

/// The parts of `root` that a path such as `spec.rules[].host` leads to, each with its own path. Null is no part.
///
/// `[]` stands for each item of a list, and `\.` for a dot in a key.
pub fn select<'a>(root: &'a Value, pattern: &str) -> Vec<(Vec<Segment>, &'a Value)> {
    let mut found = vec![(Vec::new(), root)];
    for step in pattern.replace("\\.", "\0").split('.').filter(|step| !step.is_empty()) {
        let key = step.trim_end_matches("[]").replace('\0', ".");
        found = found
            .into_iter()
            .filter_map(|(path, value)| Some((value.get(&key)?, path)))
            .map(|(value, path)| (below(&path, &key), value))
            .collect();
        if step.ends_with("[]") {
            let items = |(path, list): (Vec<Segment>, &'a Value)| {
                list.items().iter().enumerate().map(move |(at, item)| (below(&path, at), item))
            };
            found = found.into_iter().flat_map(items).collect();
        }
    }
    found.retain(|(_, value)| !value.is_null());
    found
}

/// The part of `value` at `path`, to change it.
pub fn at_mut<'a>(value: &'a mut Value, path: &[Segment]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, segment| match segment {
        Segment::Key(key) => value.get_mut(key),
        Segment::Index(index) => value.get_mut(index),
    })
}

/// `path` with one more step.
pub fn below(path: &[Segment], step: impl Into<Segment>) -> Vec<Segment> {
    path.iter().cloned().chain([step.into()]).collect()
}

/// Every path at which `new` has something other than `old`, position by position, as deep as both go.
pub fn differences(old: &Value, new: &Value) -> Vec<Vec<Segment>> {
    let within = |step: Segment, old: Option<&Value>, new: Option<&Value>| {
        let paths = old.zip(new).map_or(vec![Vec::new()], |(old, new)| differences(old, new));
        paths.into_iter().map(move |path| [vec![step.clone()], path].concat())
    };
    match (old, new) {
        _ if old == new => Vec::new(),
        (Value::Object(old), Value::Object(new)) => {
            let keys = new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)));
            keys.flat_map(|key| within(key.into(), old.get(key), new.get(key))).collect()
        }
        (Value::Array(old), Value::Array(new)) => (0..old.len().max(new.len()))
            .flat_map(|index| within(index.into(), old.get(index), new.get(index)))
            .collect(),
        _ => vec![Vec::new()],
    }
}

/// `object` as a replacement for just this `stored` version of it.
pub fn replacing(object: &Value, stored: &Value) -> Value {
    let mut whole = object.clone();
    json_patch::merge(&mut whole, &json!({"metadata": {"resourceVersion": stored["metadata"]["resourceVersion"]}}));
    whole
}
