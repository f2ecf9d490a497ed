//! What a cluster was seen to have of the project's units, and what follows from that.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use model::json::Fields;
use model::{KeepMarks, ObjectRef, Unit};
use serde_json::Value;

use super::handover::Role;
use super::inventory::{self, Record};
use super::{Loss, Survey, losses};
use crate::api::Cluster;
use crate::appliers::helm::ReleaseId;
use crate::deletions::Fate;
use crate::masking::Past;
use crate::revision::Revision;
use crate::words::some_of;
use crate::{Readiness, appliers};

/// What was applied to a cluster, and what has become of it.
#[derive(Debug, Clone, Default)]
pub struct Observation {
    pub(super) survey: Arc<Survey>,
    /// The state of the latest revision of each release that exists.
    pub(super) releases: HashMap<ReleaseId, String>,
}

#[derive(Debug, Clone)]
pub(super) struct Seen {
    pub uid: String,
    pub readiness: Readiness,
    pub marks: KeepMarks,
    /// Whether deleting it loses more than its manifest can bring back.
    pub holds_data: bool,
    /// The fields that somebody has changed since they were applied.
    pub edits: Vec<String>,
}

impl Observation {
    /// Whether a controller applies `unit`, so that hullwright never will.
    pub(crate) fn is_followed(&self, unit: &Unit) -> bool {
        matches!(self.survey.role(&unit.id), Role::Follow(_))
    }

    /// The branch that a controller follows, and the files that differ from it; nothing if git cannot say.
    pub(crate) fn pushed(&self) -> Option<(&str, &[String])> {
        self.survey.controllers.pushed.as_ref().map(|pushed| (pushed.branch.as_str(), pushed.unpushed.as_slice()))
    }

    /// The files that a controller cannot know of yet.
    pub(super) fn unpushed(&self) -> &[String] {
        self.survey.controllers.pushed.as_ref().map_or(&[], |pushed| &pushed.unpushed)
    }

    /// Whether `unit` has applied just this `object` before, and it is still as it was.
    pub(crate) fn has_settled(&self, unit: &Unit, object: &Value) -> bool {
        let by_same_applier = self.survey.record(&unit.id).is_some_and(|record| record.applier == unit.applier.kind);
        self.survey.entry(unit, object).filter(|_| by_same_applier).is_some_and(|entry| {
            let is_intact = self.survey.objects.get(&entry.key).is_some_and(|seen| seen.edits.is_empty());
            is_intact
                && entry.uid.is_some()
                && !entry.shape.is_null()
                && entry.digest == inventory::object_digest(object)
        })
    }

    /// The data that applying `unit` would delete, although its rendered objects do not show that.
    pub(crate) async fn hidden_losses(&self, cluster: &Cluster, unit: &Unit) -> Result<Vec<Loss>> {
        losses::of_applying(cluster, &self.survey, unit).await
    }

    /// Whether `unit` has hand edits to undo, and so takes fields back from whoever made them.
    pub(crate) fn has_drifted(&self, unit: &Unit) -> bool {
        self.survey.record(&unit.id).is_some_and(|record| self.drift(record).is_some())
    }

    /// Whether a release is uninstalled or objects are handed to Helm before `unit` is sent, which no dry run can show.
    pub(crate) fn changes_form(&self, unit: &Unit) -> bool {
        let release = ReleaseId::of(unit);
        self.survey.record(&unit.id).is_some_and(|record| record.release != release)
            || (release.is_some() && self.survey.taken_over(unit).next().is_some())
    }

    /// What is known of the secrets in the stored object `key`, which the unit `id` of `head` is about to change.
    pub(crate) fn past(&self, head: &Revision, id: &str, key: &ObjectRef, stored: &Value) -> Past<'_> {
        if let Some(entry) = self.survey.any_entry(key) {
            return entry.secrets.as_ref().map_or(Past::Unknown, Past::Lines);
        }
        // It may have been let go of, with the secrets that it had then.
        let manager = head.unit(id).filter(|unit| !self.is_followed(unit)).map(appliers::field_manager);
        let is_ours =
            |fields: &Value| ["hullwright", "helm"].into_iter().chain(manager).any(|name| fields["manager"] == name);
        if manager.is_some() && stored.items_at("/metadata/managedFields").iter().any(is_ours) {
            return Past::Unknown;
        }
        // A controller has put there what its declaration, or one above, has it read from Secrets.
        let mut line = std::iter::successors(head.unit(id), |unit| head.unit(unit.parent.as_ref()?));
        let declarations = &self.survey.controllers.declarations;
        if line.any(|unit| declarations.get(&unit.id).is_some_and(render::reads_secrets)) {
            Past::Unknown
        } else {
            Past::Clean
        }
    }

    /// The objects that do not simply stay when `step` runs.
    pub(crate) fn fates(&self, step: &str) -> impl Iterator<Item = (&ObjectRef, Fate)> {
        self.survey.fates(step).map(|(entry, fate)| (&entry.key, fate))
    }

    /// The hand edits that the next apply undoes.
    pub(super) fn drift(&self, record: &Record) -> Option<String> {
        let edited = record.objects.iter().filter(|entry| !entry.leaving).filter_map(|entry| {
            let edits = &self.survey.objects.get(&entry.key)?.edits;
            (!edits.is_empty()).then(|| format!("{} ({})", entry.key, some_of(edits.iter().map(|path| &path[1..]))))
        });
        Some(some_of(edited)).filter(|edited| !edited.is_empty()).map(|edited| format!("drift in {edited}"))
    }

    /// What is amiss with the things that `record` names.
    pub(super) fn trouble(&self, record: &Record) -> Option<String> {
        if let Some(release) = record.release.as_ref().filter(|_| !self.survey.verdict(record).uninstalls) {
            match self.releases.get(release).map(String::as_str) {
                Some("deployed") => {}
                Some(state) => return Some(format!("its Helm release is {state}")),
                None => return Some("its Helm release is missing".to_owned()),
            }
        }
        let expected = record.objects.iter().filter(|entry| !entry.expires && !entry.leaving);
        let missing: Vec<_> =
            expected.map(|entry| &entry.key).filter(|key| !self.survey.objects.contains_key(key)).collect();
        if !missing.is_empty() {
            return Some(format!("missing: {}", some_of(missing)));
        }
        self.unready(record, true)
    }

    /// The first unhealthy object among those that are `awaited`, or among those that are not.
    pub(super) fn unready(&self, record: &Record, awaited: bool) -> Option<String> {
        record.objects.iter().filter(|entry| entry.awaited == awaited && !entry.leaving).find_map(|entry| {
            Some(format!("{} is not healthy: {}", entry.key, self.survey.objects.get(&entry.key)?.readiness.reason()?))
        })
    }
}
