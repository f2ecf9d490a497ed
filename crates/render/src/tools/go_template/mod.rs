//! The Go templates of Argo CD and flux-operator. helm runs them, since it has the same engine.

mod rewrite;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use engine::Finding;
use model::json::Fields;
use regex::regex;
use serde_json::{Value, json};
use sources::{Failure, Files, Outcome};

use super::helm::Template;
use crate::charts::Chart;
use crate::documents::Place;
use crate::rule;
use crate::state::UnitBuilder;

pub(crate) use rewrite::{Dialect, MissingKey, rewrite};

/// What Go prints for a key that is missing.
pub(crate) const MISSING: &str = "<no value>";

/// For each of `sets`, what each of `texts` makes of it. `builder` says whether that may be cached.
pub(crate) async fn run(
    builder: &UnitBuilder,
    dialect: Dialect,
    texts: &[String],
    sets: &[Value],
) -> Outcome<Vec<Vec<String>>> {
    let mut files = Files::from([
        ("Chart.yaml".into(), "{apiVersion: v2, name: go, version: 1.0.0}".into()),
        ("templates/_functions.tpl".into(), include_str!("functions.tpl").into()),
    ]);
    let mut calls = String::new();
    for (index, text) in texts.iter().enumerate() {
        let text = rewrite(text, dialect).map_err(|cause| Failure::invalid(cannot_fill(&cause)))?;
        files.insert(format!("templates/_{index}.tpl").into(), text.into());
        // A template may change its parameters.
        calls += &format!(r#"{{{{ include "go/templates/_{index}.tpl" (deepCopy .) | b64enc }}}},"#);
    }
    let rows = format!("all:\n{{{{- range .Values.sets }}}}\n- \"{calls}\"\n{{{{- end }}}}\n");
    files.insert("templates/all.yaml".into(), rows.into());
    let (chart, _scratch) = Chart::temporary(&files)?;
    let template = Template::new(builder, chart, "go", "default", Place::fixed(engine::Location::new("", 1)));
    let output = template.output(&builder.renderer.programs, &json!({"sets": sets})).await.map_err(explain)?;
    let document = yaml::parse_one(&output)?.to_json();
    let decode = |field: &str| String::from_utf8_lossy(&BASE64.decode(field).unwrap_or_default()).into_owned();
    let rows = document["all"].items().iter().map(|row| row.as_str().unwrap_or_default());
    Ok(rows.map(|row| row.split_terminator(',').map(decode).collect()).collect())
}

fn cannot_fill(cause: &str) -> String {
    format!("the template cannot be filled in: {cause}")
}

/// Helm's error, without the chart that only we know of.
fn explain(failure: Failure) -> Failure {
    let place_pattern = regex!(r#"(?s)^.*go/templates/[\w.]+:[:\d]*\)?:?\s*(executing "[^"]*" )?"#);
    failure.map(|finding| {
        let cause = place_pattern.replace(&finding.message, "").split_whitespace().collect::<Vec<_>>().join(" ");
        match cause.starts_with("no parameter `") {
            true => Finding::error(rule::VARIABLE, cannot_fill(&format!("there is {cause}")))
                .hint("a missing key is an error here, even before `default`; `dig` and `index` do without it"),
            false => Finding::error(rule::INVALID, cannot_fill(&cause)),
        }
    })
}
