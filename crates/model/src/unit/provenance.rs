//! Which texts of a unit come from secrets: those that it lacks when it is rendered without them.
//!
//! So a secret stays hidden whatever a template has made of it: quoted, folded, encoded or hashed.

use std::collections::{HashMap, HashSet};

use engine::secrets::MASK;
use serde_json::Value;
use yaml::Segment;

use super::Object;
use crate::json::{self, Fields};

/// A shorter text is too likely to be an ordinary word in a message.
const SHORTEST_REGISTERED: usize = 8;

/// What is known of the lines of text in a unit's objects.
#[derive(Debug, Clone, Default)]
pub struct Provenance {
    /// Those that it has without any secret.
    public: HashSet<String>,
    /// For some of the others, what can be shown of them.
    masked: HashMap<String, String>,
}

impl Provenance {
    /// That of `objects`, whose render without secrets is `public`. What secrets became is masked in messages too.
    pub fn between(objects: &[Object], public: &[Object]) -> Self {
        let mut provenance = Self::public(public);
        let by_key: HashMap<_, _> = public.iter().map(|object| (object.key(), object)).collect();
        let keys: HashSet<_> = objects.iter().map(Object::key).collect();
        // What has no namesake has a name that is made from a secret, and is found by its turn among its kind.
        let mut renamed: Vec<_> = public.iter().filter(|object| !keys.contains(&object.key())).collect();
        for object in objects {
            let twin = by_key.get(&object.key()).copied().or_else(|| {
                let position = renamed.iter().position(|twin| twin.value["kind"] == object.value["kind"])?;
                Some(renamed.remove(position))
            });
            twin.inspect(|twin| provenance.compare(&object.value, &twin.value));
        }
        provenance
    }

    /// That of `objects` that were rendered without secrets.
    pub(super) fn public(objects: &[Object]) -> Self {
        Self { public: objects.iter().flat_map(|object| lines_of(&object.value)).collect(), masked: HashMap::new() }
    }

    fn compare(&mut self, value: &Value, twin: &Value) {
        match (value, twin) {
            (Value::Object(fields), _) => {
                let mut stand_ins = twin.entries().map(|(key, _)| key).filter(|key| !fields.contains_key(*key));
                for (key, field) in fields {
                    if !self.public.contains(key) && stand_ins.next().is_some() {
                        self.masked.insert(key.clone(), MASK.to_owned());
                    }
                    self.compare(field, &twin[key]);
                }
            }
            (Value::Array(items), _) => items.iter().enumerate().for_each(|(at, item)| self.compare(item, &twin[at])),
            (Value::String(text), Value::String(stand_in)) if text != stand_in => {
                let own: HashSet<_> = text.lines().map(str::trim).collect();
                let secret = text.lines().map(str::trim).filter(|line| !self.public.contains(*line));
                for (line, stand_in) in secret.zip(stand_in.lines().map(str::trim).filter(|line| !own.contains(line))) {
                    let (start, end) = differing(line, stand_in);
                    if end - start >= SHORTEST_REGISTERED {
                        engine::secrets::register(&line[start..end]);
                    }
                    self.masked.insert(line.to_owned(), format!("{}{MASK}{}", &line[..start], &line[end..]));
                }
            }
            _ => {}
        }
    }

    /// The lines of `object` that come from secrets, each with what can be shown of it.
    pub fn secrets_in(&self, object: &Value) -> HashMap<String, String> {
        // A field that only a secret value turns on is no secret itself.
        let (mut secrets, is_secret) = (HashMap::new(), |line: &str| !self.public.contains(line));
        each_line(object, |line, is_field_name| {
            let masked = self.masked.get(line).map(String::as_str).or((!is_field_name).then_some(MASK));
            secrets.extend(masked.filter(|_| is_secret(line)).map(|masked| (line.to_owned(), masked.to_owned())));
        });
        secrets
    }

