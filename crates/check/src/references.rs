//! The objects without which a pod does not start.

use model::json::below;
use serde_json::Value;
use yaml::Segment;

/// The field of a pod that refers to an object, the key in it that has the name, and the object's kind.
pub(crate) const REFERENCES: [(&str, &str, &str); 8] = [
    ("configMap", "name", "ConfigMap"),
    ("configMapKeyRef", "name", "ConfigMap"),
    ("configMapRef", "name", "ConfigMap"),
    ("persistentVolumeClaim", "claimName", "PersistentVolumeClaim"),
    ("secret", "name", "Secret"),
    ("secret", "secretName", "Secret"),
    ("secretKeyRef", "name", "Secret"),
    ("secretRef", "name", "Secret"),
];

/// The kind and name of each object that `value`, at `path`, cannot do without, and the place that says so.
pub(crate) fn references<'a>(path: &[Segment], value: &'a Value) -> Vec<(&'static str, &'a str, Vec<Segment>)> {
    let mut found = Vec::new();
    for (key, inner) in value.as_object().into_iter().flatten() {
        let path = below(path, key);
        for (_, name, kind) in REFERENCES.iter().filter(|(field, ..)| field == key && inner["optional"] != true) {
            found.extend(inner[name].as_str().map(|target| (*kind, target, below(&path, *name))));
        }
        found.extend(references(&path, inner));
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        found.extend(references(&below(path, index), item));
    }
    found
}
