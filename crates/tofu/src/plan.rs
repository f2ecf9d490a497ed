//! A saved plan, as `tofu show -json` tells it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use engine::Finding;
use model::{ResourceAction, ResourceChange};
use project::Output;
use serde::Deserialize;
use serde_json::Value;

/// Outputs by name.
pub type Outputs = BTreeMap<String, Output>;

/// What an apply would do. It can be applied by the [`Tofu`](crate::Tofu) that made it, until the state changes.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The resources that change.
    pub changes: Vec<ResourceChange>,
    /// The outputs as they will be.
    pub outputs: Outputs,
    /// Whether an output is added, changed or removed.
    pub changes_outputs: bool,
    /// How many resources the state holds now, data sources aside.
    pub existing: usize,
    /// Of all values that it writes. Secrets are among them, so it must not be shown or stored.
    pub digest: String,
    /// tofu's warnings.
    pub warnings: Vec<Finding>,
    pub(crate) file: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Shown {
    resource_changes: Vec<ShownResource>,
    output_changes: BTreeMap<String, Change>,
    variables: BTreeMap<String, Value>,
    configuration: Value,
}

#[derive(Deserialize)]
struct ShownResource {
    address: String,
    previous_address: Option<String>,
    mode: String,
    action_reason: Option<String>,
    change: Change,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Change {
    actions: Vec<String>,
    before: Value,
    after: Value,
    after_unknown: Value,
    after_sensitive: Value,
    replace_paths: Vec<Vec<Value>>,
    importing: Option<Value>,
}

impl Change {
    fn does(&self, action: &str) -> bool {
        self.actions.iter().any(|done| done == action)
    }
}

impl Plan {
    /// Whether applying it would do nothing.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && !self.changes_outputs
    }

    pub(crate) fn parse(json: &str, file: PathBuf, warnings: Vec<Finding>) -> Result<Self> {
        let shown: Shown = serde_json::from_str(json).context("cannot read tofu's plan")?;
        for (name, variable) in &shown.variables {
            if shown.configuration["root_module"]["variables"][name]["sensitive"] == true {
                register_secrets(&variable["value"]);
            }
        }
        let managed = || shown.resource_changes.iter().filter(|resource| resource.mode == "managed");
        let outputs = shown.output_changes.iter().filter(|(_, change)| !change.does("delete")).map(|(name, change)| {
            let value = (!is_marked(&change.after_unknown)).then(|| change.after.clone());
            (name.clone(), masked(value, is_marked(&change.after_sensitive)))
        });
        let changing = managed().filter(|resource| resource.summary().is_some());
        let values = changing.map(|resource| format!("{} {:?}", resource.address, resource.change));
        let inputs = format!("{:?}", (&shown.output_changes, &shown.variables, &shown.configuration));
        Ok(Self {
            digest: engine::digest(values.chain([inputs])),
            changes: managed().filter_map(ShownResource::summary).collect(),
            outputs: outputs.collect(),
            changes_outputs: shown.output_changes.values().any(|change| !change.does("no-op")),
            existing: managed().filter(|it| !it.change.before.is_null() && it.change.importing.is_none()).count(),
            warnings,
            file,
        })
    }
}

impl ShownResource {
    fn summary(&self) -> Option<ResourceChange> {
        let change = &self.change;
        let action = match (change.does("create"), change.does("delete")) {
            (true, true) => ResourceAction::Replace,
            (true, false) => ResourceAction::Create,
            (false, true) => ResourceAction::Delete,
            _ if change.does("update") => ResourceAction::Update,
            _ if change.does("forget") => ResourceAction::Forget,
            _ if change.importing.is_some() => ResourceAction::Import,
            _ if self.previous_address.is_some() => ResourceAction::Move,
            _ => return None,
        };
        Some(ResourceChange {
            address: self.address.clone(),
            action,
            forced_by: change.replace_paths.iter().map(|path| attribute(path)).collect(),
            is_tainted: self.action_reason.as_deref() == Some("replace_because_tainted"),
        })
    }
}

/// The texts of a sensitive output are masked in every message from here on.
fn masked(value: Option<Value>, sensitive: bool) -> Output {
    value.iter().filter(|_| sensitive).for_each(register_secrets);
    Output { value, sensitive }
}

/// Reads what `tofu output -json` prints.
pub(crate) fn parse_outputs(json: &str) -> Result<Outputs> {
    let mut all: BTreeMap<String, Value> = serde_json::from_str(json).context("cannot read tofu's outputs")?;
    let output = |found: &mut Value| masked(Some(found["value"].take()), found["sensitive"] == true);
    Ok(all.iter_mut().map(|(name, found)| (name.clone(), output(found))).collect())
}

/// Whether a mask, which has the shape of its value, is set anywhere.
fn is_marked(mask: &Value) -> bool {
    match mask {
        Value::Array(items) => items.iter().any(is_marked),
        Value::Object(fields) => fields.values().any(is_marked),
        other => *other == true,
    }
}

fn register_secrets(value: &Value) {
    match value {
        Value::String(text) => engine::secrets::register(text),
        Value::Array(items) => items.iter().for_each(register_secrets),
        Value::Object(fields) => fields.values().for_each(register_secrets),
        _ => {}
    }
}

fn attribute(path: &[Value]) -> String {
    let steps = path.iter().map(|step| step.as_str().map_or_else(|| format!("[{step}]"), |name| format!(".{name}")));
    steps.collect::<String>().trim_start_matches('.').to_owned()
}
