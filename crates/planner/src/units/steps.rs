//! From units and an observation to steps. Nothing here touches a cluster.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use engine::Action;
use model::handover::Role;
use model::inventory::{Entry, Positions, Record, Stage, object_digest};
use model::{
    EntryKind, HelmAction, Loss, ObjectRef, ObservedUnits, Operation, Remedy, Step, StepId, Unit, UnitId, Wave,
    deletions, kinds, some_of,
};

use super::{operation, order};

const SUSPENDED: &str = "left alone, because it or what declares it is suspended";
const NEW_REMOVAL: &str = "records what its removal would delete";

/// One step for each unit and large sync wave, and one for each recorded unit that is gone. Without an observation there is no cluster yet.
pub fn plan_units(units: &[Unit], observed: Option<&ObservedUnits>) -> Vec<Step> {
    let nothing = ObservedUnits::default();
    let (is_observed, observed) = (observed.is_some(), observed.unwrap_or(&nothing));
    let roles = observed.controllers.roles(units);
    let (is_current, suspended) = (|id: &UnitId| roles.contains_key(id), deletions::suspended(units));
    let starters: Vec<_> = units.iter().filter(|unit| matches!(roles[&unit.id], Role::Start(_))).collect();
    let mut steps: Vec<_> = units
        .iter()
        .map(|unit| {
            let step = match roles[&unit.id] {
                Role::Ours if suspended.contains(unit.id.as_str()) => plan_suspended(unit, observed, &suspended),
                Role::Ours => plan_unit(unit, observed),
                Role::Start(controller) => plan_start(unit, controller),
                Role::Follow(controller) => plan_following(unit, controller, observed),
            };
            step.needs(order::needs(unit, &starters, &roles))
        })
        .collect();
    steps.extend(Wave::awaited_by(units).map(|wave| wave.step(str::to_owned)));
    hold_back_dependants(&mut steps, units, &roles);
    // A unit that did not render may be the parent of those that seem to be gone, or hold their objects now.
    let all_rendered = units.iter().all(|unit| unit.applicable().is_ok() || matches!(roles[&unit.id], Role::Follow(_)));
    for record in observed.records().iter().filter(|record| !is_current(&record.id)) {
        steps.push(if observed.is_handed_over(record) {
            Step::new(&record.id, Action::Delete, "forgets it; its objects are the controller's to prune")
        } else if observed
            .removed_line(record)
            .any(|gone| gone.parent.as_deref().is_some_and(|parent| suspended.contains(parent)))
        {
            Step::new(&record.id, Action::None, SUSPENDED)
        } else if all_rendered {
            let decision = observed.decision(record);
            // A unit goes before its parent, whose record tells whether it takes its objects along.
            let needs = record.needs.iter().chain(&record.parent);
            let needs = needs.filter(|id| is_current(id) || observed.record(id).is_some());
            let reason = match decision.cascades {
                true => "no longer in the project",
                false => "forgets it; its objects stay, as they would with the controller",
            };
            // The unit that goes on with its release needs this record until it has its own.
            let successor = Some(&decision.step).filter(|step| **step != record.id);
            step(observed, &record.id, Action::Delete, vec![reason.to_owned()]).needs(needs.chain(successor))
        } else {
            Step::new(&record.id, Action::None, "not in the project, but left alone until every unit renders")
        });
    }
    order::break_circles(&mut steps, observed);
    order::await_uninstalls(&mut steps, units, observed);
    // A cluster that is still to come may not be empty, as after a restore: its operations are planned in their turn.
    for (position, step) in steps.iter_mut().enumerate().filter(|_| is_observed) {
        let operation = operation::decide(&step.id, units.get(position), observed);
        step.operation = operation.map(|operation| Operation::Units(vec![operation]));
    }
    // A plan lists the first step that is ready, so these hold up none.
    steps.sort_by_key(|step| !step.id.is_barrier());
    steps
}

