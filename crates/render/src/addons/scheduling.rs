//! Where an add-on's pods can run, by the roles and taints of the project's pools.

use std::collections::BTreeSet;

use project::{Machine, Project, Role, Taint};
use serde_json::{Value, json};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// Whether all machines are control planes. Somebody else's cluster has no machines here, and may well have workers.
pub(super) fn has_only_control_planes(project: &Project) -> bool {
    !project.machines().is_empty() && project.machines().iter().all(|machine| machine.role == Role::ControlPlane)
}

/// How many nodes take a pod that tolerates a control plane's taint and none of a pool's own.
pub(super) fn untainted_nodes(project: &Project) -> usize {
    let is_open = |machine: &&Machine| taints(project, machine).all(|taint| taint.key == CONTROL_PLANE);
    project.machines().iter().filter(is_open).count()
}

/// What lets a DaemonSet onto these machines in spite of their pools' taints. None if they have none.
pub(super) fn tolerations<'a>(project: &'a Project, machines: impl IntoIterator<Item = &'a Machine>) -> Option<Value> {
    let all = machines.into_iter().flat_map(|machine| taints(project, machine));
    let distinct: BTreeSet<_> = all.map(|taint| (&taint.key, &taint.effect)).collect();
    let toleration = |(key, effect)| json!({"key": key, "operator": "Exists", "effect": effect});
    (!distinct.is_empty()).then(|| distinct.into_iter().map(toleration).collect())
}

/// Those that keep pods away.
fn taints<'a>(project: &'a Project, machine: &Machine) -> impl Iterator<Item = &'a Taint> + use<'a> {
    let pool = project.spec.machines.get(&machine.pool);
    pool.into_iter().flat_map(|pool| &pool.taints).filter(|taint| taint.effect != "PreferNoSchedule")
}
