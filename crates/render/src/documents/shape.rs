//! Compares a document with a table of its fields.
//!
//! A table is YAML. A mapping lists the fields, with `*` for any name, and a list holds the shape of its items. A field
//! with nothing after it is text; the other words are `flag`, `number`, `any`, `unchecked` and `unchecked if VALUE`.
//! `beta` before a word says that only the beta versions of the API have the field.

use model::json::{Fields, below};
use serde_json::Value;
use yaml::Segment;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Mismatch<'a> {
    /// The table has only these other fields there.
    Unknown(Vec<&'a str>),
    /// The table wants this instead.
    Type(&'static str),
    /// It has an effect that is not worked out here.
    Unchecked,
}

pub(crate) struct Comparison {
    /// Whether a key that is written is one of the table.
    pub is_key: fn(&str, &str) -> bool,
    pub is_beta: bool,
}

impl Comparison {
    /// Each place where `value` does not fit `shape`. Null fits everywhere.
    pub fn mismatches<'a>(&self, shape: &'a Value, value: &Value) -> Vec<(Vec<Segment>, Mismatch<'a>)> {
        let mut found = Vec::new();
        self.descend(shape, value, Vec::new(), &mut found);
        found
    }

    fn descend<'a>(
        &self,
        shape: &'a Value,
        value: &Value,
        path: Vec<Segment>,
        found: &mut Vec<(Vec<Segment>, Mismatch<'a>)>,
    ) {
        let wanted = match (shape, value) {
            (_, Value::Null) => return,
            (Value::Object(fields), Value::Object(written)) => {
                let is_served =
                    |shape: &Value| self.is_beta || !shape.as_str().is_some_and(|is| is.starts_with("beta "));
                let fields = || fields.iter().filter(|(_, shape)| is_served(shape));
                for (key, value) in written {
                    match fields().find(|(name, _)| *name == "*" || (self.is_key)(key, name)) {
                        Some((_, shape)) => self.descend(shape, value, below(&path, key), found),
                        None => {
                            let known = fields().map(|(name, _)| name.as_str()).collect();
                            found.push((below(&path, key), Mismatch::Unknown(known)));
                        }
                    }
                }
                return;
            }
            (Value::Array(shape), Value::Array(items)) => {
                let shape = shape.first().unwrap_or(&Value::Null);
                items.iter().enumerate().for_each(|(at, item)| self.descend(shape, item, below(&path, at), found));
                return;
            }
            (Value::Object(_), _) => "keys and values",
            (Value::Array(_), _) => "a list",
            _ => match shape.as_str().unwrap_or("text").trim_start_matches("beta ") {
                "text" if !value.is_string() => "text",
                "flag" if !value.is_boolean() => "true or false",
                "number" if !value.is_number() => "a number",
                word => {
                    let is_set = value.given().is_some() || !value.items().is_empty();
                    let is_unchecked = match word.strip_prefix("unchecked if ") {
                        Some(only) => value.scalar().as_deref() == Some(only),
                        None => word == "unchecked" && is_set,
                    };
                    return found.extend(is_unchecked.then_some((path, Mismatch::Unchecked)));
                }
            },
        };
        found.push((path, Mismatch::Type(wanted)));
    }
}
