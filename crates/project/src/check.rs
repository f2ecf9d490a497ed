//! The `check` section.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use yaml::path;

use crate::problem::Problems;

/// Settings of `hullwright check`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Check {
    /// Files or folders with more CRDs, for operators that the repository does not install.
    pub crds: Vec<PathBuf>,
    /// Stand-ins for Flux's `${variables}` that only the live cluster has.
    pub substitute: IndexMap<String, String>,
    /// The nodes' architectures, such as `arm64`, for which a new image must be built. By default, those of the machines where the provider fixes them.
    pub architectures: Vec<String>,
    /// More fields that name an object, which must then exist.
    pub references: Vec<ObjectReference>,
    /// More objects that an operator creates for its resources.
    pub creates: Vec<Creation>,
    /// Findings that are known and accepted.
    pub ignore: Vec<Ignore>,
    /// For a rule's name, what its findings are, in place of their own severity.
    pub severity: IndexMap<String, Level>,
}

/// A field that names another object. In a path, `[]` stands for each item of a list.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObjectReference {
    /// The kinds that have the field, as `Kind` or `Kind.group`. With `Pod`, paths start at the spec of any pod or pod template.
    pub from: Vec<String>,
    /// The paths to a name, or to a mapping with `name` and perhaps `kind`, `namespace` and `optional`.
    pub at: Vec<String>,
    /// The kind that is named, unless the mapping has another.
    #[serde(default)]
    pub to: Option<String>,
    /// The mapping's key for the name, if that is not `name`.
    #[serde(default)]
    pub name: Option<String>,
    /// For a path in the mapping, the paths in the named object at which its value must be, as a value or a key.
    #[serde(default)]
    pub parts: IndexMap<String, Vec<String>>,
    /// Paths in the object that switch the reference off when they are set.
    #[serde(default)]
    pub unless: Vec<String>,
}

/// Objects that an operator creates for one of its resources. In a name, `{PATH}` stands for that resource's field, `{A|B}` for the first that is set, and `*` for any text.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Creation {
    /// The resource's kinds, as `Kind` or `Kind.group`.
    pub from: Vec<String>,
    /// The kind that is created, or `*`.
    pub kind: String,
    /// The names of what is created.
    pub names: Vec<String>,
    /// Its namespace, written like a name. By default, the resource's.
    #[serde(default)]
    pub namespace: Option<String>,
    /// Paths in the resource, of which the first that is set has the keys of a Secret or ConfigMap. After one that starts with `?`, or without any, the keys are unknown.
    #[serde(default)]
    pub keys: Vec<String>,
}

/// What the findings of a rule count as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// They fail the check.
    Error,
    /// They are shown.
    Warning,
    /// They are only counted, as silenced.
    Off,
}

/// Silences one rule, everywhere or in part.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    /// The rule's name.
    pub rule: String,
    /// Only in the unit with this id.
    #[serde(default)]
    pub unit: Option<String>,
    /// Only for this object, as `Kind/name`.
    #[serde(default)]
    pub object: Option<String>,
    /// Why it is acceptable, for the next reader.
    pub reason: String,
}

impl Check {
    pub(crate) fn validate(&self, problems: &mut Problems) {
        for (index, ignore) in self.ignore.iter().enumerate() {
            let key = |key: &str| path!["check", "ignore", index, key];
            if ignore.reason.trim().is_empty() {
                problems.add(&key("reason"), "say why this finding is acceptable");
            }
            if ignore.object.as_ref().is_some_and(|object| !object.contains('/')) {
                problems.add(&key("object"), "an object is named as `Kind/name`").hint("for example Deployment/web");
            }
            if ignore.unit.as_ref().is_some_and(|unit| !unit.contains('/')) {
                problems.add(&key("unit"), "a unit is named by its id").hint("for example workload/web");
            }
        }
    }
}
