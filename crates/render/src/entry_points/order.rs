//! Which cluster each unit of an entry point goes to, and what it must wait for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use engine::Finding;
use model::json::Fields;
use model::{StepId, Target, Unit, UnitId, UnitKind, Wave};
use serde_json::Value;
use yaml::path;

use crate::controllers::{Declared, Index, Kind, argocd};
use crate::rule;
use crate::state::Finished;

/// For each unit's id, the ids in its `dependsOn`.
pub(super) type Dependencies = HashMap<UnitId, Vec<UnitId>>;

fn declaration(unit: &Unit) -> &Value {
    unit.declaration.as_ref().map_or(&Value::Null, |object| &object.value)
}

/// Names the clusters other than the entry point's own, whose name is left empty.
pub(super) fn assign_clusters(finished: &mut [Finished], index: &Index) {
    let clusters = argocd::Clusters::new(index);
    let destination = |unit: &Unit| clusters.name_of(&declaration(unit)["spec"]["destination"]);
    // Applications work only where Argo CD runs, so whatever a root calls that place, it is the local cluster.
    let top = finished.first().map(|top| top.unit.id.clone());
    let is_root = |unit: &&Unit| {
        unit.parent == top
            && unit.objects().iter().any(|object| Kind::of(&object.value).is_some_and(|kind| !kind.is_flux()))
    };
    let local: HashSet<_> = finished.iter().map(|one| &one.unit).filter(is_root).filter_map(destination).collect();
    let mut assigned = HashMap::<UnitId, String>::new();
    for Finished { unit, .. } in finished {
        let inherited = unit.parent.as_ref().and_then(|parent| assigned.get(parent)).cloned();
        unit.cluster = if unit.id.kind() == UnitKind::Application {
            destination(unit).filter(|name| !local.contains(name)).unwrap_or_default()
        } else {
            Declared::remote_cluster(&unit.id, &declaration(unit)["spec"]).or(inherited).unwrap_or_default()
        };
        assigned.insert(unit.id.clone(), unit.cluster.clone());
    }
}

/// Fills in `needs`, and reports dependencies that are missing or go round in a circle.
pub(super) fn link(finished: &mut [Finished], dependencies: &Dependencies, is_incomplete: bool) {
    let positions: HashMap<_, _> =
        finished.iter().enumerate().map(|(position, one)| (one.unit.id.clone(), position)).collect();
    let is_incomplete = is_incomplete
        || finished.iter().any(|one| one.unit.content.is_err() && one.unit.id.kind() != UnitKind::HelmRelease);
    let mut needs = vec![Vec::new(); finished.len()];
    let mut children = vec![Vec::new(); finished.len()];
    for (position, one) in finished.iter_mut().enumerate() {
        if let Some(&parent) = one.unit.parent.as_ref().and_then(|parent| positions.get(parent)) {
            needs[position].push(parent);
            children[parent].push(position);
        }
        for (index, id) in dependencies.get(&one.unit.id).into_iter().flatten().enumerate() {
            match positions.get(id) {
                Some(&needed) => needs[position].push(needed),
                None => one.findings.push(missing(&one.unit, index, id, is_incomplete, positions.keys())),
            }
        }
    }
    while let Err(cycles) = engine::graph::order(needs.len(), |position| needs[position].clone()) {
        for cycle in cycles {
            let ids: Vec<_> =
                cycle.iter().chain(cycle.first()).map(|&member| finished[member].unit.id.clone()).collect();
            for (step, &member) in cycle.iter().enumerate() {
                let own = dependencies
                    .get(&ids[step])
                    .and_then(|ids_needed| ids_needed.iter().position(|id| *id == ids[step + 1]));
                let Some(index) = own else { continue };
                needs[member].retain(|&needed| needed != cycle[(step + 1) % cycle.len()]);
                let finding = Finding::error(rule::CYCLE, format!("`dependsOn` forms a cycle: {}", ids.join(" → ")));
                let finding = finding
                    .hint("none of these could ever start; remove one of the entries")
                    .at(entry_of(&finished[member].unit, index));
                finished[member].fail(finding);
            }
        }
    }
    report_waits_in_vain(finished, &needs, &children, dependencies);
    let implied = implied_needs(finished, &needs, &children);
    let mut all: Vec<_> = needs.iter().zip(implied).map(|(own, implied)| [&own[..], &implied].concat()).collect();
    let waves = waves(finished, &children);
    for (_, earlier, later) in &waves {
        let wave = all.len();
        later.iter().for_each(|&position| all[position].push(wave));
        all.push(earlier.clone());
    }
    // What is only implied must not make an order impossible.
    let is_possible = engine::graph::order(all.len(), |position| all[position].clone()).is_ok();
    for (id, earlier, later) in waves.into_iter().filter(|_| is_possible) {
        let members = earlier.iter().map(|&one| finished[one].unit.id.clone()).collect();
        // The clusters have no names yet.
        let wave = Arc::new(Wave { id, cluster: String::new(), members });
        for position in later {
            finished[position].unit.earlier_wave = Some(wave.clone());
            all[position].pop();
        }
    }
    all.truncate(finished.len());
    let needs = if is_possible { all } else { needs };
    for (position, mut needed) in needs.into_iter().enumerate() {
        needed.sort_unstable();
        needed.dedup();
        let ids: Vec<_> = needed.into_iter().map(|needed| finished[needed].unit.id.clone()).collect();
        finished[position].unit.needs.extend(ids);
    }
}

