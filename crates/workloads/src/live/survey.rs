//! Who owned what before the run, and what the deletion rule says of it.

use std::collections::{BTreeSet, HashMap, HashSet};

use model::{EntryKind, KeepMarks, ObjectRef, Unit, UnitId, UnitKind};
use serde_json::Value;

use super::handover::{Controllers, Role};
use super::inventory::{Entry, Positions, Record};
use super::observation::Seen;
use super::owners::Owners;
use crate::appliers::helm::ReleaseId;
use crate::deletions::{self, Applied, Fate, Held, Verdict};
use crate::members::{members, possible_keys};

/// What one unit's step must know of all the others.
#[derive(Debug, Default)]
pub(super) struct Survey {
    records: Vec<Record>,
    /// On each of those.
    verdicts: Vec<Verdict>,
    /// The recorded objects that exist.
    pub objects: HashMap<ObjectRef, Seen>,
    /// The position of each unit's record, and those of its entries.
    by_id: HashMap<UnitId, (usize, Positions)>,
    /// The position of the first record of each release.
    by_release: HashMap<ReleaseId, usize>,
    /// The position of a record that has each object, and that of its entry.
    by_key: HashMap<ObjectRef, (usize, usize)>,
    /// The positions of the records whose verdicts each step carries out.
    by_step: HashMap<UnitId, Vec<usize>>,
    /// The objects that some unit made, each with its uid where that was recorded.
    made: HashSet<(ObjectRef, Option<String>)>,
    /// The objects that a unit made and no longer holds, each with that unit's record.
    released: HashMap<ObjectRef, usize>,
    /// Every key that an object of the units can have.
    wanted: HashSet<ObjectRef>,
    pub controllers: Controllers,
    pub roles: HashMap<UnitId, Role>,
    /// The controllers that apply some unit.
    followed: BTreeSet<EntryKind>,
    pub owners: Owners,
}

impl Survey {
    pub(super) fn new(
        records: Vec<Record>,
        objects: HashMap<ObjectRef, Seen>,
        units: &[Unit],
        controllers: Controllers,
        owners: Owners,
    ) -> Self {
        let roles = controllers.roles(units);
        let followed = |role: &Role| if let Role::Follow(controller) = role { Some(*controller) } else { None };
        let applied: Vec<_> = records.iter().map(|record| as_applied(record, &objects)).collect();
        let verdicts = deletions::decide(&applied, &units.iter().collect::<Vec<_>>());
        let mut by_step = HashMap::<_, Vec<_>>::new();
        verdicts.iter().enumerate().for_each(|(at, verdict)| by_step.entry(verdict.step.clone()).or_default().push(at));
        // Backwards, so that the first of two stays in a map.
        let numbered = || records.iter().enumerate().rev();
        let made = || {
            numbered().flat_map(|(at, record)| record.objects.iter().filter(|one| one.made).map(move |one| (at, one)))
        };
        let held: HashSet<_> = units.iter().flat_map(|unit| held_by(unit).map(move |key| (&unit.id, key))).collect();
        let unrendered: HashSet<_> = units.iter().filter(|unit| unit.content.is_err()).map(|unit| &unit.id).collect();
        let is_released = |(at, entry): &(usize, &Entry)| {
            let id = &records[*at].id;
            verdicts[*at].uninstalls || !(unrendered.contains(id) || held.contains(&(id, entry.key.clone())))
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
            verdicts,
            objects,
            roles,
            controllers,
            owners,
        }
    }

    pub(super) fn records(&self) -> &[Record] {
        &self.records
    }

    pub(super) fn verdict(&self, record: &Record) -> &Verdict {
        &self.verdicts[self.by_id[&record.id].0]
    }

    /// Whether deleting the object of `entry` loses more than its manifest can bring back.
    pub(super) fn holds_data(&self, entry: &Entry) -> bool {
        self.objects.get(&entry.key).is_some_and(|seen| seen.holds_data)
    }

    pub(super) fn role(&self, id: &str) -> Role {
        self.roles.get(id).copied().unwrap_or(Role::Ours)
    }

    /// Whether a controller has taken the work of `record` over, so that removing it is no longer ours to do.
    pub(super) fn is_handed_over(&self, record: &Record) -> bool {
        record.id.kind().controller().is_some_and(|controller| self.followed.contains(&controller))
    }

    /// What `unit` continues: its own record, or that of the unit which had its release before.
    pub(super) fn record_of(&self, unit: &Unit) -> Option<&Record> {
        self.record(&unit.id).or_else(|| self.record_of_release(&ReleaseId::of(unit)?))
    }

