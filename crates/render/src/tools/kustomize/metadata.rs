//! Labels and annotations that are set after a build, as by `commonMetadata`.

use model::Object;
use model::json::Fields;
use serde_json::Value;
use yaml::path;

use crate::documents::{Document, json};

/// Removes an annotation, and `annotations` too if it was the only one.
pub(crate) fn take_annotation(object: &mut Value, name: &str) -> Option<String> {
    let taken = json::remove(object, &path!["metadata", "annotations", name])?;
    if object["metadata"]["annotations"].entries().next().is_none() {
        json::remove(object, &path!["metadata", "annotations"]);
    }
    taken.scalar()
}

/// Sets the `labels` and `annotations` of `metadata` on `object`.
pub(crate) fn add_metadata(object: &mut Value, metadata: &Value) {
    for part in ["labels", "annotations"] {
        for (key, value) in metadata[part].entries() {
            *json::make(object, &path!["metadata", part, key]) = value.clone();
        }
    }
}

/// `object` with `metadata`, of which the user wrote the part in `common`.
pub(crate) fn with_metadata(mut object: Object, metadata: &Value, common: &Document) -> Object {
    add_metadata(&mut object.value, metadata);
    if common.value.is_null() {
        return object;
    }
    let common = common.clone();
    object.traced_first(move |field| match field {
        [top, rest @ ..] if *top == "metadata".into() && rest.len() == 2 => {
            common.value.at(rest).map(|_| common.place.of(rest))
        }
        _ => None,
    })
}
