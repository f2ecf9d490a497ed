//! From units and an observation to steps. Nothing here touches a cluster.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use engine::{Action, Finding};
use model::{Content, EntryKind, HelmAction, Loss, ObjectRef, Remedy, Step, StepId, Unit, UnitId};

use super::handover::{self, Controllers, Role, Standing};
use super::inventory::{Entry, Positions, Record, Stage, object_digest};
use super::{Observation, Survey, order};
use crate::appliers::helm::{self, ReleaseId};
use crate::members::members;
use crate::revision::blame_unit;
use crate::words::some_of;
use crate::{deletions, kinds};

const SUSPENDED: &str = "left alone, because it or what declares it is suspended";
const NEW_REMOVAL: &str = "records what its removal would delete";

/// One step for each unit, and one for each recorded unit that is gone. Without an observation there is no cluster yet.
pub fn plan(units: &[Unit], observation: Option<&Observation>) -> Vec<Step> {
    let nothing = Observation::default();
    let observation = observation.unwrap_or(&nothing);
    let survey = &observation.survey;
    let roles = survey.controllers.roles(units);
    let (is_current, frozen) = (|id: &UnitId| roles.contains_key(id), deletions::frozen(units));
    let starters: Vec<_> = units.iter().filter(|unit| matches!(roles[&unit.id], Role::Start(_))).collect();
    let mut steps: Vec<_> = units
        .iter()
        .map(|unit| {
            let step = match roles[&unit.id] {
                Role::Ours if frozen.contains(unit.id.as_str()) => plan_frozen(unit, survey, &frozen),
                Role::Ours => plan_unit(unit, observation),
                Role::Start(controller) => plan_start(unit, controller),
                Role::Follow(controller) => plan_following(unit, controller, observation),
            };
            step.needs(&handover::needs(unit, &starters, &roles))
        })
        .collect();
    hold_back_dependants(&mut steps, units, &roles);
    // A unit that did not render may be the parent of those that seem to be gone, or hold their objects now.
    let all_rendered = units.iter().all(|unit| applicable(unit).is_ok() || matches!(roles[&unit.id], Role::Follow(_)));
    for record in survey.records().iter().filter(|record| !is_current(&record.id)) {
        steps.push(if survey.is_handed_over(record) {
            Step::new(&record.id, Action::Delete, "forgets it; its objects are the controller's to prune")
        } else if survey
            .removed_line(record)
            .any(|gone| gone.parent.as_deref().is_some_and(|parent| frozen.contains(parent)))
        {
            Step::new(&record.id, Action::None, SUSPENDED)
        } else if all_rendered {
            let verdict = survey.verdict(record);
            // A unit goes before its parent, whose record tells whether it takes its objects along.
            let needs = record.needs.iter().chain(&record.parent);
            let needs = needs.filter(|id| is_current(id) || survey.record(id).is_some());
            let reason = match verdict.is_torn_down {
                true => "no longer in the project",
                false => "forgets it; its objects stay, as they would with the controller",
            };
            // The unit that goes on with its release needs this record until it has its own.
            let heir = Some(&verdict.step).filter(|step| **step != record.id);
            observation.step(&record.id, Action::Delete, vec![reason.to_owned()]).needs(needs.chain(heir))
        } else {
            Step::new(&record.id, Action::None, "not in the project, but left alone until every unit renders")
        });
    }
    order::break_circles(&mut steps, survey);
    order::await_uninstalls(&mut steps, units, survey);
    steps
}

/// Nothing of a suspended unit is applied. But that it is suspended counts, should it be removed.
fn plan_frozen(unit: &Unit, survey: &Survey, frozen: &HashSet<&str>) -> Step {
    let arrives = unit.parent.as_deref().is_none_or(|parent| !frozen.contains(parent));
    match survey.record(&unit.id) {
        Some(record) if arrives && !record.knows_removal_of(unit) => {
            Step::new(&unit.id, Action::Update, "records that it is suspended")
        }
        _ => Step::new(&unit.id, Action::None, SUSPENDED),
    }
}