/// Those of its `children` without which the Kustomization `holder` is not ready.
fn awaited(finished: &[Finished], holder: usize, children: &[usize]) -> Vec<usize> {
    let spec = &declaration(&finished[holder].unit)["spec"];
    let is_checked = |child: &Value| {
        let mut checks = spec["healthChecks"].items().iter();
        checks.any(|check| check["kind"] == child["kind"] && check["name"] == child["metadata"]["name"])
    };
    let is_awaited = |child: &usize| spec["wait"].is_true() || is_checked(declaration(&finished[*child].unit));
    children.iter().copied().filter(is_awaited).collect()
}

/// Reports each `dependsOn` that leads to a Kustomization whose health checks wait for the unit that says it.
fn report_waits_in_vain(
    finished: &mut [Finished],
    needs: &[Vec<usize>],
    children: &[Vec<usize>],
    dependencies: &Dependencies,
) {
    // A unit is applied at its position, and ready at that plus `count`.
    let count = finished.len();
    let entry = |unit: usize, needed: usize| {
        dependencies.get(&finished[unit].unit.id)?.iter().position(|id| *id == finished[needed].unit.id)
    };
    let before = |moment: usize| -> Vec<usize> {
        let unit = moment % count;
        match moment < count {
            _ if finished[unit].unit.pruning.suspended => Vec::new(),
            true => needs[unit].iter().map(|&one| one + count * usize::from(entry(unit, one).is_some())).collect(),
            false => awaited(finished, unit, &children[unit]).iter().map(|child| child + count).chain([unit]).collect(),
        }
    };
    let mut found = Vec::new();
    for cycle in engine::graph::order(2 * count, before).err().unwrap_or_default() {
        let mut ids: Vec<_> = cycle.iter().chain(cycle.first()).map(|one| &*finished[one % count].unit.id).collect();
        ids.dedup();
        for (&unit, &next) in cycle.iter().zip(cycle.iter().cycle().skip(1)).filter(|(unit, _)| **unit < count) {
            let Some(index) = entry(unit, next % count) else { continue };
            let message = format!("`dependsOn` and health checks form a cycle: {}", ids.join(" → "));
            let hint = "a Kustomization with `wait` or `healthChecks` is not ready before the units that it declares; remove this entry, or that check";
            found.push((
                unit,
                Finding::error(rule::CYCLE, message).hint(hint).at(entry_of(&finished[unit].unit, index)),
            ));
        }
    }
    found.into_iter().for_each(|(unit, finding)| finished[unit].blame(finding));
}

/// A Kustomization that waits is ready only with the units that it declares.
fn implied_needs(finished: &[Finished], needs: &[Vec<usize>], children: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut implied = vec![Vec::new(); finished.len()];
    for (position, needed) in needs.iter().enumerate() {
        let others =
            needed.iter().filter(|&&holder| Some(&finished[holder].unit.id) != finished[position].unit.parent.as_ref());
        implied[position].extend(others.flat_map(|&holder| awaited(finished, holder, &children[holder])));
    }
    implied
}

/// Each sync wave of Applications but the last of its unit and cluster: its id, its members, and those of the next.
fn waves(finished: &[Finished], children: &[Vec<usize>]) -> Vec<(StepId, Vec<usize>, Vec<usize>)> {
    let of = |position: usize| declaration(&finished[position].unit);
    let mut found = Vec::new();
    for (holder, siblings) in finished.iter().zip(children) {
        let mut clusters = BTreeMap::<&str, BTreeMap<i64, Vec<usize>>>::new();
        for &child in siblings.iter().filter(|&&child| of(child)["kind"] == "Application") {
            let waves = clusters.entry(&finished[child].unit.cluster).or_default();
            waves.entry(argocd::wave(of(child))).or_default().push(child);
        }
        for ((number, earlier), later) in clusters.values().flat_map(|waves| waves.iter().zip(waves.values().skip(1))) {
            found.push((Target::Wave(&format!("{}/{number}", holder.unit.id)).into(), earlier.clone(), later.clone()));
        }
    }
    found
}

fn entry_of(unit: &Unit, index: usize) -> engine::Location {
    unit.declaration
        .as_ref()
        .map_or_else(|| unit.location.clone(), |object| object.locate(&path!["spec", "dependsOn", index]))
}

fn missing<'a>(
    unit: &Unit,
    index: usize,
    id: &str,
    is_incomplete: bool,
    known: impl Iterator<Item = &'a UnitId>,
) -> Finding {
    let name = |id: &'_ str| id.rsplit('/').next().unwrap_or_default().to_owned();
    let of_kind = known.filter(|other| other.split('/').next() == id.split('/').next());
    let similar = of_kind.filter(|other| engine::closest(&name(id), [name(other).as_str()]).is_some());
    let nearest = similar.min_by_key(|other| (!engine::is_slip(id, other), name(other) != name(id), *other));
    let finding = if is_incomplete && !nearest.is_some_and(|other| engine::is_slip(id, other)) {
        let message = format!("there is no {id}, unless a unit that did not render holds it");
        Finding::warning(rule::MISSING_DEPENDENCY, message)
    } else {
        Finding::error(rule::MISSING_DEPENDENCY, format!("there is no {id}, so Flux would wait for it for ever"))
    };
    let finding = finding.at(entry_of(unit, index));
    match nearest {
        Some(other) => finding.hint(format!("did you mean {other}?")),
        None => finding,
    }
}
