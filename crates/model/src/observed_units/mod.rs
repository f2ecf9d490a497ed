//! What a cluster has of the project's units: who owns what, and what the deletion rule says of it.

mod health;

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use crate::deletions::{Applied, DataOwners, Decision, Effect, Held};
use crate::handover::{Controllers, Role};
use crate::inventory::{Entry, Positions, Record};
use crate::{EntryKind, KeepMarks, ObjectRef, Readiness, ReleaseId, Unit, UnitId, UnitKind, deletions};

/// A recorded object that exists.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "the names say it")]
pub struct LiveObject {
    pub uid: String,
    pub readiness: Readiness,
    pub marks: KeepMarks,
    /// Whether deleting it loses more than its manifest can bring back.
    pub holds_data: bool,
    /// The fields that somebody has changed since they were applied.
    pub edits: Vec<String>,
}

/// What was applied to a cluster, and what has become of it.
#[derive(Debug, Default)]
pub struct ObservedUnits {
    records: Vec<Record>,
    /// On each of those.
    decisions: Vec<Decision>,
    /// The recorded objects that exist.
    pub objects: HashMap<ObjectRef, LiveObject>,
    /// The position of each unit's record, and those of its entries.
    by_id: HashMap<UnitId, (usize, Positions)>,
    /// The position of the first record of each release.
    by_release: HashMap<ReleaseId, usize>,
    /// The position of a record that has each object, and that of its entry.
    by_key: HashMap<ObjectRef, (usize, usize)>,
    /// The positions of the records whose decisions each step carries out.
    by_step: HashMap<UnitId, Vec<usize>>,
    /// The objects that some unit made, each with its uid where that was recorded.
    made: HashSet<(ObjectRef, Option<String>)>,
    /// The objects that a unit made and no longer holds, each with that unit's record.
    released: HashMap<ObjectRef, usize>,
    /// Every key that an object of the units can have.
    wanted: HashSet<ObjectRef>,
    /// The state of the latest revision of each release that exists.
    pub releases: HashMap<ReleaseId, String>,
    /// What it has of Flux and Argo CD.
    pub controllers: Controllers,
    roles: HashMap<UnitId, Role>,
    /// The controllers that apply some unit.
    followed: BTreeSet<EntryKind>,
    /// Which of its objects take data along.
    pub owners: DataOwners,
}

impl ObservedUnits {
    /// Indexes what was read, and asks the deletion rule what `units` leave of it.
    pub fn new(
        records: Vec<Record>,
        objects: HashMap<ObjectRef, LiveObject>,
        units: &[Unit],
        controllers: Controllers,
        owners: DataOwners,
    ) -> Self {
        let roles = controllers.roles(units);
        let followed = |role: &Role| if let Role::Follow(controller) = role { Some(*controller) } else { None };
        let applied: Vec<_> = records.iter().map(|record| as_applied(record, &objects)).collect();
        let decisions = deletions::decide(&applied, &units.iter().collect::<Vec<_>>());
        let mut by_step = HashMap::<_, Vec<_>>::new();
        decisions
            .iter()
            .enumerate()
            .for_each(|(at, decision)| by_step.entry(decision.step.clone()).or_default().push(at));
        // Backwards, so that the first of two stays in a map.
        let numbered = || records.iter().enumerate().rev();
        let made = || {
            numbered().flat_map(|(at, record)| record.objects.iter().filter(|one| one.made).map(move |one| (at, one)))
        };
        let held: HashSet<_> = units.iter().flat_map(|unit| held_by(unit).map(move |key| (&unit.id, key))).collect();
        let unrendered: HashSet<_> = units.iter().filter(|unit| unit.content.is_err()).map(|unit| &unit.id).collect();
        let is_released = |(at, entry): &(usize, &Entry)| {
            let id = &records[*at].id;
            decisions[*at].uninstalls || !(unrendered.contains(id) || held.contains(&(id, entry.key.clone())))
        };
        Self {
            by_id: numbered().map(|(at, record)| (record.id.clone(), (at, Positions::of(&record.objects)))).collect(),
            by_release: numbered().filter_map(|(at, record)| Some((record.release.clone()?, at))).collect(),
            by_key: numbered()
                .flat_map(|(at, record)| {
                    record.objects.iter().enumerate().map(move |(own, one)| (one.key.clone(), (at, own)))
                })
                .collect(),
            by_step,
            made: made().map(|(_, entry)| (entry.key.clone(), entry.uid.clone())).collect(),
            released: made().filter(is_released).map(|(at, entry)| (entry.key.clone(), at)).collect(),
            wanted: held.iter().map(|(_, key)| key.clone()).collect(),
            followed: roles.values().filter_map(followed).collect(),
            records,
            decisions,
            objects,
            roles,
            releases: HashMap::new(),
            controllers,
            owners,
        }
    }

    /// The inventory.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// What the deletion rule says of `record`.
    pub fn decision(&self, record: &Record) -> &Decision {
        &self.decisions[self.by_id[&record.id].0]
    }

    /// Whether deleting the object of `entry` loses more than its manifest can bring back.
    pub fn holds_data(&self, entry: &Entry) -> bool {
        self.objects.get(&entry.key).is_some_and(|seen| seen.holds_data)
    }

    /// Who applies the unit `id`.
    pub fn role(&self, id: &str) -> Role {
        self.roles.get(id).copied().unwrap_or(Role::Ours)
    }

    /// Whether a controller has taken the work of `record` over, so that removing it is no longer ours to do.
    pub fn is_handed_over(&self, record: &Record) -> bool {
        record.id.kind().controller().is_some_and(|controller| self.followed.contains(&controller))
    }

    /// What `unit` continues: its own record, or that of the unit which had its release before.
    pub fn record_of(&self, unit: &Unit) -> Option<&Record> {
        self.record(&unit.id).or_else(|| self.record_of_release(&unit.release_id()?))
    }

