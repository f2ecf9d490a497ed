//! Trying a change on a live cluster without making it. What it sees is judged and worded as a rehearsal's.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use api::{Address, Cluster, PARALLEL_REQUESTS, encode, for_each_unit, in_parallel};
use deploy::appliers::{self, Owner, helm};
use engine::Finding;
use model::json::{Fields, replacing};
use model::{ObjectRef, ObservedUnits, Provenance, Unit, UnitId, kinds};
use project::ApplierKind;
use serde_json::Value;

use super::attribution::attribute;
use super::incident::{Cause, Incident};
use super::replay::Outcome;
use super::{Certainty, compare, pods, verdict};
use crate::change::Change;
use crate::revision::{GroupKind, defined_by, group_kind};

/// What the dry runs came to.
#[derive(Debug, Default)]
pub(crate) struct DryRun {
    pub findings: Vec<Finding>,
    pub results: Vec<Tried>,
    /// The objects whose verdict hangs on something else in the change, each with its unit.
    pub undecided: HashSet<(UnitId, ObjectRef)>,
    /// The objects that nobody can judge yet, each with its unit and the reason.
    pub unchecked: Vec<(UnitId, ObjectRef, String)>,
    incidents: Vec<Incident>,
}

/// An object that would be stored.
#[derive(Debug)]
pub(crate) struct Tried {
    pub unit: UnitId,
    pub key: ObjectRef,
    /// Its present form, if it has one.
    pub stored: Option<Value>,
    pub result: Value,
    /// Its lines that come from secrets, each with what can be shown of it.
    pub secrets: HashMap<String, String>,
}

/// Tries what `units`, all of the working tree, would change.
pub(crate) async fn dry_run(
    cluster: &Cluster,
    change: &Change<'_>,
    units: &[&Unit],
    seen: &ObservedUnits,
) -> Result<DryRun> {
    let mut trial = Trial { cluster, change, seen, new_schemas: HashSet::new(), admission_changes: false };
    let (crds, others): (Vec<_>, Vec<_>) =
        units.iter().flat_map(|unit| change.head.members(&unit.id)).partition(|member| kinds::is_crd(&member.key));
    let stored = in_parallel(PARALLEL_REQUESTS, crds.iter().map(|crd| cluster.stored(crd.value(), ""))).await?;
    for (crd, stored) in crds.iter().zip(stored) {
        if stored.is_none_or(|(_, stored)| stored["spec"]["versions"] != crd.value()["spec"]["versions"]) {
            trial.new_schemas.insert(defined_by(crd.value()));
        }
    }
    for member in others {
        if !seen.has_settled(member.unit, member.value()) {
            let judges = kinds::governs_admission(&member.key) && member.key.kind != "ServiceAccount";
            trial.admission_changes |= judges || kinds::is_core(&member.key, "Namespace");
        }
    }
    let mut all = DryRun::default();
    for part in for_each_unit(units, |unit| trial.of_unit(unit)).await?.into_iter().flatten() {
        all.results.extend(part.results);
        all.undecided.extend(part.undecided);
        all.unchecked.extend(part.unchecked);
        all.incidents.extend(part.incidents);
    }
    let after = Outcome { incidents: std::mem::take(&mut all.incidents), ..Outcome::default() };
    all.findings =
        verdict::judge(change, Certainty { version: true, settings: true, gates: true }, &Outcome::default(), &after)
            .findings;
    Ok(all)
}

struct Trial<'a> {
    cluster: &'a Cluster,
    change: &'a Change<'a>,
    seen: &'a ObservedUnits,
    /// The kinds whose CRD arrives or changes in this plan.
    new_schemas: HashSet<GroupKind>,
    /// Whether this plan changes what the server admits.
    admission_changes: bool,
}

