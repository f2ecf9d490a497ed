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
        pointers.into_iter().for_each(|pointer| keep_live(&mut sent, &stored, pointer));
    }
    Ok(sent)
}

/// A field that only one of the two has is sent as it is stored, too. `status` never is.
fn keep_live(sent: &mut Value, stored: &Value, pointer: &str) {
    let Some((parent, key)) = pointer.rsplit_once('/').filter(|_| !pointer.starts_with("/status")) else { return };
    let key = key.replace("~1", "/").replace("~0", "~");
    match (sent.pointer_mut(parent), stored.pointer(pointer)) {
        (Some(Value::Object(fields)), Some(live)) if parent != "/metadata" || fields.contains_key(&key) => {
            fields.insert(key, live.clone());
        }
        (Some(Value::Object(fields)), None) => drop(fields.shift_remove(&key)),
        (_, live) => sent.pointer_mut(pointer).zip(live).into_iter().for_each(|(item, live)| item.clone_from(live)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_ignored_field_is_neither_added_changed_nor_removed() {
        let stored = json!({"metadata": {"uid": "a"}, "spec": {"kept": 1, "a/b": 1, "list": [1]}, "status": {}});
        let mut sent = json!({"metadata": {}, "spec": {"added": 2, "a/b": 2, "list": [2, 2], "other": 2}});
        for pointer in ["/spec/added", "/spec/kept", "/spec/a~1b", "/spec/list/0", "/status", "/metadata/uid", "/no/ne"]
        {
            keep_live(&mut sent, &stored, pointer);
        }
        assert_eq!(sent, json!({"metadata": {}, "spec": {"kept": 1, "a/b": 1, "list": [1, 2], "other": 2}}));
    }
}