/// The ids of the units that a GitOps controller applies, and hullwright never does.
pub fn followed(units: &[Unit], observation: Option<&Observation>) -> HashSet<UnitId> {
    let roles = observation.map_or_else(|| Controllers::default().roles(units), |seen| seen.survey.roles.clone());
    roles.into_iter().filter(|(_, role)| matches!(role, Role::Follow(_))).map(|(id, _)| id).collect()
}

/// Errors for what hullwright would have to leave to a controller, and cannot or should not.
pub fn obstacles(units: &[Unit], observation: Option<&Observation>) -> Vec<Finding> {
    let nothing = Observation::default();
    let survey = &observation.unwrap_or(&nothing).survey;
    let roles = survey.controllers.roles(units);
    let is_handed_over = |unit: &&Unit| match roles[&unit.id] {
        Role::Ours => false,
        Role::Start(_) => true,
        Role::Follow(_) => survey.record(&unit.id).is_some(),
    };
    let error = |unit: &Unit| {
        let storage = helm::release_of(unit)?.storage_namespace.as_ref()?;
        Some(blame_unit(unit, Finding::error("invalid-declaration", handover::misplaced_record(unit, storage))))
    };
    let captured = units
        .iter()
        .filter(|unit| survey.controllers.is_a_strangers(unit, units) && survey.record(&unit.id).is_some())
        .map(|root| {
            let message =
                "hullwright has applied this so far; now a controller runs in the cluster, but has none of it";
            let hint = "set `appliedBy: hullwright` to go on, or `appliedBy: controller` to hand it over";
            blame_unit(root, Finding::error("project-file", message).hint(hint))
        });
    units.iter().filter(is_handed_over).filter_map(error).chain(captured).collect()
}

/// What rests on a unit that cannot be applied is left alone too.
fn hold_back_dependants(steps: &mut [Step], units: &[Unit], roles: &HashMap<UnitId, Role>) {
    let is_stuck = |unit: &&Unit| !matches!(roles[&unit.id], Role::Follow(_)) && applicable(unit).is_err();
    let mut held: HashSet<StepId> = units.iter().filter(is_stuck).map(|unit| (&unit.id).into()).collect();
    let mut dependants = HashMap::<_, Vec<_>>::new();
    for (position, step) in steps.iter().enumerate() {
        step.needs.iter().for_each(|need| dependants.entry(need.clone()).or_default().push(position));
    }
    let mut reached: BTreeSet<usize> = held.iter().filter_map(|id| dependants.get(id)).flatten().copied().collect();
    while let Some(position) = reached.pop_first() {
        let step = &mut steps[position];
        if let Some(need) = step.needs.iter().find(|need| held.contains(*need))
            && held.insert(step.id.clone())
        {
            step.reason = format!("left alone, because {need} is");
            step.cancel(Action::None);
            reached.extend(dependants.get(&step.id).into_iter().flatten());
        }
    }
}

fn plan_start(unit: &Unit, controller: EntryKind) -> Step {
    match applicable(unit) {
        Ok(_) => Step::new(
            &unit.id,
            Action::Create,
            format!("{} needs it in order to start, and then takes it over", handover::name(controller)),
        ),
        Err(reason) => Step::new(&unit.id, Action::None, format!("left alone, because {reason}")),
    }
}

fn plan_following(unit: &Unit, controller: EntryKind, observation: &Observation) -> Step {
    let (survey, name) = (&observation.survey, handover::name(controller));
    if survey.record(&unit.id).is_some() {
        return Step::new(&unit.id, Action::Update, format!("hands it over to {name}"));
    }
    let live = survey.controllers.declarations.get(&unit.id);
    let file: PathBuf = unit.location.file.iter().skip_while(|part| *part == "..").collect();
    let is_unpushed = || observation.unpushed().iter().any(|other| Path::new(other).ends_with(&file));
    match Standing::of(unit, live, survey.controllers.pushed.as_ref()).reason() {
        None => Step::new(&unit.id, Action::None, format!("it is left to {name}")),
        Some(_) if live.is_none() && is_unpushed() => {
            Step::new(&unit.id, Action::None, format!("{name} applies it once it is pushed"))
        }
        Some(reason) => Step::new(&unit.id, Action::Run, format!("waits for {name}: {reason}")),
    }
}