impl Trial<'_> {
    async fn of_unit(&self, unit: &Unit) -> Result<Vec<DryRun>> {
        let rendered = || unit.members().into_iter().cloned().collect::<Vec<_>>();
        let mut of_release = DryRun::default();
        if self.seen.changes_form(unit) {
            of_release
                .undecided
                .extend(rendered().iter().map(|object| (unit.id.clone(), self.change.head.key(unit, object))));
            return Ok(vec![of_release]);
        }
        let objects = match helm::would_send(self.cluster, unit).await? {
            Ok(objects) => objects,
            // Any other complaint may be about what an earlier step brings, or is one that the objects will repeat.
            Err(words) => {
                let objects = rendered();
                if words.contains("invalid ownership metadata") && !unit.applier.take_ownership {
                    for refused in attribute(&words, &objects.iter().collect::<Vec<_>>()) {
                        let key = self.change.head.resolve(unit, refused.key);
                        of_release.incidents.push(Incident::new(unit, &key, Cause::Refused, refused.message));
                    }
                }
                objects
            }
        };
        let changed = objects
            .iter()
            .filter(|object| !self.seen.has_settled(unit, object) && !object.text_at("/metadata/name").is_empty());
        let limit = if unit.applier.kind == ApplierKind::Client { 2 } else { PARALLEL_REQUESTS };
        let owner = Owner {
            manager: if self.seen.is_followed(unit) {
                &unit.applier.field_manager
            } else {
                appliers::field_manager(unit)
            },
            forces: unit.applier.force_conflicts
                || unit.applier.kind != ApplierKind::Helm4
                || self.seen.has_drifted(unit),
        };
        let provenance = unit.provenance();
        let mut parts =
            in_parallel(limit, changed.map(|object| self.of_object(unit, object, owner, &provenance))).await?;
        parts.push(of_release);
        Ok(parts)
    }

    async fn of_object(
        &self,
        unit: &Unit,
        object: &Value,
        owner: Owner<'_>,
        provenance: &Provenance,
    ) -> Result<DryRun> {
        let (key, mut run) = (self.change.head.key(unit, object), DryRun::default());
        let address = self.cluster.address_of(object, &unit.namespace).await?;
        let Some(address) = address.filter(|_| !self.new_schemas.contains(&group_kind(&key))) else {
            run.undecided.insert((unit.id.clone(), key));
            return Ok(run);
        };
        let stored = self.cluster.get(&address.path()).await?.found()?;
        let is_approximate = unit.applier.kind == ApplierKind::Helm3 && stored.is_some();
        let mut sent = object.clone();
        json_patch::merge(&mut sent, &helm::ownership(unit));
        match appliers::dry_run(self.cluster, unit, &sent, owner).await? {
            None => {}
            Some(Err(words)) if appliers::is_unanswered(&words) => run.unchecked.push((unit.id.clone(), key, words)),
            Some(Err(words)) if unit.applier.kind == ApplierKind::Helm3 || self.may_pass_later(&words) => {
                run.undecided.insert((unit.id.clone(), key));
            }
            Some(Err(words)) => run.incidents.push(Incident::new(unit, &key, Cause::Refused, words)),
            Some(Ok(result)) => {
                if is_approximate {
                    run.undecided.insert((unit.id.clone(), key.clone()));
                }
                for (cause, words) in
                    self.damage(&address, &sent, stored.as_ref().filter(|_| !is_approximate), &result).await?
                {
                    run.incidents.push(Incident::new(unit, &key, cause, words));
                }
                let secrets = provenance.secrets_in(object);
                run.results.push(Tried { unit: unit.id.clone(), key, stored, result, secrets });
            }
        }
        Ok(run)
    }

    /// Whether another part of the same change may lift the refusal.
    fn may_pass_later(&self, words: &str) -> bool {
        let lacks_something = appliers::lacks_object(words) || words.contains("already allocated");
        let is_admission = words.contains("forbidden") || words.contains("ValidatingAdmissionPolicy");
        !words.contains("admission webhook") && (lacks_something || (self.admission_changes && is_admission))
    }

    /// What is wrong with `result` although the server accepts it.
    async fn damage(
        &self,
        address: &Address,
        sent: &Value,
        stored: Option<&Value>,
        result: &Value,
    ) -> Result<Vec<(Cause, String)>> {
        let mut found = Vec::new();
        if kinds::is_crd(&address.key) {
            return Ok(found);
        }
        let as_new = self.cluster.try_create(&address.collection, sent).await?;
        found.extend(as_new.warnings.into_iter().map(|warning| (Cause::ServerWarning, warning)));
        if let Some(stored) = stored {
            let fresh = self.cluster.put(&format!("{}?dryRun=All", address.path()), &replacing(sent, stored)).await?;
            // On a live cluster, others add fields of their own: only what was sent and is lost counts.
            let lost = compare::with_fresh(sent, &fresh.body, result)
                .into_iter()
                .filter(|(cause, _)| matches!(cause, Cause::NotStored(_)));
            found.extend(lost.filter(|_| fresh.is_success()));
        }
        if let (Some(pod), Some(namespace)) = (pods::pod_of(result), &address.key.namespace) {
            let reply =
                self.cluster.try_create(&format!("/api/v1/namespaces/{}/pods", encode(namespace)), &pod).await?;
            // A quota counts the old pods too, which a rollout ends.
            let passes = |words: &String| {
                self.may_pass_later(words) || appliers::is_unanswered(words) || words.contains("exceeded quota")
            };
            found.extend(
                reply
                    .refusal()
                    .filter(|words| reply.code != 409 && !passes(words))
                    .map(|words| (Cause::PodRefused, words)),
            );
        }
        Ok(found)
    }
}
