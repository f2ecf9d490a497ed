//! Fields that a declaration leaves to somebody else, such as the replicas that an autoscaler sets.

use anyhow::Result;
use api::Cluster;
use model::{ObjectRef, Unit};
use serde_json::Value;

/// The ignored fields of `object`, as JSON pointers.
fn pointers<'a>(unit: &'a Unit, object: &Value) -> Vec<&'a str> {
    let key = ObjectRef::of(object);
    let own = [&key.group, &key.kind, key.namespace.as_ref().unwrap_or(&unit.namespace), &key.name];
    let matches = |(wanted, own): (&Option<String>, &String)| wanted.as_ref().is_none_or(|wanted| wanted == own);
    let rules = unit.settings.ignored.iter().filter(|rule| rule.selector.iter().zip(own).all(matches));
    rules.flat_map(|rule| &rule.pointers).map(String::as_str).collect()
}

/// `object` with those fields empty, so that a change to them is no drift.
pub(crate) fn without_them(unit: &Unit, object: &Value) -> Value {
    let mut watched = object.clone();
    for pointer in pointers(unit, object) {
        watched.pointer_mut(pointer).map(Value::take);
    }
    watched
}

/// `object` as it is sent: with `RespectIgnoreDifferences`, those fields keep their live values.
pub async fn as_sent(cluster: &Cluster, unit: &Unit, object: &Value) -> Result<Value> {
    let (mut sent, pointers) = (object.clone(), pointers(unit, object));
    if !pointers.is_empty()
        && unit.settings.sync_options.respects_ignored()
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