    /// The first record that has `release`.
    pub fn record_of_release(&self, release: &ReleaseId) -> Option<&Record> {
        self.by_release.get(release).map(|position| &self.records[*position])
    }

    /// That of the unit `id`.
    pub fn record(&self, id: &str) -> Option<&Record> {
        self.by_id.get(id).map(|(position, _)| &self.records[*position])
    }

    /// What the unit's own record has for `object`.
    pub fn entry(&self, unit: &Unit, object: &Value) -> Option<&Entry> {
        let (position, entries) = self.by_id.get(&unit.id)?;
        Some(&self.records[*position].objects[entries.find(unit, object)?])
    }

    /// What any record has for the object `key`.
    pub fn any_entry(&self, key: &ObjectRef) -> Option<&Entry> {
        self.by_key.get(key).map(|(record, entry)| &self.records[*record].objects[*entry])
    }

    /// `record` and the records of the removed units above it, the nearest first.
    pub fn removed_line<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = &'a Record> {
        let parent =
            |child: &&'a Record| self.record(child.parent.as_ref().filter(|id| !self.roles.contains_key(*id))?);
        std::iter::successors(Some(record), parent).take(self.records.len())
    }

    /// The existing objects that do not simply stay when `step` runs.
    pub fn effects(&self, step: &str) -> impl Iterator<Item = (&Entry, Effect)> {
        let ours = self.by_step.get(step).into_iter().flatten().filter(|at| !self.is_handed_over(&self.records[**at]));
        let all = ours.flat_map(|at| self.records[*at].objects.iter().zip(&self.decisions[*at].effects));
        all.filter(|(entry, _)| self.objects.contains_key(&entry.key))
            .filter_map(|(entry, effect)| Some((entry, (*effect)?)))
    }

    /// Those that it deletes.
    pub fn deleted(&self, step: &str) -> Vec<&Entry> {
        self.effects(step).filter(|(_, effect)| *effect == Effect::Deleted).map(|(entry, _)| entry).collect()
    }

    /// The objects of `record` that are deleted, whether they were seen or not.
    pub fn deleted_of<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = &'a Entry> {
        let effects = record.objects.iter().zip(&self.decision(record).effects);
        effects.filter(|(_, effect)| **effect == Some(Effect::Deleted)).map(|(entry, _)| entry)
    }

    /// The existing objects of the release of `record` that must stay, although `successor` does not go on with them.
    pub fn spared<'a>(&self, record: &'a Record, successor: Option<&Unit>) -> Vec<&'a Entry> {
        let in_release: HashSet<_> = successor.into_iter().flat_map(held_by).collect();
        let staying = record
            .objects
            .iter()
            .zip(&self.decision(record).effects)
            .filter(|(_, effect)| **effect != Some(Effect::Deleted));
        let is_spared = |entry: &&Entry| self.objects.contains_key(&entry.key) && !in_release.contains(&entry.key);
        staying.map(|(entry, _)| entry).filter(is_spared).collect()
    }

    /// The objects that `unit` adopts from another unit, release or applier, each with the record that has it.
    pub fn adopted<'a>(&'a self, unit: &'a Unit) -> impl Iterator<Item = (&'a Value, &'a Record)> {
        let release = unit.release_id();
        unit.members().into_iter().filter_map(move |object| {
            let own = || self.entry(unit, object).and(self.record(&unit.id));
            let released = unit.possible_keys(object).iter().find_map(|key| self.released.get(key));
            let record = released.map(|at| &self.records[*at]).or_else(own)?;
            (record.release != release).then_some((object, record))
        })
    }

    /// Whether a unit of the project has the object `key`.
    pub fn is_wanted(&self, key: &ObjectRef) -> bool {
        self.wanted.contains(key)
    }

    /// Whether any unit made the stored object with this key and uid.
    pub fn made(&self, key: &ObjectRef, uid: &str) -> bool {
        [None, Some(uid.to_owned())].into_iter().any(|uid| self.made.contains(&(key.clone(), uid)))
    }
}

/// Every key that an entry for one of the members of `unit` can have.
fn held_by(unit: &Unit) -> impl Iterator<Item = ObjectRef> {
    unit.members().into_iter().flat_map(move |object| unit.possible_keys(object))
}

/// `record` for the deletion rule, with the marks and owners that its objects have now.
fn as_applied<'a>(record: &'a Record, objects: &HashMap<ObjectRef, LiveObject>) -> Applied<'a> {
    let held = |entry: &'a Entry| {
        let seen = objects.get(&entry.key);
        let live = seen.map(|seen| seen.marks).unwrap_or_default();
        // A mark that also keeps an object from being sent never reaches the live one.
        let marks = match record.id.kind() {
            UnitKind::Application => KeepMarks { argo_prune: live.argo_prune || entry.kept, ..live },
            _ => KeepMarks { helm: live.helm || entry.kept, flux: live.flux || entry.kept, ..live },
        };
        // What Helm has made again, in a rollback say, is still its release's.
        let is_replaced = record.release.is_none() && seen.is_some_and(|seen| !entry.made(&seen.uid));
        Held {
            key: &entry.key,
            marks,
            is_own: entry.made && !is_replaced,
            holds_data: seen.is_some_and(|seen| seen.holds_data),
            defaults_namespace: entry.defaults_namespace,
            defines: entry.defines.as_deref(),
        }
    };
    Applied {
        id: &record.id,
        parent: record.parent.as_ref(),
        removal: &record.removal,
        prunes: record.prunes,
        release: record.release.clone(),
        installed: record.installed.clone(),
        is_adopted: record.release_adopted,
        objects: record.objects.iter().map(held).collect(),
    }
}
