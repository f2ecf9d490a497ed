//! The two template styles of an ApplicationSet.

use std::sync::LazyLock;

use model::json::Fields;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use sources::Outcome;
use sources::limits::Budget;
use yaml::Segment;

use crate::controllers::{Context, Declared};
use crate::documents::json::weight;
use crate::tools::go_template::{self, Dialect, MissingKey};

const MAX_GENERATED: usize = 256 << 20;
/// Each dotted name repeats the keys above it, so longer ones are left out.
const MAX_FLAT_NAME: usize = 1000;

static ACTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{(.*?)\}\}").expect("a valid pattern"));

pub(super) struct Templates<'a> {
    context: &'a Context,
    set: &'a Declared,
    pub is_go: bool,
    /// For the parameters and all that is filled in with them, which is a product of the two.
    pub budget: Budget,
}

impl<'a> Templates<'a> {
    pub fn new(context: &'a Context, set: &'a Declared) -> Self {
        let budget = Budget::new("what this ApplicationSet generates", MAX_GENERATED);
        Self { context, set, is_go: set.spec()["goTemplate"].is_true(), budget }
    }

    /// `template` once for each set of parameters. Every key and every string in it is a template of its own.
    pub async fn fill(&self, template: &Value, sets: &[Value]) -> Outcome<Vec<Value>> {
        self.budget.spend(weight(template).saturating_mul(sets.len()))?;
        let mut texts = Vec::new();
        map_texts(template, &mut |text| {
            texts.push(text.to_owned());
            String::new()
        });
        let filled = match self.is_go && !texts.is_empty() && !sets.is_empty() {
            true => self.run_go(&texts, sets).await?,
            false => {
                let fill_all = |set| texts.iter().map(|text| fill_plain(text, set, &self.budget)).collect();
                sets.iter().map(fill_all).collect::<Outcome<_>>()?
            }
        };
        let put_back = |texts: Vec<String>| {
            let mut texts = texts.into_iter();
            map_texts(template, &mut |_| texts.next().unwrap_or_default())
        };
        Ok(filled.into_iter().map(put_back).collect())
    }

    async fn run_go(&self, texts: &[String], sets: &[Value]) -> Outcome<Vec<Vec<String>>> {
        let option = |option: &Value| match option.as_str()?.strip_prefix("missingkey=")? {
            "error" => Some(MissingKey::Error),
            "zero" => Some(MissingKey::Zero),
            _ => Some(MissingKey::Invalid),
        };
        let missing = self.set.spec()["goTemplateOptions"].items().iter().rev().find_map(option);
        // The templates and the parameters may each hold a decrypted value.
        let mut builder = self.set.builder(self.context);
        builder.has_secrets |= sets.iter().any(|set| self.context.renderer.decrypted.occur_in(set));
        go_template::run(&builder, Dialect::ArgoCd(missing.unwrap_or(MissingKey::Invalid)), texts, sets).await
    }
}

/// The older style: `{{name}}`, which stays as it is if there is no such parameter.
pub(crate) fn fill_plain(text: &str, set: &Value, budget: &Budget) -> Outcome<String> {
    let size = |found: Captures<'_>| set[found[1].trim()].as_str().map_or(0, str::len);
    budget.spend(ACTION.captures_iter(text).map(size).sum())?;
    let parameter = |found: &Captures<'_>| set[found[1].trim()].as_str().unwrap_or(&found[0]).to_owned();
    Ok(ACTION.replace_all(text, parameter).into_owned())
}

/// `value` with `change` applied to each key and string that holds a template, always in the same order.
fn map_texts(value: &Value, change: &mut impl FnMut(&str) -> String) -> Value {
    match value {
        Value::String(text) if text.contains("{{") => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_texts(item, change)).collect(),
        Value::Object(entries) => {
            let entry = |(key, value): (&String, &Value)| {
                (if key.contains("{{") { change(key) } else { key.clone() }, map_texts(value, change))
            };
            entries.iter().map(entry).collect()
        }
        other => other.clone(),
    }
}

/// Parameters as the older style has them: text, under dotted names.
pub(crate) fn flatten(set: &Value) -> Value {
    let mut flat = json!({});
    model::json::walk(set, &mut |path, value| {
        let step = |segment: &Segment| match segment {
            Segment::Key(key) => key.clone(),
            Segment::Index(index) => index.to_string(),
        };
        let length = |segment: &Segment| if let Segment::Key(key) = segment { key.len() } else { 1 };
        if let Some(text) = printed(value)
            .filter(|_| !path.is_empty())
            .filter(|_| path.iter().map(length).sum::<usize>() <= MAX_FLAT_NAME)
        {
            flat[path.iter().map(step).collect::<Vec<_>>().join(".")] = text.into();
        }
    });
    flat
}

/// A scalar as Go prints one that it has read from JSON, where every number is a float.
fn printed(value: &Value) -> Option<String> {
    match value.as_f64().filter(|number| *number != 0.0 && !(1e-4..1e6).contains(&number.abs())) {
        Some(number) => {
            let text = format!("{number:e}");
            let (digits, power) = text.split_once('e')?;
            Some(format!("{digits}e{:+03}", power.parse::<i32>().ok()?))
        }
        None if value.is_null() => Some("<nil>".to_owned()),
        None => value.scalar(),
    }
}

/// `name` as part of a DNS name.
pub(crate) fn normalize_name(name: &str) -> String {
    let allowed = |character: char| if character.is_ascii_alphanumeric() || character == '.' { character } else { '-' };
    name.to_lowercase().chars().map(allowed).take(253).collect::<String>().trim_matches(['-', '.']).to_owned()
}
