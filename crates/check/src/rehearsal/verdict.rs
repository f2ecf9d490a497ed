//! From what two replays saw to findings, and to what cannot be known without the real cluster.

use super::misspelt::KnownKinds;
use crate::revision::group_kind;
use engine::Severity;
use std::collections::{BTreeMap, HashSet};

use deploy::appliers::lacks_kind;
use deploy::secrets;
use engine::Finding;
use model::json::Fields;
use model::{ObjectRef, UnitId, kinds};
use serde_json::Value;
use yaml::Segment;

use super::fields::Reason;
use super::hints::{Hints, last_cause};
use super::incident::{ByObject, Cause, Incident};
use super::replay::Outcome;
use super::{fields, wording};
use crate::change::Change;
use crate::revision::Member;

/// What the project says about the real cluster.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Certainty {
    /// Whether the rehearsal's Kubernetes version is known to be the cluster's.
    pub version: bool,
    /// Its range of Service addresses.
    pub settings: bool,
    /// That its feature gates are the defaults, which the rehearsal has.
    pub gates: bool,
}

/// The result of one cluster's rehearsal.
#[derive(Debug, Default)]
pub(crate) struct Verdicts {
    pub findings: Vec<Finding>,
    /// For each unit, why each of these objects could not be judged. No object stands for the whole unit.
    pub unchecked: BTreeMap<UnitId, BTreeMap<Option<ObjectRef>, String>>,
    /// Those of them that the server has not even read, for want of their kind.
    pub unserved: HashSet<(UnitId, ObjectRef)>,
    /// The objects that hold data and were deleted although the working tree has them, each with its unit.
    pub deleted: Vec<(UnitId, ObjectRef)>,
}

impl Verdicts {
    /// Adds the findings of `other`, and its reasons, which say more than that a kind is not served.
    pub fn absorb(&mut self, other: Self) {
        self.findings.extend(other.findings);
        other.unchecked.into_iter().for_each(|(unit, reasons)| self.unchecked.entry(unit).or_default().extend(reasons));
    }
}

pub(super) fn judge(change: &Change, certainty: Certainty, before: &Outcome, after: &Outcome) -> Verdicts {
    let judge = Judge {
        change,
        certainty,
        before: ByObject::new(&before.incidents),
        after: ByObject::new(&after.incidents),
        hints: Hints::of(change, &before.incidents),
        kinds: KnownKinds::of(change),
    };
    let mut verdicts = Verdicts::default();
    for incident in &after.incidents {
        let Some(unit) = change.head.unit(&incident.unit) else { continue };
        let member = incident.object.as_ref().and_then(|key| change.head.find(&unit.id, key));
        let object = member.map_or(&Value::Null, Member::value);
        let untouched = member.is_some_and(|member| change.base.has_same(member));
        let deleted = incident.object.clone().filter(|_| incident.cause == Cause::Deleted);
        verdicts.deleted.extend(deleted.map(|key| (unit.id.clone(), key)));
        for reason in judge.reasons(incident) {
            let is_built_in = member.is_some_and(|member| kinds::is_built_in(&member.key.group));
            let lacks_built_in_kind = is_built_in && lacks_kind(&reason.words);
            let (path, whole) = judge.place(incident, member, &reason);
            if let Some(why) = judge.uncertainty(incident, member, &reason, whole.then_some(&path)) {
                let unserved = incident.object.clone().filter(|_| lacks_kind(&reason.words));
                verdicts.unserved.extend(unserved.map(|key| (unit.id.clone(), key)));
                if !(untouched && matches!(incident.cause, Cause::Webhook { .. })) {
                    verdicts
                        .unchecked
                        .entry(unit.id.clone())
                        .or_default()
                        .entry(incident.object.clone())
                        .or_insert(secrets::in_words(object, &why));
                }
                continue;
            }
            let Some(mut finding) = wording::finding(incident, object, &reason.words) else { continue };
            if let Some(meant) = judge.meant(incident, member, &reason.words) {
                finding = finding.hint(format!("did you mean {meant}?"));
            }
            let kind = member.map(|member| group_kind(&member.key));
            if kind.is_some_and(|kind| change.head.crd(&kind).is_some() && change.head.own_crd(&kind).is_none())
                && !lacks_kind(&reason.words)
                && incident.cause == Cause::Refused
            {
                let message =
                    format!("{} (by the published schema, which may be that of another version)", finding.message);
                finding = Finding { severity: Severity::Warning, message, ..finding };
            }
            // The base is replayed on the new version too, and has run on one that may have served the kind.
            finding.new = !judge.base_had(incident, &reason) || (change.changes_version && lacks_built_in_kind);
            if !finding.new && !finding.is_error() && untouched {
                continue;
            }
            verdicts.findings.push(match member {
                Some(member) => {
                    let base = change.base.find(&unit.id, &member.key).map(Member::value);
                    // Where the server names a field that it derived, the change beside it is the likely cause.
                    let derived = incident.cause == Cause::Refused && !matches!(path.last(), Some(Segment::Index(_)));
                    let path = if whole || derived { fields::narrow(path, member.value(), base) } else { path };
                    let finding = member.blame(finding, &path);
                    Finding { field: reason.field.or(finding.field.clone()), ..finding }
                }
                // The chart rendered this object only against the server.
                None => Finding { object: incident.object.as_ref().map(ObjectRef::to_string), ..unit.blame(finding) },
            });
        }
    }
    verdicts
}