    pub(super) fn record_of_release(&self, release: &ReleaseId) -> Option<&Record> {
        self.by_release.get(release).map(|position| &self.records[*position])
    }

    pub(super) fn record(&self, id: &str) -> Option<&Record> {
        self.by_id.get(id).map(|(position, _)| &self.records[*position])
    }

    /// What the unit's own record has for `object`.
    pub(super) fn entry(&self, unit: &Unit, object: &Value) -> Option<&Entry> {
        let (position, entries) = self.by_id.get(&unit.id)?;
        Some(&self.records[*position].objects[entries.find(unit, object)?])
    }

    /// What any record has for the object `key`.
    pub(super) fn any_entry(&self, key: &ObjectRef) -> Option<&Entry> {
        self.by_key.get(key).map(|(record, entry)| &self.records[*record].objects[*entry])
    }

    /// `record` and the records of the removed units above it, the nearest first.
    pub(super) fn removed_line<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = &'a Record> {
        let parent =
            |child: &&'a Record| self.record(child.parent.as_ref().filter(|id| !self.roles.contains_key(*id))?);
        std::iter::successors(Some(record), parent).take(self.records.len())
    }

    /// The existing objects that do not simply stay when `step` runs.
    pub(super) fn fates(&self, step: &str) -> impl Iterator<Item = (&Entry, Fate)> {
        let ours = self.by_step.get(step).into_iter().flatten().filter(|at| !self.is_handed_over(&self.records[**at]));
        let all = ours.flat_map(|at| self.records[*at].objects.iter().zip(&self.verdicts[*at].fates));
        all.filter(|(entry, _)| self.objects.contains_key(&entry.key))
            .filter_map(|(entry, fate)| Some((entry, (*fate)?)))
    }

    /// Those that it deletes.
    pub(super) fn doomed(&self, step: &str) -> Vec<&Entry> {
        self.fates(step).filter(|(_, fate)| *fate == Fate::Deleted).map(|(entry, _)| entry).collect()
    }

    /// The existing objects of the release of `record` that must stay, although `heir` does not go on with them.
    pub(super) fn spared<'a>(&self, record: &'a Record, heir: Option<&Unit>) -> Vec<&'a Entry> {
        let in_release: HashSet<_> = heir.into_iter().flat_map(held_by).collect();
        let staying =
            record.objects.iter().zip(&self.verdict(record).fates).filter(|(_, fate)| **fate != Some(Fate::Deleted));
        let is_spared = |entry: &&Entry| self.objects.contains_key(&entry.key) && !in_release.contains(&entry.key);
        staying.map(|(entry, _)| entry).filter(is_spared).collect()
    }

    /// The objects that `unit` takes over from another unit, release or applier, each with the record that has it.
    pub(super) fn taken_over<'a>(&'a self, unit: &'a Unit) -> impl Iterator<Item = (&'a Value, &'a Record)> {
        let release = ReleaseId::of(unit);
        members(unit).into_iter().filter_map(move |object| {
            let own = || self.entry(unit, object).and(self.record(&unit.id));
            let released = possible_keys(unit, object).iter().find_map(|key| self.released.get(key));
            let record = released.map(|at| &self.records[*at]).or_else(own)?;
            (record.release != release).then_some((object, record))
        })
    }

    pub(super) fn is_wanted(&self, key: &ObjectRef) -> bool {
        self.wanted.contains(key)
    }

    /// Whether any unit made the stored object with this key and uid.
    pub(super) fn made(&self, key: &ObjectRef, uid: &str) -> bool {
        [None, Some(uid.to_owned())].into_iter().any(|uid| self.made.contains(&(key.clone(), uid)))
    }
}

/// Every key that an entry for one of the members of `unit` can have.
fn held_by(unit: &Unit) -> impl Iterator<Item = ObjectRef> {
    members(unit).into_iter().flat_map(move |object| possible_keys(unit, object))
}

/// `record` for the deletion rule, with the marks and owners that its objects have now.
fn as_applied<'a>(record: &'a Record, objects: &HashMap<ObjectRef, Seen>) -> Applied<'a> {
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
            defines: entry.defines.as_deref(),
        }
    };
    Applied {
        id: &record.id,
        parent: record.parent.as_ref(),
        removal: &record.removal,
        release: record.release.clone(),
        installed: record.installed.clone(),
        is_adopted: record.release_adopted,
        objects: record.objects.iter().map(held).collect(),
    }
}
