//! Drift and health, as they were observed.

use serde_json::Value;

use crate::handover::Role;
use crate::inventory::Record;
use crate::{ObservedUnits, Unit, inventory, some_of};

impl ObservedUnits {
    /// Whether a controller applies `unit`, so that hullwright never will.
    pub fn is_followed(&self, unit: &Unit) -> bool {
        matches!(self.role(&unit.id), Role::Follow(_))
    }

    /// Whether `unit` has applied just this `object` before, and it is still as it was.
    pub fn has_settled(&self, unit: &Unit, object: &Value) -> bool {
        let by_same_applier = self.record(&unit.id).is_some_and(|record| record.applier == unit.applier.kind);
        self.entry(unit, object).filter(|_| by_same_applier).is_some_and(|entry| {
            let is_intact = self.objects.get(&entry.key).is_some_and(|seen| seen.edits.is_empty());
            is_intact
                && entry.uid.is_some()
                && !entry.shape.is_null()
                && entry.digest == inventory::object_digest(object)
        })
    }

    /// Whether `unit` has hand edits to undo, and so takes fields back from whoever made them.
    pub fn has_drifted(&self, unit: &Unit) -> bool {
        self.record(&unit.id).is_some_and(|record| self.drift(record).is_some())
    }

    /// Whether a release is uninstalled or objects are handed to Helm before `unit` is sent, which no dry run can show.
    pub fn changes_form(&self, unit: &Unit) -> bool {
        let release = unit.release_id();
        self.record(&unit.id).is_some_and(|record| record.release != release)
            || (release.is_some() && self.adopted(unit).next().is_some())
    }

    /// The hand edits that the next apply undoes.
    pub fn drift(&self, record: &Record) -> Option<String> {
        let edited = record.objects.iter().filter(|entry| !entry.leaving).filter_map(|entry| {
            let edits = &self.objects.get(&entry.key)?.edits;
            (!edits.is_empty()).then(|| format!("{} ({})", entry.key, some_of(edits.iter().map(|path| &path[1..]))))
        });
        Some(some_of(edited)).filter(|edited| !edited.is_empty()).map(|edited| format!("drift in {edited}"))
    }

    /// What is amiss with the things that `record` names.
    pub fn trouble(&self, record: &Record) -> Option<String> {
        if let Some(release) = record.release.as_ref().filter(|_| !self.decision(record).uninstalls) {
            match self.releases.get(release).map(String::as_str) {
                Some("deployed") => {}
                Some(state) => return Some(format!("its Helm release is {state}")),
                None => return Some("its Helm release is missing".to_owned()),
            }
        }
        let expected = record.objects.iter().filter(|entry| entry.is_expected());
        let missing: Vec<_> = expected.map(|entry| &entry.key).filter(|key| !self.objects.contains_key(key)).collect();
        if !missing.is_empty() {
            return Some(format!("missing: {}", some_of(missing)));
        }
        self.unready(record, true)
    }

    /// The first unhealthy object among those that are `awaited`, or among those that are not.
    pub fn unready(&self, record: &Record, awaited: bool) -> Option<String> {
        record.objects.iter().filter(|entry| entry.awaited == awaited && !entry.leaving).find_map(|entry| {
            Some(format!("{} is not healthy: {}", entry.key, self.objects.get(&entry.key)?.readiness.reason()?))
        })
    }
}