    /// Has the lines of `objects` that come from secrets masked in messages, less those that are `harmless`.
    pub fn register(&self, objects: &[Object], harmless: impl Fn(&str) -> bool) {
        // A CRD's schema is thousands of lines, each of which every message would be searched for.
        let objects = objects.iter().filter(|object| object.value["kind"] != "CustomResourceDefinition");
        for (line, masked) in objects.flat_map(|object| self.secrets_in(&object.value)) {
            if masked == MASK && line.len() >= SHORTEST_REGISTERED && !harmless(&line) {
                engine::secrets::register(&line);
            }
        }
    }
}

/// The range of `line` between what it shares with `stand_in` at either end. No word is split.
fn differing(line: &str, stand_in: &str) -> (usize, usize) {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(own, other)| own == other).map(|(own, _)| own.len_utf8()).sum()
    };
    let start = shared(&mut line.chars().zip(stand_in.chars()));
    let start = line[..start].trim_end_matches(char::is_alphanumeric).len();
    let tail = shared(&mut line[start..].chars().rev().zip(stand_in[start..].chars().rev()));
    (start, line.len() - line[line.len() - tail..].trim_start_matches(char::is_alphanumeric).len())
}

/// The mappings whose keys are the user's own words, and not the names of fields.
const FREE_FORM: [&str; 8] =
    ["data", "binaryData", "stringData", "labels", "annotations", "matchLabels", "nodeSelector", "selector"];

/// Calls `visit` with each trimmed line of the texts, numbers and keys in `object`, and whether it names a field.
fn each_line(object: &Value, mut visit: impl FnMut(&str, bool)) {
    json::walk(object, &mut |path, value| match value {
        Value::Object(fields) => {
            let is_free = matches!(path.last(), Some(Segment::Key(key)) if FREE_FORM.contains(&key.as_str()));
            fields.keys().for_each(|key| visit(key, !is_free));
        }
        Value::Number(number) => visit(&number.to_string(), false),
        Value::String(text) => {
            text.lines().map(str::trim).filter(|line| !line.is_empty()).for_each(|line| visit(line, false))
        }
        _ => {}
    });
}

/// The trimmed lines of all texts, numbers and keys in `object`.
pub fn lines_of(object: &Value) -> HashSet<String> {
    let mut lines = HashSet::new();
    each_line(object, |line, _| lines.extend([line.to_owned()]));
    lines
}

/// Replaces each line of a text, number or key in `object` for which `mask` has something. What names the object stays.
///
/// `mask` is told whether the line is free text, as against a number or the name of a field.
pub fn mask_lines(object: &mut Value, mask: impl Fn(&str, bool) -> Option<String>) {
    let names = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
    let kept = names.map(|pointer| object.pointer(pointer).cloned());
    mask_below(object, false, &mask);
    for (pointer, kept) in names.into_iter().zip(kept) {
        object.pointer_mut(pointer).into_iter().zip(kept).for_each(|(field, kept)| *field = kept);
    }
}

fn mask_below(value: &mut Value, has_free_keys: bool, mask: &impl Fn(&str, bool) -> Option<String>) {
    match value {
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                mask_below(&mut field, FREE_FORM.contains(&key.as_str()), mask);
                let mut key = mask(&key, has_free_keys).unwrap_or(key);
                while fields.contains_key(&key) {
                    key.push('*');
                }
                fields.insert(key, field);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_below(item, false, mask)),
        Value::Number(number) => *value = mask(&number.to_string(), false).map_or(number.clone().into(), Value::from),
        Value::String(text) => {
            let line = |line: &str| match Some(line.trim()).filter(|own| !own.is_empty()) {
                Some(own) => mask(own, true).map_or_else(|| line.to_owned(), |masked| line.replacen(own, &masked, 1)),
                None => line.to_owned(),
            };
            *text = text.split_inclusive('\n').map(line).collect();
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_starts_like_its_stand_in_is_hidden_whole() {
        let hidden = |line: &'static str, stand_in| {
            let (start, end) = differing(line, stand_in);
            &line[start..end]
        };
        assert_eq!(hidden("url: db://me:hunter@db/x", "url: db://me:hullwright-placeholder@db/x"), "hunter");
        assert_eq!(hidden("é=ä", "é=ö"), "ä");
        assert_eq!(hidden("a-a", "a-a-a"), "a");
    }
}
