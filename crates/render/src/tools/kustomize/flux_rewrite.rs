//! Flux reads the top kustomization file leniently, and writes it anew before kustomize sees it.

use std::sync::LazyLock;

use engine::Finding;
use model::json::{Fields, at_mut};
use serde_json::{Value, json};
use yaml::{Segment, display_path};

use super::references::is_key;
use crate::documents::shape::{Comparison, Mismatch};
use crate::documents::{Document, json, manifests};
use crate::rule;
use crate::state::UnitBuilder;

static TABLE: LazyLock<Value> = LazyLock::new(|| manifests::value_or_null(include_str!("fields.yaml")));

/// Drops the keys that kustomize does not know, and turns numbers into text where it wants that.
pub(super) fn rewrite(builder: &mut UnitBuilder, file: &mut Document) {
    for (path, mismatch) in (Comparison { is_key, is_beta: false }).mismatches(&TABLE["kustomization"], &file.value) {
        match (mismatch, path.last()) {
            (Mismatch::Unknown(known), Some(Segment::Key(key))) => {
                let message = format!("a kustomization has no `{}`, so Flux drops it", display_path(&path));
                let mut finding = Finding::warning(rule::UNKNOWN_FIELD, message).at(file.place.of(&path));
                if let Some(nearest) = engine::closest(key, known) {
                    finding = finding.hint(format!("did you mean `{nearest}`?"));
                }
                builder.warn(finding);
                json::remove(&mut file.value, &path);
            }
            (Mismatch::Type("text"), _) => {
                if let Some(value) = at_mut(&mut file.value, &path)
                    && let Some(text) = value.scalar()
                {
                    *value = text.into();
                }
            }
            _ => {}
        }
    }
    // That is how Flux keeps kustomize from calling the file empty.
    if !file.value.entries().any(|(key, listed)| is_key(key, "resources") && !listed.items().is_empty()) {
        file.value["buildMetadata"] = json!(["originAnnotations"]);
    }
}
