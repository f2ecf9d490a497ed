//! What the repository's units hold now, and how they prune.

use std::collections::{HashMap, HashSet};

use project::AppliedBy;

use super::{Applied, Held};
use crate::{ObjectRef, ReleaseId, Unit, kinds};

/// The suspended ones of `units`, which come parents first, and all that they declare: no change to those arrives.
pub fn suspended<'a>(units: impl IntoIterator<Item = &'a Unit>) -> HashSet<&'a str> {
    let mut suspended = HashSet::new();
    for unit in units {
        if unit.pruning.suspended || unit.parent.as_deref().is_some_and(|parent| suspended.contains(parent)) {
            suspended.insert(unit.id.as_str());
        }
    }
    suspended
}

/// A unit that has an object.
pub(super) struct Holder<'a> {
    unit: &'a Unit,
    /// Otherwise it is in a chart's `crds` folder, and so no part of the release.
    is_managed: bool,
}

impl Holder<'_> {
    pub fn manages(&self, unit: &Unit) -> bool {
        self.is_managed && self.unit.id == unit.id
    }

    /// Whether it has the object in a release that the cluster lacks so far.
    pub fn is_new_release(&self, before: &HashMap<&str, &Applied>) -> bool {
        let release = self.unit.release_id().filter(|_| self.is_managed);
        release.is_some() && before.get(self.unit.id.as_str()).is_none_or(|old| old.release != release)
    }
}

#[derive(Default)]
pub(super) struct Wanted<'a> {
    units: HashMap<&'a str, &'a Unit>,
    suspended: HashSet<&'a str>,
    releases: HashMap<ReleaseId, &'a Unit>,
    holders: HashMap<ObjectRef, Vec<Holder<'a>>>,
    /// The namespaces that those objects live in.
    namespaces: HashSet<String>,
    /// For each of their kinds, its groups.
    groups: HashMap<String, HashSet<String>>,
    /// Each ApplicationSet, and whether it is known to delete what it no longer makes.
    generators: HashMap<&'a str, bool>,
    is_hullwrights_alone: bool,
}

impl<'a> Wanted<'a> {
    pub fn of(units: &[&'a Unit], before: &[Applied]) -> Self {
        let mut appliers = units.iter().filter_map(|unit| unit.gitops).map(|gitops| gitops.applied_by).peekable();
        let is_hullwrights_alone = appliers.peek().is_some() && appliers.all(|by| by == Some(AppliedBy::Hullwright));
        let mut wanted = Self { suspended: suspended(units.iter().copied()), is_hullwrights_alone, ..Self::default() };
        for &unit in units {
            wanted.units.entry(&unit.id).or_insert(unit);
            if let Some(release) = unit.release_id() {
                wanted.namespaces.insert(release.namespace.clone());
                wanted.releases.entry(release).or_insert(unit);
            }
            for (id, deletes) in &unit.pruning.generators {
                wanted.generators.insert(id, *deletes && !wanted.is_suspended(&unit.id));
            }
            for object in unit.objects().iter().filter(|object| !object.hook) {
                for key in unit.possible_keys(&object.value) {
                    wanted.note_place_of(&key);
                    wanted.holders.entry(key).or_default().push(Holder { unit, is_managed: unit.manages(object) });
                }
            }
        }
        // A unit that does not render is taken to hold what it held.
        let unrendered: Vec<_> =
            before.iter().filter(|old| wanted.unit(old.id).is_some_and(|new| new.content.is_err())).collect();
        unrendered.iter().flat_map(|old| &old.objects).for_each(|object| wanted.note_place_of(object.key));
        wanted
    }

    fn note_place_of(&mut self, key: &ObjectRef) {
        self.namespaces.extend(key.namespace.clone().filter(|_| !kinds::is_cluster_wide(key)));
        self.groups.entry(key.kind.clone()).or_default().insert(key.group.clone());
    }

    pub fn unit(&self, id: &str) -> Option<&'a Unit> {
        self.units.get(id).copied()
    }

    pub fn holder_of(&self, release: &ReleaseId) -> Option<&'a Unit> {
        self.releases.get(release).copied()
    }

    pub fn holders(&self, key: &ObjectRef) -> &[Holder<'a>] {
        self.holders.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn is_suspended(&self, id: &str) -> bool {
        self.suspended.contains(id)
    }

    /// Whether Flux or Argo CD may be the one that applies the change.
    pub fn has_controller(&self) -> bool {
        !self.is_hullwrights_alone
    }

    /// Whether the controller of `unit` refuses to sync it for want of any object.
    pub fn stalls_empty(&self, unit: &Unit) -> bool {
        !unit.pruning.allow_empty && unit.objects().iter().all(|object| object.hook)
    }

    /// Whether what leaves `unit` is known to be deleted.
    pub fn prunes(&self, unit: &Unit) -> bool {
        unit.content.is_ok() && unit.pruning.prune && !self.is_suspended(&unit.id) && !self.stalls_empty(unit)
    }

    /// Whether the ApplicationSet `id` deletes an Application that it no longer makes; nothing if it is gone itself.
    pub fn generator_deletes(&self, id: &str) -> Option<bool> {
        // One whose Applications are not known is a unit that does not render.
        self.generators.get(id).map(|deletes| *deletes && self.unit(id).is_none())
    }

    /// Whether `object` is a namespace or CRD that would take wanted objects along.
    pub fn lives_in(&self, object: &Held) -> bool {
        let name = &object.key.name;
        if kinds::is_core(object.key, "Namespace") {
            return self.namespaces.contains(name);
        }
        let groups = object.defines.filter(|_| kinds::is_crd(object.key)).and_then(|kind| self.groups.get(kind));
        groups.into_iter().flatten().any(|group| name.ends_with(&format!(".{group}")))
    }
}
