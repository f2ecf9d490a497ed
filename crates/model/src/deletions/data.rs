//! Which objects hold data, and how an update deletes data although no object leaves.

use std::ops::Range;

use serde_json::Value;

use crate::json::Fields;
use crate::{Object, ObjectRef, Unit, kinds};

/// How the names end that operators give to the number of a database's members.
const COUNTS: [&str; 8] = ["replicas", "instances", "count", "members", "nodes", "shards", "servers", "clustersize"];
/// Enough to show, however far a StatefulSet shrinks.
const CLAIMS_NAMED: usize = 100;

/// Whether its text shows that deleting `object` loses more than its manifest can bring back.
pub fn holds_data(object: &Value) -> bool {
    kinds::holds_data(&ObjectRef::of(object)) || deletes_claims(object, "whenDeleted")
}

/// Whether `object` is a StatefulSet that deletes the PVCs of the pods that it sheds.
pub fn scales_its_claims(object: &Value) -> bool {
    deletes_claims(object, "whenScaled")
}

fn deletes_claims(object: &Value, when: &str) -> bool {
    object["kind"] == "StatefulSet"
        && !object.items_at("/spec/volumeClaimTemplates").is_empty()
        && object["spec"]["persistentVolumeClaimRetentionPolicy"][when] == "Delete"
}

/// The PVCs that the StatefulSet `key` deletes on the way from `old` to `new`. `replicas` counts where `new` names none.
pub fn shed_claims(key: &ObjectRef, old: &Value, new: &Value, replicas: i64) -> Vec<ObjectRef> {
    let names_policy = !new["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"].is_null();
    if !scales_its_claims(if names_policy { new } else { old }) {
        return Vec::new();
    }
    let ordinals = |set: &Value, replicas: i64| -> Range<i64> {
        let start = set.number("/spec/ordinals/start").unwrap_or(0);
        start..start.saturating_add(set.number("/spec/replicas").unwrap_or(replicas))
    };
    let (had, has) = (ordinals(old, 1), ordinals(new, replicas));
    let shed = (had.start..had.end.min(has.start)).chain(had.start.max(has.end)..had.end);
    let of_pod = |ordinal| {
        old.items_at("/spec/volumeClaimTemplates").iter().map(move |template| ObjectRef {
            group: String::new(),
            kind: "PersistentVolumeClaim".to_owned(),
            namespace: key.namespace.clone(),
            name: format!("{}-{}-{ordinal}", template.text_at("/metadata/name"), key.name),
        })
    };
    shed.take(CLAIMS_NAMED).flat_map(of_pod).collect()
}

/// Whether `new` asks an operator for fewer members than `old` does. What that deletes, only the operator knows.
pub fn scaled_down(old: &Value, new: &Value) -> bool {
    let is_count = |key: &str| key == "size" || COUNTS.iter().any(|ending| key.to_lowercase().ends_with(ending));
    match old {
        Value::Object(old) => old.iter().any(|(key, old)| match old.as_i64() {
            Some(old) => is_count(key) && new[key].as_i64().unwrap_or(0) < old,
            None => scaled_down(old, &new[key]),
        }),
        Value::Array(old) => old.iter().enumerate().any(|(at, old)| {
            let namesake = new.items_at("").iter().find(|new| old["name"].is_string() && new["name"] == old["name"]);
            scaled_down(old, namesake.unwrap_or(if old["name"].is_string() { &Value::Null } else { &new[at] }))
        }),
        _ => false,
    }
}

/// The hooks of a release that Helm deletes, if they exist, and recreates in an install or an upgrade.
pub fn recreated_hooks(unit: &Unit, is_upgrade: bool) -> impl Iterator<Item = &Object> {
    let action = if is_upgrade { "upgrade" } else { "install" };
    let runs_hooks = unit.applier.kind.is_helm() && !unit.settings.helm.action(is_upgrade).skips_hooks;
    let runs = move |hook: &&Object| runs_hooks && hook.value.annotation("helm.sh/hook").contains(action);
    unit.objects().iter().filter(runs).filter(|hook| !kinds::is_crd(&hook.key()))
}