/// Nothing of a suspended unit is applied. But that it is suspended counts, should it be removed.
fn plan_suspended(unit: &Unit, observed: &ObservedUnits, suspended: &HashSet<&str>) -> Step {
    let arrives = unit.parent.as_deref().is_none_or(|parent| !suspended.contains(parent));
    match observed.record(&unit.id) {
        Some(record) if arrives && !record.knows_removal_of(unit) => {
            Step::new(&unit.id, Action::Update, "records that it is suspended")
        }
        _ => Step::new(&unit.id, Action::None, SUSPENDED),
    }
}

/// What rests on a unit that cannot be applied is left alone too.
fn hold_back_dependants(steps: &mut [Step], units: &[Unit], roles: &HashMap<UnitId, Role>) {
    let is_stuck = |unit: &&Unit| !matches!(roles[&unit.id], Role::Follow(_)) && unit.applicable().is_err();
    let mut held: HashSet<StepId> = units.iter().filter(is_stuck).map(|unit| (&unit.id).into()).collect();
    let mut dependants = HashMap::<_, Vec<_>>::new();
    for (position, step) in steps.iter().enumerate() {
        step.needs.iter().for_each(|need| dependants.entry(need.clone()).or_default().push(position));
    }
    let mut reached: BTreeSet<usize> = held.iter().filter_map(|id| dependants.get(id)).flatten().copied().collect();
    let mut causes = HashMap::new();
    while let Some(position) = reached.pop_first() {
        let step = &mut steps[position];
        if let Some(need) = step.needs.iter().find(|need| held.contains(*need))
            && held.insert(step.id.clone())
        {
            let cause = causes.get(need).unwrap_or(need).clone();
            step.reason = format!("left alone, because {cause} is");
            causes.extend(step.id.is_barrier().then(|| (step.id.clone(), cause)));
            step.cancel(Action::None);
            reached.extend(dependants.get(&step.id).into_iter().flatten());
        }
    }
}

fn plan_start(unit: &Unit, controller: EntryKind) -> Step {
    match unit.applicable() {
        Ok(_) => Step::new(
            &unit.id,
            Action::Create,
            format!("{} needs it in order to start, and then adopts it", controller.name()),
        ),
        Err(reason) => Step::new(&unit.id, Action::None, format!("left alone, because {reason}")),
    }
}

fn plan_following(unit: &Unit, controller: EntryKind, observed: &ObservedUnits) -> Step {
    let name = controller.name();
    if observed.record(&unit.id).is_some() {
        return Step::new(&unit.id, Action::Update, format!("hands it over to {name}"));
    }
    let file: PathBuf = unit.location.file.iter().skip_while(|part| *part == "..").collect();
    let mut unpushed = observed.controllers.pushed.iter().flat_map(|pushed| &pushed.unpushed);
    let mut is_unpushed = || unpushed.any(|other| Path::new(other).ends_with(&file));
    match observed.controllers.status(unit).reason() {
        None => Step::new(&unit.id, Action::None, format!("it is left to {name}")),
        Some(_) if !observed.controllers.declarations.contains_key(&unit.id) && is_unpushed() => {
            Step::new(&unit.id, Action::None, format!("{name} applies it once it is pushed"))
        }
        Some(reason) => Step::new(&unit.id, Action::Run, format!("waits for {name}: {reason}")),
    }
}

/// What a release's declaration adds to its step.
fn release_notes(unit: &Unit, is_upgrade: bool) -> Vec<String> {
    let Some(release) = unit.release() else { return Vec::new() };
    let storage = release
        .storage_namespace
        .as_ref()
        .map(|storage| format!("its record is kept in {}, where Flux would use {storage}", unit.namespace));
    on_failure(unit.settings.helm.action(is_upgrade)).into_iter().chain(storage).collect()
}

fn on_failure(action: &HelmAction) -> Option<String> {
    let remedy = if action.remedy_after(1)? == Remedy::Rollback { "rolled back" } else { "uninstalled" };
    Some(match action.retry_limit() {
        0 => format!("if it fails, it is {remedy}"),
        1 => format!("if it fails, it is {remedy} and tried up to 1 more time"),
        retries => format!("if it fails, it is {remedy} and tried up to {retries} more times"),
    })
}

