//! What is done to a unit, and what that deletes.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, ensure};
use engine::Action;
use model::handover::Role;
use model::{ObjectRef, ObservedUnits, Operation, Plan, Step, Target, Unit, UnitAction, UnitOperation, some_of};

/// The operation for `id`, which is `unit` if the project has it. None if the inventory lacks it too.
pub(super) fn decide(id: &str, unit: Option<&Unit>, observed: &ObservedUnits) -> Option<UnitOperation> {
    let record = observed.record(id);
    let action = match (unit, observed.role(id), record) {
        (Some(unit), Role::Ours, Some(_)) if unit.pruning.suspended => UnitAction::RecordSuspension,
        (Some(_), Role::Ours, _) => UnitAction::Apply,
        (Some(_), Role::Start(_), _) => UnitAction::Start,
        (Some(_), Role::Follow(_), Some(_)) => UnitAction::HandOver,
        (Some(_), Role::Follow(_), None) => UnitAction::Follow,
        (None, _, Some(record)) if observed.is_handed_over(record) => UnitAction::Forget,
        (None, _, Some(_)) => UnitAction::Delete,
        (None, _, None) => return None,
    };
    let prunes = matches!(action, UnitAction::Apply | UnitAction::Delete);
    let ending = record.filter(|record| prunes && observed.decision(record).uninstalls);
    let mut deletes = if prunes { observed.deleted(id) } else { Vec::new() };
    deletes.extend(ending.into_iter().flat_map(|record| observed.deleted_of(record)));
    let deletes: BTreeSet<_> = deletes.into_iter().map(|entry| entry.key.clone()).collect();
    let uninstalls = ending.and_then(|record| record.release.clone());
    Some(UnitOperation { unit: id.into(), action, uninstalls, deletes: deletes.into_iter().collect() })
}

/// `planned`, for the cluster as it is `observed` before the first unit's step.
///
/// An earlier step may have started a controller, and an object may be marked to be kept by now. So the operation
/// can change and delete less, but never more than the plan has said.
pub fn confirm_unit(planned: &UnitOperation, units: &[Unit], observed: &ObservedUnits) -> Result<UnitOperation> {
    let id = &planned.unit;
    let is_removed = matches!(planned.action, UnitAction::Delete | UnitAction::Forget);
    let now = decide(id, units.iter().find(|unit| !is_removed && unit.id == *id), observed)
        .with_context(|| format!("{id} is neither in the project nor in the cluster's inventory"))?;
    let named: HashSet<_> = planned.deletes.iter().collect();
    let release = now.uninstalls.iter().filter(|_| now.uninstalls != planned.uninstalls);
    let objects = now.deletes.iter().filter(|key| !named.contains(key)).map(ObjectRef::to_string);
    let more = some_of(release.map(|release| format!("release {}", release.name)).chain(objects));
    ensure!(more.is_empty(), "the plan did not say that {more} would be deleted; plan again");
    Ok(now)
}

/// Completes the `planned` step of a unit, or of all removed ones, from the `steps` that the cluster has led to since.
pub fn replan_unit(planned: &Step, steps: &[Step]) -> Result<Step> {
    let id = &planned.id;
    if id.target() != Target::RemovedUnits {
        let step = steps.iter().find(|step| step.id == *id).with_context(|| format!("{id} cannot be planned again"))?;
        let shown = if planned.action == Action::Deferred { step } else { planned };
        return Ok(shown.clone().runs(step.operation.clone()));
    }
    let mut deletions: Vec<_> = steps.iter().filter(|step| step.action == Action::Delete).cloned().collect();
    let ids: Vec<_> = deletions.iter().map(|step| step.id.clone()).collect();
    deletions.iter_mut().for_each(|step| step.needs.retain(|need| ids.contains(need)));
    let deletions = Plan::new(deletions)?;
    let reasons: Vec<_> = deletions.steps().iter().map(|step| format!("{} is {}", step.id, step.reason)).collect();
    if reasons.is_empty() {
        return Ok(Step::new(id, Action::None, "there are none"));
    }
    let losses = deletions.steps().iter().flat_map(|step| step.destroys.clone());
    let operations = deletions.steps().iter().flat_map(|step| match &step.operation {
        Some(Operation::Units(operations)) => operations.clone(),
        _ => Vec::new(),
    });
    let operation = Operation::Units(operations.collect());
    Ok(Step::new(id, Action::Delete, reasons.join("; ")).destroys(losses).runs(operation))
}
