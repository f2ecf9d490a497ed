//! Which of a unit's objects it leaves in the cluster.

use model::{Object, ObjectRef, Unit};
use serde_json::Value;

/// Whether `unit` manages `object` once it is applied: it is no hook, and nothing that Helm installs and then forgets.
pub(crate) fn is_managed(unit: &Unit, object: &Object) -> bool {
    !(object.hook || object.from_crds_folder && unit.applier.kind.is_helm())
}

/// The managed objects of `unit`, less the instructions of a controller whose work hullwright does.
pub(crate) fn members(unit: &Unit) -> Vec<&Value> {
    let managed = unit.objects().iter().filter(|object| is_managed(unit, object)).map(|object| &object.value);
    managed.filter(|object| unit.gitops.is_none() || !is_instruction(object)).collect()
}

/// The keys that `object` of `unit` can have in a cluster: only the server knows whether its kind has a namespace.
pub(crate) fn possible_keys(unit: &Unit, object: &Value) -> [ObjectRef; 2] {
    let written = ObjectRef::of(object);
    let namespace = written.namespace.clone().or_else(|| Some(unit.namespace.clone()));
    [ObjectRef { namespace, ..written.clone() }, ObjectRef { namespace: None, ..written }]
}

/// Whether `object` tells a controller what to do. Without one it means nothing, and with one it would start a fight.
pub(crate) fn is_instruction(object: &Value) -> bool {
    let key = ObjectRef::of(object);
    key.group.ends_with(".toolkit.fluxcd.io")
        || key.group == "fluxcd.controlplane.io"
        || (key.group == "argoproj.io" && matches!(key.kind.as_str(), "Application" | "ApplicationSet" | "AppProject"))
}
