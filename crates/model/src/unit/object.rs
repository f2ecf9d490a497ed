//! A Kubernetes object as it would be sent.

use std::fmt;
use std::sync::Arc;

use engine::Location;
use serde_json::Value;
use yaml::Segment;

use crate::json::Fields;

/// What makes two objects the same one. The API version is not part of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ObjectRef {
    /// Empty for the core group.
    pub group: String,
    /// The kind.
    pub kind: String,
    /// As written: an object that names none goes to its unit's namespace, if its kind is namespaced.
    pub namespace: Option<String>,
    /// The name.
    pub name: String,
}

impl ObjectRef {
    /// The key of `object`.
    pub fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            group: object["apiVersion"]
                .text()
                .and_then(|version| version.split_once('/'))
                .map_or("", |(group, _)| group)
                .to_owned(),
            kind: object["kind"].text().unwrap_or_default().to_owned(),
            namespace: metadata["namespace"].text().map(str::to_owned),
            name: metadata["name"].text().or(metadata["generateName"].text()).unwrap_or_default().to_owned(),
        }
    }
}

/// `Kind/name`.
impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// One rendered object, which remembers where it came from.
#[derive(Debug, Clone)]
pub struct Object {
    /// The object as JSON, unknown fields included.
    pub value: Value,
    /// Whether it is a Helm or Argo CD hook, which runs around an apply and is no part of the result.
    pub hook: bool,
    /// Whether it comes from a chart's `crds` folder.
    pub from_crds_folder: bool,
    origin: Origin,
}

/// Finds the place of a field, given the object. The work is done only when somebody asks.
type Locator = dyn Fn(&Value, &[Segment]) -> Location + Send + Sync;

#[derive(Clone)]
struct Origin(Arc<Locator>);

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Origin")
    }
}

impl Object {
    /// An ordinary object that was written at `origin`.
    pub fn new(value: Value, origin: Location) -> Self {
        Self::traced(value, move |_, _| origin.clone())
    }

    /// An object whose fields `locate` finds.
    pub fn traced(value: Value, locate: impl Fn(&Value, &[Segment]) -> Location + Send + Sync + 'static) -> Self {
        Self { value, hook: false, from_crds_folder: false, origin: Origin(Arc::new(locate)) }
    }

    /// The same object with `value` for its content, for a step that changes it but moves no field.
    pub fn with_value(&self, value: Value) -> Self {
        Self { value, hook: self.hook, from_crds_folder: self.from_crds_folder, origin: self.origin.clone() }
    }

    /// The same object, with `locate` asked before its own origin.
    pub fn traced_first(self, locate: impl Fn(&[Segment]) -> Option<Location> + Send + Sync + 'static) -> Self {
        let Origin(own) = self.origin;
        Self {
            origin: Origin(Arc::new(move |value, field| locate(field).unwrap_or_else(|| own(value, field)))),
            ..self
        }
    }

    /// What identifies it.
    pub fn key(&self) -> ObjectRef {
        ObjectRef::of(&self.value)
    }

    /// The user's file and line behind `field`, or behind the object if `field` is empty.
    ///
    /// A field that the object lacks gives the place of the nearest one above it.
    pub fn locate(&self, field: &[Segment]) -> Location {
        (self.origin.0)(&self.value, field)
    }
}
