//! The user's Helm values, merged, with the place of each.

use std::sync::Arc;

use engine::Location;
use model::json::Fields;
use serde_json::{Value, json};
use sources::{Failure, Outcome};
use yaml::Segment;

use crate::documents::{Document, Lines, Place, json, manifests};
use crate::rule;

/// Helm's own limits on `--set`.
const MAX_INDEX: usize = 65_536;
const MAX_DEPTH: usize = 30;
/// Over all values that are set one by one. An index makes all the items before it.
const MAX_MADE: usize = 500_000;

#[derive(Debug, Clone)]
pub(crate) struct Values {
    pub merged: Value,
    /// Lowest precedence first.
    layers: Vec<Arc<Document>>,
    made: usize,
}

/// How the text of a single value is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SetAs {
    /// As by `--set`.
    Typed,
    /// As by `--set-string`.
    Text,
    /// As by `--set-literal`.
    Literal,
}

impl Default for Values {
    fn default() -> Self {
        Self { merged: json!({}), layers: Vec::new(), made: 0 }
    }
}

impl Values {
    /// Merges `layer` over what is there.
    pub fn add(&mut self, layer: Document) -> Outcome<()> {
        match &layer.value {
            Value::Null => {}
            Value::Object(_) => {
                json::merge(&mut self.merged, &layer.value);
                self.layers.push(layer.into());
            }
            _ => return Err(layer.invalid("values must be keys and values")),
        }
        Ok(())
    }

    /// Merges `other` over what is there.
    pub fn add_all(&mut self, other: &Self) {
        json::merge(&mut self.merged, &other.merged);
        self.layers.extend(other.layers.iter().cloned());
    }

    /// Whether `key` lies in a list or mapping that Go does not copy when it merges these values over `base`.
    pub fn shares_holder(&self, base: &Self, key: &str) -> bool {
        let path = parse_key(key).unwrap_or_default();
        (1..path.len()).any(|length| match self.merged.at(&path[..length]) {
            Some(Value::Object(_)) => !base.merged.at(&path[..length]).is_some_and(Value::is_object),
            other => other.is_some_and(Value::is_array),
        })
    }

    /// Merges each document of a values file over what is there.
    pub fn add_documents(&mut self, text: &str, lines: &Lines) -> Outcome<()> {
        manifests::documents(text, lines)?.into_iter().try_for_each(|document| self.add(document))
    }

    /// Sets one value as `--set key=text` does; `text` may go on with `,key=text`.
    pub fn set<'a>(&mut self, mut key: &'a str, mut text: &'a str, how: SetAs, place: &Place) -> Outcome<()> {
        loop {
            let refuse =
                |rule, cause: &str| Failure::broken(rule, format!("cannot set `{key}`: {cause}")).at(place.here());
            let (value, rest) = if how == SetAs::Literal { (text.into(), "") } else { parse_value(text, how) };
            let path = parse_key(key).map_err(|cause| refuse(rule::INVALID, cause))?;
            self.made +=
                path.iter().map(|step| if let Segment::Index(index) = step { index + 1 } else { 1 }).sum::<usize>();
            if self.made > MAX_MADE {
                let cause = format!("keys and indexes add up to more than the limit of {MAX_MADE}");
                return Err(refuse(rule::LIMIT, &cause));
            }
            let mut layer = json!({});
            *json::make(&mut layer, &path) = value.clone();
            *json::make(&mut self.merged, &path) = value;
            self.layers.push(Document { value: layer, place: place.pinned() }.into());
            match rest.split_once('=') {
                Some(next) => (key, text) = next,
                None if rest.is_empty() => return Ok(()),
                None => {
                    let cause = "a comma starts another key, which has no value; write `\\,` for a comma";
                    return Err(refuse(rule::INVALID, cause));
                }
            }
        }
    }

    /// Where the value at `path` was written.
    pub fn locate(&self, path: &[Segment]) -> Option<Location> {
        let sets = |layer: &&Arc<Document>| layer.value.at(path).is_some_and(|value| !value.is_null());
        self.layers.iter().rev().find(sets).map(|layer| layer.place.of(path))
    }
}

fn parse_key(key: &str) -> Result<Vec<Segment>, &'static str> {
    let (mut path, mut name, mut characters) = (Vec::new(), String::new(), key.chars());
    let end_name = |name: &mut String, path: &mut Vec<Segment>| {
        path.extend(Some(std::mem::take(name)).filter(|name| !name.is_empty()).map(Segment::Key));
    };
    while let Some(character) = characters.next() {
        match character {
            '\\' => name.extend(characters.next()),
            '.' => end_name(&mut name, &mut path),
            '[' => {
                end_name(&mut name, &mut path);
                let digits: String = characters.by_ref().take_while(|next| *next != ']').collect();
                let index = digits.parse().ok().filter(|index| *index <= MAX_INDEX);
                path.push(Segment::Index(index.ok_or("an index must be a number up to 65536")?));
            }
            other => name.push(other),
        }
    }
    end_name(&mut name, &mut path);
    match path.first() {
        Some(Segment::Key(_)) if path.len() <= MAX_DEPTH => Ok(path),
        Some(Segment::Key(_)) => Err("it is nested too deeply"),
        _ => Err("it must start with a name"),
    }
}

/// The first value of `text`, and what follows its comma.
fn parse_value(text: &str, how: SetAs) -> (Value, &str) {
    let Some(mut rest) = text.strip_prefix('{') else {
        let (item, _, rest) = take_until(text, &[',']);
        return (typed(item, how), rest);
    };
    let mut items = Vec::new();
    loop {
        let (item, stop, after) = take_until(rest, &[',', '}']);
        items.push(typed(item, how));
        rest = after;
        if stop != Some(',') {
            return (items.into(), rest.strip_prefix(',').unwrap_or(rest));
        }
    }
}

fn take_until<'a>(text: &'a str, stops: &[char]) -> (String, Option<char>, &'a str) {
    let (mut taken, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => taken.extend(characters.next()),
            stop if stops.contains(&stop) => return (taken, Some(stop), characters.as_str()),
            other => taken.push(other),
        }
    }
    (taken, None, "")
}

fn typed(text: String, how: SetAs) -> Value {
    match text.to_ascii_lowercase().as_str() {
        _ if how != SetAs::Typed => text.into(),
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        "0" => 0.into(),
        other => other.parse::<i64>().ok().filter(|_| !other.starts_with('0')).map_or(text.into(), Value::from),
    }
}
