//! References to secrets, which are read only when a command needs them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yaml::Node;

/// Stands for a value that is not known: a secret that was not read, or one that only a live cluster has.
pub const PLACEHOLDER: &str = "hullwright-placeholder";

/// How SOPS files are opened.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Sops {
    /// The age key. Without it, sops looks where it always does.
    pub age_key: Option<SecretRef>,
}

/// Where a secret is kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected {env: NAME}, {file: PATH} or {sops: FILE, key: a.b}")]
pub enum SecretRef {
    /// In an environment variable.
    Env {
        /// Its name.
        env: String,
    },
    /// In a file, less the line end at its end.
    File {
        /// Its path: absolute, from `~`, or from the project.
        file: PathBuf,
    },
    /// In a SOPS file.
    Sops {
        /// The file's path.
        sops: PathBuf,
        /// The keys that lead to the value, joined by dots.
        key: String,
    },
}

impl SecretRef {
    /// The reference that `node` spells, if it has exactly the keys of one.
    pub(crate) fn spelled_by(node: &Node) -> Option<Self> {
        let flat = !node.entries().is_empty() && node.entries().iter().all(|entry| entry.value.text().is_some());
        flat.then(|| serde_json::from_value(node.to_json()).ok()).flatten()
    }
}
