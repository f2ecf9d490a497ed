//! The fields that Flux's and Argo CD's kinds have, and those among them whose effect is not worked out here.

use std::sync::LazyLock;

use model::Object;
use model::json::Fields;
use serde_json::Value;
use sources::{Failure, Outcome};
use yaml::{Segment, display_path};

use crate::documents::manifests;
use crate::documents::shape::{Comparison, Mismatch};

static TABLE: LazyLock<Value> = LazyLock::new(|| manifests::value_or_null(include_str!("fields.yaml")));

/// Each field of `object` that does not fit its kind. There are none for a kind that the table lacks.
pub(crate) fn mismatches(object: &Value) -> Vec<(Vec<Segment>, Mismatch<'static>)> {
    let (group, version) = object.text_at("/apiVersion").split_once('/').unwrap_or_default();
    let Some(shape) = TABLE[group].get(object.text_at("/kind")) else { return Vec::new() };
    let comparison = Comparison { is_key: |written, key| written == key, is_beta: version.contains("beta") };
    let mut found = comparison.mismatches(shape, &object["spec"]);
    found.iter_mut().for_each(|(path, _)| path.insert(0, "spec".into()));
    found
}

/// Refuses to guess what a declaration does that has a field of unknown effect.
pub(crate) fn require_checked(declaration: &Object) -> Outcome<()> {
    let mut unchecked = mismatches(&declaration.value).into_iter().filter(|(_, how)| *how == Mismatch::Unchecked);
    let Some((path, _)) = unchecked.next() else { return Ok(()) };
    let field = display_path(&path);
    let message = format!("`{field}` changes what is applied or deleted, and hullwright does not act on it");
    Err(Failure::unknown(message).at(declaration.locate(&path)))
}