pub(super) struct Judge<'j> {
    pub change: &'j Change<'j>,
    pub certainty: Certainty,
    pub before: ByObject<'j>,
    pub after: ByObject<'j>,
    pub hints: Hints<'j>,
    pub kinds: KnownKinds,
}

impl Judge<'_> {
    fn reasons(&self, incident: &Incident) -> Vec<Reason> {
        match &incident.cause {
            Cause::NotStored(path) | Cause::Discarded(path) | Cause::LeftBehind(path) | Cause::FellBack(path) => {
                vec![Reason { words: incident.words.clone(), field: Some(yaml::display_path(path)) }]
            }
            _ => fields::reasons(&incident.words),
        }
    }

    /// The path in the object that `reason` is about, and whether it is the whole of what the server named.
    fn place(&self, incident: &Incident, member: Option<&Member>, reason: &Reason) -> (Vec<Segment>, bool) {
        let Some(member) = member else { return (Vec::new(), true) };
        let field = reason.field.as_deref().unwrap_or_default();
        match &incident.cause {
            Cause::NotStored(path) | Cause::Discarded(path) | Cause::LeftBehind(path) | Cause::FellBack(path) => {
                let mut existing = (0..=path.len()).rev().map(|length| &path[..length]);
                let found = existing.find(|path| member.value().at(path).is_some()).unwrap_or_default();
                (found.to_vec(), false)
            }
            Cause::MissingNamespace(_) => (fields::resolve(member.value(), "metadata.namespace").0, false),
            Cause::PodRefused => {
                let template = kinds::pod_template(&member.key).unwrap_or_default().replace('/', ".");
                fields::resolve(member.value(), &format!("{template}.{field}"))
            }
            _ if lacks_kind(&reason.words) => {
                let is_the_kind = self.kinds.meant_by(member).is_some_and(|meant| meant.starts_with("the kind"));
                (yaml::path![if is_the_kind { "kind" } else { "apiVersion" }].to_vec(), false)
            }
            _ => fields::resolve(member.value(), field),
        }
    }

    /// Whether the base met with the same, whatever the values that the server quotes.
    fn base_had(&self, incident: &Incident, reason: &Reason) -> bool {
        let gist = |reason: &Reason| match &reason.field {
            Some(field) => format!("{field} {}", last_cause(&reason.words)),
            None => last_cause(&reason.words).to_owned(),
        };
        let same_place = |old: &&Incident| old.object.is_some() || old.unit == incident.unit;
        let mut same =
            self.before.about(incident.object.as_ref()).filter(same_place).filter(|old| old.cause == incident.cause);
        same.any(|old| self.reasons(old).iter().any(|old| gist(old) == gist(reason)))
    }
}
