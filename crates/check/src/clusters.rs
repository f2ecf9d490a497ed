//! Which cluster of the base each cluster of the working tree is. Their names may change with the repository.

use std::collections::{BTreeMap, BTreeSet};

use model::{DEFAULT_CLUSTER, Unit};

/// The units of each cluster, at the base and in the working tree. If that has none, the base's clusters are emptied.
pub(crate) fn pairs<'a>(base: &'a [Unit], head: &'a [Unit]) -> Vec<(Vec<&'a Unit>, Vec<&'a Unit>)> {
    let (old, new) = (by_cluster(base), by_cluster(head));
    if new.is_empty() {
        return old.into_values().map(|units| (units, Vec::new())).collect();
    }
    let roots = |units: &[&'a Unit]| -> BTreeSet<_> {
        units.iter().filter(|unit| unit.parent.is_none()).map(|unit| &unit.id).collect()
    };
    let by_root = |units: &[&'a Unit]| {
        old.iter().find(|(_, theirs)| !roots(theirs).is_disjoint(&roots(units))).map(|(name, _)| *name)
    };
    let moved: BTreeMap<_, _> = new.iter().filter_map(|(name, units)| Some((*name, by_root(units)?))).collect();
    let earlier = |name: &'a str| {
        let is_free = || moved.values().all(|taken| *taken != name);
        // A remote cluster is named below its root's folder once there is a second root.
        let remote = moved
            .iter()
            .filter(|(_, was)| **was == DEFAULT_CLUSTER)
            .find_map(|(home, _)| name.strip_prefix(home)?.strip_prefix('/'));
        let only = old.keys().next().copied().filter(|_| old.len() == 1 && new.len() == 1);
        moved.get(name).copied().or(only).or(remote.filter(|_| !old.contains_key(name))).or(is_free().then_some(name))
    };
    new.iter()
        .map(|(name, units)| (earlier(name).and_then(|name| old.get(name)).cloned().unwrap_or_default(), units.clone()))
        .collect()
}

fn by_cluster(units: &[Unit]) -> BTreeMap<&str, Vec<&Unit>> {
    let mut clusters = BTreeMap::<_, Vec<_>>::new();
    units.iter().for_each(|unit| clusters.entry(unit.cluster.as_str()).or_default().push(unit));
    clusters
}
