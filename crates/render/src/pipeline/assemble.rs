//! Joins the units of all roots, and names the cluster that each goes to.

use crate::documents::manifests::is_manifest;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use engine::Finding;
use model::{DEFAULT_CLUSTER, EntryKind, Unit, UnitId};
use project::Network;
use sources::paths::normalize;

use super::roots::Root;
use crate::state::{Finished, Renderer};

/// All units of a project.
#[derive(Debug, Clone, Default)]
pub struct Rendered {
    /// In a stable order, parents before their children.
    pub units: Vec<Unit>,
    /// What is wrong with them.
    pub findings: Vec<Finding>,
}

/// The cluster that a root goes to, and the name to use instead if its units are there already.
pub(super) struct TargetCluster {
    name: String,
    otherwise: String,
    /// Whether it also gives way to a later root. The order of those that were searched for means nothing.
    yields: bool,
}

/// Each Flux entry point is a cluster, named after its path; but a project's only one shares that of its workloads.
pub(super) fn targets(renderer: &Renderer, roots: &[Root]) -> Vec<TargetCluster> {
    let mut in_project = renderer.project.spec.workloads.values().filter_map(|workload| workload.flux.as_deref());
    let only = in_project.next().filter(|_| in_project.next().is_none());
    let target = |root: &Root| {
        let Root::Entry(entry) = root else {
            return TargetCluster {
                name: DEFAULT_CLUSTER.to_owned(),
                otherwise: DEFAULT_CLUSTER.to_owned(),
                yields: false,
            };
        };
        let path = Some(normalize(&entry.path).display().to_string()).filter(|path| !path.is_empty());
        let path = path.unwrap_or_else(|| DEFAULT_CLUSTER.to_owned());
        let is_apart = entry.kind == EntryKind::Flux && only != Some(&entry.path);
        let name = if is_apart { path.clone() } else { DEFAULT_CLUSTER.to_owned() };
        let yields = renderer.project.spec.workloads.is_empty();
        let folder =
            entry.path.parent().filter(|folder| yields && is_manifest(&entry.path) && folder.file_name().is_some());
        let has_one = |folder: &&Path| {
            roots.iter().filter(|root| matches!(root, Root::Entry(other) if other.path.starts_with(folder))).count()
                == 1
        };
        TargetCluster {
            name,
            otherwise: folder.filter(has_one).map_or(path, |folder| folder.display().to_string()),
            yields,
        }
    };
    roots.iter().map(target).collect()
}

/// The cluster of each unit of each tree.
pub(super) fn clusters(trees: &[Vec<Finished>], targets: &[TargetCluster]) -> Vec<Vec<String>> {
    let wanted = |unit: &Unit, target: &TargetCluster| {
        if unit.cluster.is_empty() { target.name.clone() } else { unit.cluster.clone() }
    };
    let mut claims = HashMap::<_, usize>::new();
    for (tree, target) in trees.iter().zip(targets) {
        tree.iter().for_each(|one| *claims.entry((wanted(&one.unit, target), one.unit.id.clone())).or_default() += 1);
    }
    let mut taken = HashSet::new();
    let of_tree = |(tree, target): (&Vec<Finished>, &TargetCluster)| {
        let wanted = |unit: &Unit| wanted(unit, target);
        let mut places = tree.iter().map(|one| (wanted(&one.unit), one.unit.id.clone()));
        let collides = places.any(|place| taken.contains(&place) || (target.yields && claims[&place] > 1));
        let of_unit = |Finished { unit, .. }: &Finished| {
            let cluster = match collides {
                true if !unit.cluster.is_empty() => format!("{}/{}", target.otherwise, unit.cluster),
                true => target.otherwise.clone(),
                false => wanted(unit),
            };
            taken.insert((cluster.clone(), unit.id.clone()));
            cluster
        };
        tree.iter().map(of_unit).collect()
    };
    trees.iter().zip(targets).map(of_tree).collect()
}

pub(super) fn assemble(trees: Vec<Vec<Finished>>, targets: &[TargetCluster], network: &Network) -> Rendered {
    let (mut rendered, mut taken) = (Rendered::default(), HashSet::new());
    let mut below = HashMap::<_, Vec<UnitId>>::new();
    for (clusters, tree) in clusters(&trees, targets).into_iter().zip(trees) {
        let top = tree.first().map(|top| top.unit.id.clone());
        let gitops = tree.first().and_then(|top| top.unit.gitops);
        for (Finished { mut unit, findings, .. }, cluster) in tree.into_iter().zip(clusters) {
            (unit.gitops, unit.brings_network) = (gitops, matches!(network, Network::Unit(id) if **id == *unit.id));
            unit.cluster = cluster;
            taken.insert((unit.cluster.clone(), unit.id.clone()));
            below.entry(top.clone()).or_default().push(unit.id.clone());
            let own =
                |finding| Finding { cluster: Some(unit.cluster.clone()), unit: Some(unit.id.to_string()), ..finding };
            rendered.findings.extend(findings.into_iter().map(own));
            rendered.units.push(unit);
        }
    }
    for unit in &mut rendered.units {
        // A workload that needs an entry point or an add-on needs all that it leads to.
        if unit.parent.is_none() {
            let all = |need: &UnitId| below.get(&Some(need.clone())).cloned().unwrap_or_else(|| vec![need.clone()]);
            unit.needs = unit.needs.iter().flat_map(all).collect();
        }
        unit.needs.retain(|need| taken.contains(&(unit.cluster.clone(), need.clone())));
    }
    rendered
}
