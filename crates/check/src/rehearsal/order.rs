//! The order in which units are replayed.

use std::collections::{BTreeSet, HashMap, HashSet};

use model::{Unit, Wave, kinds};

use super::allocations::allocations;
use crate::revision::{Revision, group_kind};

/// `units` in waves. Those of one wave have nothing to do with each other, and may be applied at once.
///
/// Declared needs always hold. Beyond them, a unit comes after those that bring its kinds, namespaces and policies,
/// and after those that have, or had at the `base`, something that it asks for: a controller gets there by retrying.
pub(super) fn waves<'a>(units: &[&'a Unit], revision: &Revision, base: &Revision) -> Vec<Vec<&'a Unit>> {
    let has_policy = |unit: &&&Unit| revision.members(&unit.id).iter().any(|member| kinds::is_policy(&member.key));
    let with_policies: Vec<_> = units.iter().filter(has_policy).map(|unit| unit.id.as_str()).collect();
    let mut holders = HashMap::<_, Vec<&str>>::new();
    for unit in units {
        for allocation in base.members(&unit.id).iter().flat_map(allocations) {
            holders.entry(allocation).or_insert_with(|| vec![&unit.id]);
        }
    }
    let mut implied = HashMap::<&str, HashSet<&str>>::new();
    for unit in units {
        let after = implied.entry(&unit.id).or_default();
        if !with_policies.contains(&unit.id.as_str()) {
            after.extend(&with_policies);
        }
        for member in revision.members(&unit.id) {
            let namespace = member.key.namespace.as_ref().and_then(|name| revision.namespace_member(name));
            let providers = [revision.crd_member(&group_kind(&member.key)), namespace];
            after.extend(providers.into_iter().flatten().map(|provider| provider.unit.id.as_str()));
            for allocation in allocations(member) {
                let holders = holders.entry(allocation).or_default();
                after.extend(holders.iter().take_while(|id| unit.id != **id));
                holders.push(&unit.id);
            }
        }
    }
    in_layers(units, &implied)
}

/// `implied` has the ids that each unit follows where it can.
fn in_layers<'a>(units: &[&'a Unit], implied: &HashMap<&str, HashSet<&str>>) -> Vec<Vec<&'a Unit>> {
    let sync_waves = Vec::from_iter(Wave::awaited_by(units.iter().copied()));
    let ids = units.iter().map(|unit| unit.id.as_str()).chain(sync_waves.iter().map(|wave| wave.id.as_str()));
    let positions: HashMap<_, _> = ids.zip(0..).collect();
    let mut edges = Vec::new();
    let mut follow = |later: &str, earlier: &str, is_declared| {
        let earlier = positions.get(earlier).filter(|_| earlier != later);
        edges.extend(earlier.map(|&earlier| (earlier, positions[later], is_declared)));
    };
    for unit in units {
        unit.awaited().chain(unit.parent.as_deref()).for_each(|id| follow(&unit.id, id, true));
        implied.get(unit.id.as_str()).into_iter().flatten().for_each(|id| follow(&unit.id, id, false));
    }
    for wave in &sync_waves {
        wave.members.iter().for_each(|id| follow(&wave.id, id, true));
    }
    let of_layer = |layer: Vec<usize>| Vec::from_iter(layer.into_iter().filter_map(|one| units.get(one).copied()));
    layers(units.len() + sync_waves.len(), &edges).into_iter().map(of_layer).filter(|layer| !layer.is_empty()).collect()
}

/// The numbers below `count` in layers. An edge is an earlier number, a later one, and whether that order is declared.
fn layers(count: usize, edges: &[(usize, usize, bool)]) -> Vec<Vec<usize>> {
    let (mut followers, mut waits, mut declared_waits) = (vec![Vec::new(); count], vec![0; count], vec![0; count]);
    for &(earlier, later, is_declared) in edges {
        followers[earlier].push((later, is_declared));
        waits[later] += 1;
        declared_waits[later] += usize::from(is_declared);
    }
    let mut left: BTreeSet<_> = (0..count).collect();
    let mut free: BTreeSet<_> = (0..count).filter(|&one| waits[one] == 0).collect();
    let mut layers = Vec::new();
    while let Some(&first) = left.first() {
        let mut layer: Vec<_> = std::mem::take(&mut free).into_iter().collect();
        if layer.is_empty() {
            // They wait for each other. What the first one lacks is stubbed.
            layer.push(left.iter().copied().find(|&one| declared_waits[one] == 0).unwrap_or(first));
        }
        for &taken in &layer {
            left.remove(&taken);
            for &(later, is_declared) in &followers[taken] {
                waits[later] -= 1;
                declared_waits[later] -= usize::from(is_declared);
                free.extend((waits[later] == 0 && left.contains(&later)).then_some(later));
            }
        }
        layers.push(layer);
    }
    layers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_sync_wave_comes_before_the_next() {
        let unit = |number| {
            let applier = model::Applier::own(project::ApplierKind::Server);
            Unit::new(format!("workload/{number}").into(), engine::Location::new("a.yaml", 1), applier)
        };
        let mut units = Vec::from_iter((0..12).map(unit));
        let members = units[2..].iter().map(|unit| unit.id.clone()).collect();
        let wave = std::sync::Arc::new(Wave { id: "wave/root/0".into(), cluster: String::new(), members });
        units[..2].iter_mut().for_each(|unit| unit.earlier_wave = Some(wave.clone()));
        let sizes =
            |units: &[Unit]| Vec::from_iter(in_layers(&Vec::from_iter(units), &HashMap::new()).iter().map(Vec::len));
        assert_eq!([sizes(&units), sizes(&units[..3]), sizes(&units[..2])], [vec![10, 2], vec![1, 2], vec![2]]);
    }

    #[test]
    fn a_circle_is_broken_where_its_order_is_only_implied() {
        assert_eq!(layers(4, &[(3, 0, true), (1, 0, false), (0, 2, false)]), [vec![1, 3], vec![0], vec![2]]);
        assert_eq!(layers(3, &[(1, 0, true), (0, 1, false), (1, 2, false)]), [vec![1], vec![0, 2]]);
        assert_eq!(layers(2, &[(1, 0, true), (0, 1, true)]), [[0], [1]]);
    }
}