/// What a release's declaration adds to its step.
fn release_notes(unit: &Unit, is_upgrade: bool) -> Vec<String> {
    let Some(release) = helm::release_of(unit) else { return Vec::new() };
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

/// The content of `unit`, or why it must not be applied.
pub(super) fn applicable(unit: &Unit) -> Result<&Content, String> {
    match &unit.content {
        Ok(content) if content.has_placeholders => Err("some of its values are not known".to_owned()),
        Ok(content) => Ok(content),
        Err(reason) => Err(format!("it did not render: {reason}")),
    }
}

fn plan_unit(unit: &Unit, observation: &Observation) -> Step {
    let content = match applicable(unit) {
        Ok(content) => content,
        Err(reason) => return Step::new(&unit.id, Action::None, format!("left alone, because {reason}")),
    };
    let Some(record) = observation.survey.record_of(unit) else {
        let what = match &content.release {
            Some(release) => format!("chart {} {}, ", release.chart_name, release.chart_version),
            None => String::new(),
        };
        let count = members(unit).len();
        let size = format!("{what}{count} object{}", if count == 1 { "" } else { "s" });
        return observation.step(&unit.id, Action::Create, [vec![size], release_notes(unit, false)].concat());
    };
    let mut reasons = Vec::new();
    if record.digest.is_empty() {
        reasons.push("takes over a Helm release that hullwright did not install".to_owned());
    } else if record.id != unit.id {
        reasons.push(format!("takes over the release of {}", record.id));
    } else if is_outdated(record, unit, content) {
        reasons = changes(record, unit);
    }
    reasons.extend(observation.drift(record));
    reasons.extend(observation.trouble(record));
    if reasons.is_empty() && record.stage != Stage::Healthy {
        reasons.push("the last apply did not finish".to_owned());
    }
    if reasons.is_empty() && observation.survey.doomed(&unit.id).iter().any(|entry| entry.leaving) {
        reasons.push("prunes what has left it".to_owned());
    }
    if reasons.is_empty() && !record.knows_removal_of(unit) {
        return Step::new(&unit.id, Action::Update, NEW_REMOVAL);
    }
    if reasons.is_empty() {
        return Step::new(&unit.id, Action::None, "up to date");
    }
    let state = record.release.as_ref().and_then(|id| observation.releases.get(id));
    reasons.extend(release_notes(unit, state.is_some_and(|state| state == "deployed")));
    observation.step(&unit.id, Action::Update, reasons)
}

/// Whether `unit` is something other than what `record` was made from.
pub(super) fn is_outdated(record: &Record, unit: &Unit, content: &Content) -> bool {
    record.digest != content.digest || record.applier != unit.applier.kind || record.release != ReleaseId::of(unit)
}

fn changes(record: &Record, unit: &Unit) -> Vec<String> {
    let (mut added, mut changed) = (Vec::new(), Vec::new());
    let positions = Positions::of(&record.objects);
    for object in members(unit) {
        let key = ObjectRef::of(object);
        match positions.find(unit, object).map(|position| &record.objects[position]) {
            None => added.push(key),
            Some(entry) if entry.digest != object_digest(object) => changed.push(key),
            Some(_) => {}
        }
    }
    let mut reasons = Vec::new();
    if let Some(old) = record.release.as_ref().filter(|old| ReleaseId::of(unit).as_ref() != Some(old)) {
        let verb = if ReleaseId::of(unit).is_some() { "replaces" } else { "takes over the objects of" };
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

impl Observation {
    fn step(&self, id: &str, action: Action, mut reasons: Vec<String>) -> Step {
        let mut doomed = self.survey.doomed(id);
        doomed.sort_by_key(|entry| !self.survey.holds_data(entry));
        let name = |entry: &&Entry| {
            let owns_claims = self.survey.holds_data(entry) && !kinds::holds_data(&entry.key);
            format!("{}{}", entry.key, if owns_claims { " with its claims" } else { "" })
        };
        if !doomed.is_empty() {
            reasons.push(format!("deletes {}", some_of(doomed.iter().map(name))));
        }
        let lost = doomed.iter().filter(|entry| self.survey.holds_data(entry)).map(|entry| Loss::Objects(name(entry)));
        Step::new(StepId::new(id), action, reasons.join("; ")).destroys(lost)
    }
}