fn plan_unit(unit: &Unit, observed: &ObservedUnits) -> Step {
    let content = match unit.applicable() {
        Ok(content) => content,
        Err(reason) => return Step::new(&unit.id, Action::None, format!("left alone, because {reason}")),
    };
    let Some(record) = observed.record_of(unit) else {
        let what = match &content.release {
            Some(release) => format!("chart {} {}, ", release.chart_name, release.chart_version),
            None => String::new(),
        };
        let count = unit.members().len();
        let size = format!("{what}{count} object{}", if count == 1 { "" } else { "s" });
        return step(observed, &unit.id, Action::Create, [vec![size], release_notes(unit, false)].concat());
    };
    let mut reasons = Vec::new();
    if record.digest.is_empty() {
        reasons.push("adopts a Helm release that hullwright did not install".to_owned());
    } else if record.id != unit.id {
        reasons.push(format!("adopts the release of {}", record.id));
    } else if record.is_outdated(unit, content) {
        reasons = changes(record, unit);
    }
    reasons.extend(observed.drift(record));
    reasons.extend(observed.trouble(record));
    if reasons.is_empty() && record.stage != Stage::Healthy {
        reasons.push("the last apply did not finish".to_owned());
    }
    if reasons.is_empty() && observed.deleted(&unit.id).iter().any(|entry| entry.leaving) {
        reasons.push("prunes objects that were removed from it".to_owned());
    }
    if reasons.is_empty() && !record.knows_removal_of(unit) {
        return Step::new(&unit.id, Action::Update, NEW_REMOVAL);
    }
    if reasons.is_empty() {
        return Step::new(&unit.id, Action::None, "up to date");
    }
    let state = record.release.as_ref().and_then(|id| observed.releases.get(id));
    reasons.extend(release_notes(unit, state.is_some_and(|state| state == "deployed")));
    step(observed, &unit.id, Action::Update, reasons)
}

fn changes(record: &Record, unit: &Unit) -> Vec<String> {
    let (mut added, mut changed) = (Vec::new(), Vec::new());
    let positions = Positions::of(&record.objects);
    for object in unit.members() {
        let key = ObjectRef::of(object);
        match positions.find(unit, object).map(|position| &record.objects[position]) {
            None => added.push(key),
            Some(entry) if entry.digest != object_digest(object) => changed.push(key),
            Some(_) => {}
        }
    }
    let mut reasons = Vec::new();
    if let Some(old) = record.release.as_ref().filter(|old| unit.release_id().as_ref() != Some(old)) {
        let verb = if unit.release_id().is_some() { "replaces" } else { "adopts the objects of" };
        reasons.push(format!("{verb} release {}/{}", old.namespace, old.name));
    }
    for (verb, keys) in [("changes", changed), ("adds", added)] {
        if !keys.is_empty() {
            reasons.push(format!("{verb} {}", some_of(keys)));
        }
    }
    if reasons.is_empty() {
        reasons.push("its source changed".to_owned());
    }
    reasons
}

/// A step that says what it deletes.
fn step(observed: &ObservedUnits, id: &str, action: Action, mut reasons: Vec<String>) -> Step {
    let mut deleted = observed.deleted(id);
    deleted.sort_by_key(|entry| !observed.holds_data(entry));
    let name = |entry: &&Entry| {
        let owns_claims = observed.holds_data(entry) && !kinds::holds_data(&entry.key);
        format!("{}{}", entry.key, if owns_claims { " with its PVCs" } else { "" })
    };
    if !deleted.is_empty() {
        reasons.push(format!("deletes {}", some_of(deleted.iter().map(name))));
    }
    let lost = deleted.iter().filter(|entry| observed.holds_data(entry)).map(|entry| Loss::Object(entry.key.clone()));
    Step::new(StepId::new(id), action, reasons.join("; ")).destroys(lost)
}
