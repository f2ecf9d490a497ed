//! The two template styles of an ApplicationSet.
//!
//! Go templates are run by helm, which has the same engine and the same Sprig functions as Argo CD.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use model::json::Fields;
use regex::{Captures, Regex, regex};
use serde_json::{Value, json};
use sources::limits::Budget;
use sources::{Failure, Files, Outcome};
use yaml::Segment;

use crate::charts::Chart;
use crate::controllers::{Context, Declared};
use crate::documents::Place;
use crate::documents::json::weight;
use crate::rule;
use crate::tools::helm::Template;

/// What Go prints for a key that is missing.
pub(super) const MISSING: &str = "<no value>";
const NORMALIZE: &str =
    r#"{{ regexReplaceAll "^[-.]+|[-.]+$" (regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253) "" }}"#;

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
        let mut defined = BTreeMap::from([("normalize".to_owned(), NORMALIZE.to_owned())]);
        let mut calls = String::new();
        for (index, text) in texts.iter().enumerate() {
            let text = with_argo_functions(text, &mut defined);
            defined.insert(format!("field-{index}"), text);
            calls += &format!("{{{{ include \"field-{index}\" (deepCopy .) | b64enc }}}},");
        }
        let definitions: String =
            defined.iter().map(|(name, text)| format!("{{{{ define \"{name}\" }}}}{text}{{{{ end }}}}\n")).collect();
        let rows = format!("all:\n{{{{- range .Values.sets }}}}\n- \"{calls}\"\n{{{{- end }}}}\n");
        let files = Files::from([
            ("Chart.yaml".into(), "{apiVersion: v2, name: applicationset, version: 1.0.0}".into()),
            ("templates/_fields.tpl".into(), definitions.into()),
            ("templates/all.yaml".into(), rows.into()),
        ]);
        let renderer = &self.context.renderer;
        // The templates and the parameters may each hold a decrypted value.
        let (chart, _scratch) = Chart::temporary(&files)?;
        let (values, mut builder) = (json!({"sets": sets}), self.set.builder(self.context));
        builder.has_secrets |= renderer.decrypted.occur_in(&values);
        let place = Place::fixed(self.set.object.locate(&[]));
        let template = Template::new(&builder, chart, "applicationset", "default", place);
        let output = template.output(&renderer.programs, &values).await.map_err(without_chart_details)?;
        let document = yaml::parse_one(&output)?.to_json();
        let decode = |field: &str| String::from_utf8_lossy(&BASE64.decode(field).unwrap_or_default()).into_owned();
        let rows = document["all"].items().iter().map(|row| row.as_str().unwrap_or_default());
        let filled: Vec<Vec<_>> = rows.map(|row| row.split_terminator(',').map(decode).collect()).collect();
        let is_strict = self.set.spec()["goTemplateOptions"].items().contains(&json!("missingkey=error"));
        let mut fields = filled.iter().flat_map(|row| row.iter().zip(texts));
        if let Some((_, text)) = fields.find(|(filled, _)| is_strict && filled.contains(MISSING)) {
            let message = format!("`{}` uses a parameter that the generator does not give", text.trim());
            return Err(Failure::broken(rule::VARIABLE, message));
        }
        Ok(filled)
    }
}

/// Helm's error, without the chart that only we know of.
fn without_chart_details(failure: Failure) -> Failure {
    let place_pattern = regex!(r#"(?s)^.*_fields\.tpl[:\d]*\)?:?\s*(executing "field-\d+" )?"#);
    failure.map(|finding| {
        let cause = place_pattern.replace(&finding.message, "").split_whitespace().collect::<Vec<_>>().join(" ");
        engine::Finding::error(rule::INVALID, format!("the template cannot be filled in: {cause}"))
    })
}

/// `text` with Argo CD's own functions turned into templates that helm can include.
pub(crate) fn with_argo_functions(text: &str, defined: &mut BTreeMap<String, String>) -> String {
    let calls = regex!(r#""(?:[^"\\]|\\.)*"|[.$]\w+|\b(normalize)\b|\bslugify\b(?:\s+(\d+))?(?:\s+(true|false))?"#);
    let mut call = |found: &Captures<'_>| {
        if found.get(1).is_some() {
            return "include \"normalize\"".to_owned();
        } else if !found[0].starts_with("slugify") {
            return found[0].to_owned();
        }
        let length = found.get(2).map_or("50", |length| length.as_str());
        let whole_words = found.get(3).is_none_or(|given| given.as_str() == "true");
        let name = format!("slugify-{length}-{whole_words}");
        let slug = r#"regexReplaceAll "[^a-z0-9_]+" (lower .) "-" | trimAll "-_""#;
        let cut = format!(
            r#"{{{{ if and {whole_words} (gt (len $slug) {length}) (contains "-" (trunc (add1 {length} | int) $slug)) }}}}{{{{ regexReplaceAll "-[^-]*$" (trunc (add1 {length} | int) $slug) "" }}}}{{{{ else }}}}{{{{ trunc {length} $slug | trimAll "-" }}}}{{{{ end }}}}"#
        );
        defined.insert(name.clone(), format!("{{{{ $slug := {slug} }}}}{cut}"));
        format!("include \"{name}\"")
    };
    ACTION.replace_all(text, |action: &Captures<'_>| calls.replace_all(&action[0], &mut call).into_owned()).into_owned()
}

/// The older style: `{{name}}`, which stays as it is if there is no such parameter.
pub(crate) fn fill_plain(text: &str, set: &Value, budget: &Budget) -> Outcome<String> {
    let size = |found: Captures<'_>| set[found[1].trim()].as_str().map_or(0, str::len);
    budget.spend(ACTION.captures_iter(text).map(size).sum())?;
    let parameter = |found: &Captures<'_>| set[found[1].trim()].scalar().unwrap_or_else(|| found[0].to_owned());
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
        if let Some(text) = value.scalar().filter(|_| path.iter().map(length).sum::<usize>() <= MAX_FLAT_NAME) {
            flat[path.iter().map(step).collect::<Vec<_>>().join(".")] = text.into();
        }
    });
    flat
}

/// `name` as part of a DNS name.
pub(crate) fn normalize_name(name: &str) -> String {
    let allowed = |character: char| if character.is_ascii_alphanumeric() || character == '.' { character } else { '-' };
    name.to_lowercase().chars().map(allowed).take(253).collect::<String>().trim_matches(['-', '.']).to_owned()
}
