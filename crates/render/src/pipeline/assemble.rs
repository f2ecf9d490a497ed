//! Joins the units of all roots, and names the cluster that each goes to.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::Finding;
use model::{DEFAULT_CLUSTER, DEFAULT_TIMEOUT, EntryKind, Unit, UnitId, UnitKind, Wave};
use project::Network;
use sources::paths::normalize;

use super::roots::Root;
use crate::documents::manifests::is_manifest;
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
    /// The path of an Argo CD root that yields.
    found_at: Option<PathBuf>,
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
                found_at: None,
            };
        };
        let path = Some(normalize(&entry.path).display().to_string()).filter(|path| !path.is_empty());
        let path = path.unwrap_or_else(|| DEFAULT_CLUSTER.to_owned());
        let is_apart = entry.kind == EntryKind::Flux && only != Some(&entry.path);
        let name = if is_apart { path.clone() } else { DEFAULT_CLUSTER.to_owned() };
        let yields = renderer.project.spec.workloads.is_empty();
        let found_at = (yields && entry.kind == EntryKind::ArgoCd).then(|| normalize(&entry.path));
        TargetCluster { name, otherwise: path, yields, found_at }
    };
    roots.iter().map(target).collect()
}

/// The cluster of each unit of each tree.
pub(super) fn clusters(trees: &[Vec<Finished>], targets: &[TargetCluster]) -> Vec<Vec<String>> {
    let wanted = |unit: &Unit, target: &TargetCluster| {
        if unit.cluster.is_empty() { target.name.clone() } else { unit.cluster.clone() }
    };
    let mut claims = HashMap::<_, BTreeSet<_>>::new();
    for (root, (tree, target)) in trees.iter().zip(targets).enumerate() {
        for one in tree {
            claims.entry((wanted(&one.unit, target), &one.unit.id)).or_default().insert(root);
        }
    }
    let mut rivals = vec![BTreeSet::new(); trees.len()];
    for roots in claims.values() {
        roots.iter().for_each(|root| rivals[*root].extend(roots.iter().copied().filter(|other| other != root)));
    }
    let mut taken = HashSet::new();
    let of_tree = |(root, (tree, target)): (usize, (&Vec<Finished>, &TargetCluster))| {
        let wanted = |unit: &Unit| wanted(unit, target);
        let (otherwise, together) = neighbours(root, targets, &rivals);
        let collides = tree.iter().any(|one| taken.contains(&(wanted(&one.unit), one.unit.id.clone())))
            || (target.yields && together.iter().any(|root| !rivals[*root].is_empty()));
        let of_unit = |Finished { unit, .. }: &Finished| {
            let cluster = match collides {
                true if !unit.cluster.is_empty() => format!("{otherwise}/{}", unit.cluster),
                true => otherwise.clone(),
                false => wanted(unit),
            };
            taken.insert((cluster.clone(), unit.id.clone()));
            cluster
        };
        tree.iter().map(of_unit).collect()
    };
    trees.iter().zip(targets).enumerate().map(of_tree).collect()
}

/// The roots that stay in one cluster with `root`, and its name: the widest folder in which no two are `rivals`, that
/// is, declare the same unit.
fn neighbours(root: usize, targets: &[TargetCluster], rivals: &[BTreeSet<usize>]) -> (String, BTreeSet<usize>) {
    let (mut name, mut together) = (targets[root].otherwise.clone(), BTreeSet::from([root]));
    for folder in targets[root].found_at.iter().flat_map(|path| path.ancestors()) {
        let is_within = |other: &usize| targets[*other].found_at.as_ref().is_some_and(|path| path.starts_with(folder));
        let within: BTreeSet<_> = (0..targets.len()).filter(is_within).collect();
        if folder.file_name().is_none() || within.iter().any(|other| !rivals[*other].is_disjoint(&within)) {
            break;
        }
        if within.len() > together.len() || is_manifest(Path::new(&name)) {
            (name, together) = (folder.display().to_string(), within);
        }
    }
    (name, together)
}

pub(super) fn assemble(trees: Vec<Vec<Finished>>, targets: &[TargetCluster], network: &Network) -> Rendered {
    let (mut rendered, mut taken) = (Rendered::default(), HashMap::<_, HashSet<_>>::new());
    let mut below = HashMap::<_, Vec<UnitId>>::new();
    for (clusters, tree) in clusters(&trees, targets).into_iter().zip(trees) {
        let top = tree.first().map(|top| top.unit.id.clone());
        let gitops = tree.first().and_then(|top| top.unit.gitops);
        let timeout = tree.first().map_or(DEFAULT_TIMEOUT, |top| top.unit.timeout);
        for (Finished { mut unit, findings, .. }, cluster) in tree.into_iter().zip(clusters) {
            (unit.gitops, unit.brings_network) = (gitops, matches!(network, Network::Unit(id) if **id == *unit.id));
            unit.cluster = cluster;
            // Unlike Flux's kinds, it has no field for one.
            if unit.id.kind() == UnitKind::Application {
                unit.timeout = timeout;
            }
            taken.entry(unit.cluster.clone()).or_default().insert(unit.id.clone());
            below.entry(top.clone()).or_default().push(unit.id.clone());
            let own =
                |finding| Finding { cluster: Some(unit.cluster.clone()), unit: Some(unit.id.to_string()), ..finding };
            rendered.findings.extend(findings.into_iter().map(own));
            rendered.units.push(unit);
        }
    }
    let mut waves = HashMap::new();
    for unit in &mut rendered.units {
        // A workload that needs an entry point or an add-on needs all that it leads to.
        if unit.parent.is_none() {
            let all = |need: &UnitId| below.get(&Some(need.clone())).cloned().unwrap_or_else(|| vec![need.clone()]);
            unit.needs = unit.needs.iter().flat_map(all).collect();
        }
        let beside = &taken[&unit.cluster];
        unit.needs.retain(|need| beside.contains(need));
        if let Some(wave) = &mut unit.earlier_wave {
            let here = || Arc::new(Wave { cluster: unit.cluster.clone(), ..Wave::clone(wave) });
            *wave = waves.entry((unit.cluster.clone(), wave.id.clone())).or_insert_with(here).clone();
        }
    }
    rendered
}
