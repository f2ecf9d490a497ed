//! What an add-on is made of.

use project::Common;
use serde_json::{Value, json};

/// One add-on, with its settings filled in.
pub(super) struct AddonChart<'a> {
    pub common: Common<'a>,
    pub repository: &'static str,
    pub chart: &'static str,
    pub version: &'static str,
    pub namespace: &'a str,
    pub values: Value,
    /// A file on GitHub with CRDs that the chart needs and lacks.
    pub published: Option<&'static str>,
    /// What the chart's pods need in order to start.
    pub before: Vec<Value>,
    /// What needs the chart's CRDs or webhooks.
    pub after: Vec<Value>,
}

/// A namespace whose pods may use the host, whatever the cluster's default is.
pub(super) fn privileged_namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "privileged"}}})
}

pub(super) fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}
