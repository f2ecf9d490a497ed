//! Fields that a declaration leaves to somebody else, such as the replicas that an autoscaler sets.

use anyhow::Result;
use render::{ObjectKey, Unit};
use serde_json::Value;

use crate::api::Cluster;
use crate::json::Fields;

/// The JSON pointers in Argo CD's `ignoreDifferences` and Flux's `driftDetection.ignore` that concern `object`.
fn pointers<'a>(unit: &'a Unit, object: &Value) -> Vec<&'a str> {
    let (Some(declaration), key) = (&unit.declaration, ObjectKey::of(object)) else { return Vec::new() };
    let selects = |selector: &Value| {
        let namespace = key.namespace.as_ref().unwrap_or(&unit.namespace);
        let fields = [("group", &key.group), ("kind", &key.kind), ("name", &key.name), ("namespace", namespace)];
        fields
            .iter()
            .all(|(field, own)| selector[field].as_str().is_none_or(|wanted| ["", "*", own.as_str()].contains(&wanted)))
    };
    let argo = declaration
        .value
        .items("/spec/ignoreDifferences")
        .iter()
        .filter(|rule| selects(rule))
        .map(|rule| rule.items("/jsonPointers"));
    let flux = declaration
        .value
        .items("/spec/driftDetection/ignore")
        .iter()
        .filter(|rule| selects(&rule["target"]))
        .map(|rule| rule.items("/paths"));
    argo.chain(flux).flatten().filter_map(Value::as_str).collect()
}

/// `object` with those fields empty, so that a change to them is no drift.
pub(super) fn without_them(unit: &Unit, object: &Value) -> Value {
    let mut watched = object.clone();
    for pointer in pointers(unit, object) {
        watched.pointer_mut(pointer).map(Value::take);
    }
    watched
}

/// `object` as it is sent: with `RespectIgnoreDifferences`, those fields keep their live values.
pub(super) async fn as_sent(cluster: &Cluster, unit: &Unit, object: &Value) -> Result<Value> {
    let (mut sent, pointers) = (object.clone(), pointers(unit, object));
    if !pointers.is_empty()
        && unit.sync_options.iter().any(|option| option == "RespectIgnoreDifferences=true")
        && let Some((_, stored)) = cluster.stored(object, &unit.namespace).await?
    {
        for pointer in pointers {
            if let Some((field, live)) = sent.pointer_mut(pointer).zip(stored.pointer(pointer)) {
                field.clone_from(live);
            }
        }
    }
    Ok(sent)
}
