//! What pools say about their nodes: roles, labels, taints, and how many may be down.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::problem::is_label;

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// A taint as kubectl writes it: `key=value:Effect` or `key:Effect`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Taint {
    /// Its key.
    pub key: String,
    /// Its value, which may be empty.
    pub value: String,
    /// What it does to pods that do not tolerate it.
    pub effect: String,
}

impl TryFrom<String> for Taint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (pair, effect) = text.rsplit_once(':').unwrap_or_default();
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if !is_key(key) || !is_value(value) || !EFFECTS.contains(&effect) {
            return Err(format!(
                "`{text}` is not a taint such as key=value:EFFECT, with one of {}",
                EFFECTS.join(", ")
            ));
        }
        Ok(Self { key: key.to_owned(), value: value.to_owned(), effect: effect.to_owned() })
    }
}

impl From<Taint> for String {
    fn from(taint: Taint) -> Self {
        taint.to_string()
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, value, effect } = self;
        write!(f, "{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
    }
}

pub(crate) fn is_value(text: &str) -> bool {
    text.is_empty() || is_label(&text.to_ascii_lowercase().replace(['_', '.'], "-"))
}

pub(crate) fn is_key(text: &str) -> bool {
    let (domain, name) = text.split_once('/').unwrap_or(("none", text));
    domain.len() <= 253 && domain.split('.').all(is_label) && !name.is_empty() && is_value(name)
}
