//! Whether anything has looked at what a change touches.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use engine::Finding;
use model::Unit;
use project::Project;
use render::{Rendered, footprint};
use yaml::path;

use crate::rules::CHANGE_NOT_CHECKED;
use crate::{Report, Status, UnitReport};

/// The cluster and id of each unit that does not render in the working tree, and that the change leaves alone.
pub(crate) fn untouched(head: (&Project, &Rendered), base: (&Project, &Rendered)) -> HashSet<(String, String)> {
    let mut old_units = HashMap::<_, Vec<_>>::new();
    base.1.units.iter().for_each(|unit| old_units.entry(&unit.id).or_default().push(unit));
    let broken: HashSet<_> = head
        .1
        .findings
        .iter()
        .filter(|one| one.is_error())
        .map(|one| (one.cluster.as_ref(), one.unit.as_deref()))
        .collect();
    let lock = |project: &Project| checkout::read(project, Path::new(render::LOCK_FILE)).ok();
    let has_new_pins = lock(base.0).is_some_and(|old| Some(old) != lock(head.0));
    let is_untouched = |new: &&Unit| {
        let namesakes = old_units.get(&new.id).map_or(&[][..], Vec::as_slice);
        let only = namesakes.first().filter(|_| namesakes.len() == 1);
        namesakes.iter().find(|old| old.cluster == new.cluster).or(only).is_some_and(|old| {
            // A source may be out of reach for one side alone. But what breaks a unit has touched it.
            let is_newly_broken =
                old.content.is_ok() && (has_new_pins || broken.contains(&(Some(&new.cluster), Some(&*new.id))));
            !is_newly_broken && footprint::digest(&old.inputs, base.0) == footprint::digest(&new.inputs, head.0)
        })
    };
    let unrendered = head.1.units.iter().filter(|unit| unit.content.is_err());
    unrendered.filter(is_untouched).map(|unit| (unit.cluster.clone(), unit.id.to_string())).collect()
}

/// Whether the change touches the stack or playbook `id`.
pub(crate) fn touches_code(id: &str, head: &Project, base: &Project) -> bool {
    let (kind, name) = id.split_once('/').unwrap_or_default();
    let digest = |project| footprint::digest(&footprint::of_entry(project, &format!("{kind}s"), name), project);
    digest(head) != digest(base)
}

/// An error for each unit that the change touches and that nothing has judged, unless it fails the check anyway.
pub(crate) fn gaps(report: &Report, project: &Project, units: &[Unit], has_base: bool) -> Vec<Finding> {
    let units: HashMap<_, _> = units.iter().map(|unit| ((&unit.cluster, &*unit.id), unit)).collect();
    let has_objects =
        |one: &UnitReport| units.get(&(&one.cluster, &*one.id)).is_some_and(|unit| !unit.members().is_empty());
    // Without a base nothing says what the change is, and only a run that has judged nothing is no pass.
    if !has_base && report.units.iter().any(|unit| unit.status == Status::Checked && has_objects(unit)) {
        return Vec::new();
    }
    let place_of = |one: &UnitReport| match units.get(&(&one.cluster, &*one.id)) {
        Some(unit) => Some(unit.location.clone()),
        None => one
            .id
            .split_once('/')
            .filter(|_| has_base)
            .map(|(kind, name)| project.locate(&path![&format!("{kind}s"), name])),
    };
    let fatal = report.findings.iter().filter(|finding| finding.is_error() && finding.new);
    let failed: HashSet<_> = fatal.map(|finding| (finding.cluster.as_ref(), finding.unit.as_ref())).collect();
    let unjudged = report.units.iter().filter(|unit| unit.touched && unit.status == Status::NotChecked);
    let unexplained =
        unjudged.filter(|unit| ![Some(&unit.cluster), None].iter().any(|at| failed.contains(&(*at, Some(&unit.id)))));
    let error = |unit: &UnitReport| {
        let reason = unit.reason.as_deref().unwrap_or_default();
        let finding = Finding::error(
            CHANGE_NOT_CHECKED,
            format!("this change touches {}, which is not checked: {reason}", unit.id),
        );
        let hint =
            format!("fix that and check again, or accept it with --allow {CHANGE_NOT_CHECKED} or in `check.ignore`");
        let finding = finding.hint(hint).unit(&unit.id).at(place_of(unit)?);
        Some(Finding { cluster: Some(unit.cluster.clone()), ..finding })
    };
    unexplained.filter_map(error).collect()
}
