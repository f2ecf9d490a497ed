//! The order between steps that the project does not declare.

use std::collections::{HashMap, HashSet};

use engine::Action;
use model::handover::Role;
use model::inventory::Record;
use model::{ObservedUnits, Plan, Step, StepId, Unit, UnitId};

/// A release is installed only once the one that it replaces is gone: they share names, ports and addresses.
pub(super) fn await_uninstalls(steps: &mut [Step], units: &[Unit], observed: &ObservedUnits) {
    let is_uninstalled = |step: &&Step| {
        step.action == Action::Delete
            && observed.record(&step.id).is_some_and(|record| observed.decision(record).uninstalls)
    };
    let ending: Vec<_> = steps.iter().filter(is_uninstalled).filter_map(|step| observed.record(&step.id)).collect();
    for (position, unit) in units.iter().enumerate().filter(|_| !ending.is_empty()) {
        let Some(release) = unit.release().filter(|_| steps[position].action != Action::None) else { continue };
        let givers: HashSet<_> = observed.adopted(unit).map(|(_, record)| &record.id).collect();
        let is_replaced = |old: &&&Record| {
            let same_chart = old.installed.as_ref().is_none_or(|installed| installed.chart == release.chart_name);
            givers.contains(&old.id) || (same_chart && steps[position].action == Action::Create)
        };
        let replaced: Vec<_> = ending.iter().filter(is_replaced).map(|old| old.id.clone()).collect();
        for id in replaced {
            steps[position].needs.push((&id).into());
            if !can_be_ordered(steps) {
                steps[position].needs.pop();
            }
        }
    }
}

/// Records are written at different times, so the needs that they have may go round in a circle. Parents never do.
pub(super) fn break_circles(steps: &mut [Step], observed: &ObservedUnits) {
    if steps.iter().any(|step| step.action == Action::Delete) && !can_be_ordered(steps) {
        for step in steps.iter_mut().filter(|step| step.action == Action::Delete) {
            let Some(record) = observed.record(&step.id) else { continue };
            step.needs
                .retain(|need| !record.needs.iter().any(|id| **id == **need) || record.parent.as_deref() == Some(need));
        }
    }
}

/// Whether `steps` are free of circles, as far as they need each other.
fn can_be_ordered(steps: &[Step]) -> bool {
    let ids: HashSet<_> = steps.iter().map(|step| &step.id).collect();
    let among_them =
        |step: &Step| Step { needs: Vec::new(), ..step.clone() }.needs(step.needs.iter().filter(|id| ids.contains(id)));
    Plan::new(steps.iter().map(among_them).collect()).is_ok()
}

/// What `unit` waits for. What starts a controller cannot wait for what only that controller applies.
///
/// `starters` are the units whose role is to start one.
pub(super) fn needs(unit: &Unit, starters: &[&Unit], roles: &HashMap<UnitId, Role>) -> Vec<StepId> {
    let role = |id: &UnitId| roles.get(id).copied();
    let own = unit.awaited().filter(|id| roles.contains_key(*id) || StepId::from(*id).is_barrier());
    match role(&unit.id) {
        Some(Role::Start(_)) if unit.parent.is_some() => unit
            .all_needs()
            .filter(|id| unit.parent.as_ref() != Some(id) && !matches!(role(id), None | Some(Role::Follow(_))))
            .map(StepId::from)
            .collect(),
        Some(Role::Start(controller) | Role::Follow(controller)) => {
            let is_first = |other: &&Unit| role(&other.id) == Some(Role::Start(controller)) && other.id != unit.id;
            let follows = role(&unit.id) == Some(Role::Follow(controller));
            let first = starters.iter().copied().filter(is_first).filter(|other| follows || other.parent.is_some());
            own.chain(first.map(|other| other.id.as_str())).map(StepId::from).collect()
        }
        _ => own.map(StepId::from).collect(),
    }
}
