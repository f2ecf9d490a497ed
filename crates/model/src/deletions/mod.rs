//! What a change deletes. `check`, `plan` and `apply` all ask here, and nothing here does I/O.
//!
//! The rule is that of whoever prunes the unit. Where it cannot tell, the object stays.

mod applied;
mod data;
mod owners;
mod release;
mod wanted;

use crate::ReleaseId;
use std::collections::HashMap;

use serde_json::Value;

use crate::{KeepMarks, ObjectRef, Removal, SyncOption, Unit, UnitId, UnitKind, kinds};
use wanted::Wanted;

pub use applied::{Applied, Held};
pub use data::{holds_data, recreated_hooks, scaled_down, scales_its_claims, shed_claims};
pub use owners::{DataOwners, OwnerUids, may_hold_data};
pub use release::{Installed, release_changes};
pub use wanted::suspended;

/// What becomes of an object that does not simply stay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It goes.
    Deleted,
    /// It holds data, which a controller would or might delete. hullwright leaves it.
    AtRisk(Risk),
    /// It has left its unit, and goes with a later change.
    Pending,
}

/// Why a controller would or might delete an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Risk {
    /// Another unit takes it up, which may come too late.
    Moves,
    /// It is a namespace or CRD, and objects that stay are in it.
    InUse,
    /// Flux uninstalls its release, which hullwright can upgrade.
    Reinstalled,
    /// The same change turns pruning off, and the controller may read the files before that.
    StillPruned,
    /// The same change turns pruning on. If Flux reads the files before that, it forgets the object.
    NotYetPruned,
    /// Whether the change reaches the controller is not known.
    Uncertain,
}

/// Why a controller does not carry a change out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stall {
    /// Argo CD does not sync an Application that would lose all of its objects.
    Empty,
    /// Flux does not package a chart from git again while its version is the same.
    SameVersion,
}

/// What a change does to one applied unit.
#[derive(Debug, Clone)]
pub struct Decision {
    /// The id of the step that carries it out: the unit's own, or that of the unit that goes on with its release.
    pub step: UnitId,
    /// Whether it has left the repository, and takes its objects along.
    pub cascades: bool,
    /// Whether its release ends.
    pub uninstalls: bool,
    /// Why the change does not arrive, if it does not.
    pub stall: Option<Stall>,
    /// For each of its objects, in their order.
    pub effects: Vec<Option<Effect>>,
}

/// Why an object is up for deletion.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// It leaves a unit that goes on.
    Prune,
    /// Its unit is deleted.
    Delete,
}

/// Whether `pruner` leaves an object with these `marks`. hullwright heeds those of all tools.
pub fn keeps(pruner: UnitKind, marks: KeepMarks, occasion: Occasion) -> bool {
    match (pruner, occasion) {
        (UnitKind::Kustomization, _) => marks.flux,
        (UnitKind::HelmRelease, _) => marks.helm,
        (UnitKind::ResourceSet, _) => marks.operator,
        (UnitKind::Application, Occasion::Prune) => marks.argo_prune,
        (UnitKind::Application, Occasion::Delete) => marks.argo_delete || marks.helm,
        _ => marks != KeepMarks::default(),
    }
}

/// Whether `old`, which leaves `unit`, goes before its sync wave is sent. Data waits until the unit is healthy.
pub fn goes_first(unit: &Unit, old: &Value) -> bool {
    unit.is_application()
        && unit.sync_option(SyncOption::PruneLast, old) != Some("true")
        && !may_hold_data(old)
        && kinds::stage(&ObjectRef::of(old)) > 0
}

/// The decision on each of `before` when `after`, parents first, takes their place.
pub fn decide(before: &[Applied], after: &[&Unit]) -> Vec<Decision> {
    let by_id = before.iter().rev().map(|old| (old.id.as_str(), old)).collect();
    let rule = Rule { before: by_id, wanted: Wanted::of(after, before) };
    before.iter().map(|old| rule.decision(old)).collect()
}

struct Rule<'a> {
    before: HashMap<&'a str, &'a Applied<'a>>,
    wanted: Wanted<'a>,
}

/// How a unit's objects come to be deleted, whichever they are.
struct Policy<'a> {
    occasion: Occasion,
    /// The unit that goes on with them.
    successor: Option<&'a Unit>,
    /// What becomes of one that nothing wants any more.
    unwanted: Option<Effect>,
    /// What threatens even those that the successor holds.
    threat: Option<Risk>,
    uninstalls: bool,
}

impl<'a> Rule<'a> {
    fn decision(&self, old: &Applied) -> Decision {
        let wanted = &self.wanted;
        let namesake = wanted.unit(old.id);
        let by_release = old.release.as_ref().and_then(|release| wanted.holder_of(release));
        let cascades = namesake.is_none() && self.cascades(old);
        let successor = by_release.or(namesake);
        let step = successor.map_or(old.id, |successor| &successor.id).to_owned();
        // Unless a unit goes on with the release, its objects lose it: to nothing, to a new one, or to another applier.
        let loses_release = old.release.is_some() && by_release.is_none();
        let (policy, stall) = match successor {
            None => {
                let goes = cascades && !old.is_adopted;
                let (unwanted, uninstalls) = (goes.then_some(Effect::Deleted), goes && loses_release);
                (Policy { occasion: Occasion::Delete, successor, unwanted, threat: None, uninstalls }, None)
            }
            Some(new) => self.update(old, new, loses_release, cascades),
        };
        let effects = old.objects.iter().map(|object| self.effect(old, object, &policy)).collect();
        Decision { step, cascades, uninstalls: policy.uninstalls, stall, effects }
    }

    /// The policy for a unit that `new` goes on with.
    fn update(&self, old: &Applied, new: &'a Unit, loses_release: bool, cascades: bool) -> (Policy<'a>, Option<Stall>) {
        let mut policy =
            Policy { occasion: Occasion::Prune, successor: Some(new), unwanted: None, threat: None, uninstalls: false };
        if new.content.is_err() || new.pruning.suspended {
            policy.unwanted = Some(Effect::Pending);
            return (policy, None);
        }
        if old.prunes == Some(true) && !new.pruning.prune {
            policy.unwanted = Some(Effect::AtRisk(Risk::StillPruned));
            return (policy, None);
        }
        if !new.pruning.prune || (loses_release && old.is_adopted) {
            return (policy, None);
        }
        if self.wanted.is_suspended(&new.id) {
            // Its declaration stays as it is; but a Kustomization goes on reading its own files.
            let reads_on = new.id.kind() == UnitKind::Kustomization;
            policy.unwanted = Some(if reads_on { Effect::AtRisk(Risk::Uncertain) } else { Effect::Pending });
            return (policy, None);
        }
        if old.prunes == Some(false) && new.id.kind() == UnitKind::Kustomization && self.wanted.has_controller() {
            policy.unwanted = Some(Effect::AtRisk(Risk::NotYetPruned));
            return (policy, None);
        }
        let installed = old.installed.as_ref().zip(Installed::of(new));
        let unpackaged = installed.as_ref().filter(|(old, new)| self.wanted.has_controller() && old.hides(new));
        let (unwanted, stall) = match unpackaged.filter(|_| !loses_release) {
            Some((old, new)) if old.values == new.values => (Effect::Pending, Some(Stall::SameVersion)),
            Some(_) => (Effect::AtRisk(Risk::Uncertain), Some(Stall::SameVersion)),
            None if self.wanted.stalls_empty(new) && !old.objects.is_empty() => (Effect::Pending, Some(Stall::Empty)),
            None => (Effect::Deleted, None),
        };
        let is_reinstalled =
            installed.is_some_and(|(old, new)| !release::identity_changes(&old.identity, &new.identity).is_empty());
        policy.threat = match (*old.id == new.id, loses_release) {
            (true, false) => is_reinstalled.then_some(Risk::Reinstalled),
            (false, _) => cascades.then_some(Risk::Moves),
            (true, true) => None,
        };
        (Policy { unwanted: Some(unwanted), uninstalls: loses_release, ..policy }, stall)
    }

    fn effect(&self, old: &Applied, object: &Held, policy: &Policy) -> Option<Effect> {
        let (pruner, wanted) = (old.id.kind(), &self.wanted);
        let unwanted = policy.unwanted?;
        let is_kept = keeps(pruner, object.marks, policy.occasion)
            || (pruner == UnitKind::Application && kinds::is_crd(object.key));
        if !object.is_own || is_kept {
            return None;
        }
        let has_controller = pruner.controller().is_some() && wanted.has_controller();
        let at_risk = |risk| (has_controller && object.holds_data).then_some(Effect::AtRisk(risk));
        let holders = wanted.holders(object.key);
        // helm-controller uninstalls a release with its next namespace as the default, and so misses this object.
        let moves = |(old, new): (&ReleaseId, &Unit)| pruner == UnitKind::HelmRelease && old.namespace != new.namespace;
        if has_controller && object.defaults_namespace && old.release.as_ref().zip(policy.successor).is_some_and(moves)
        {
            return None;
        }
        let in_successor =
            policy.successor.is_some_and(|successor| holders.iter().any(|holder| holder.manages(successor)));
        if policy.uninstalls && holders.iter().any(|holder| holder.is_new_release(&self.before)) {
            // Labels and selectors name the old release, so the new one recreates its objects. It adopts only data.
            return match (object.holds_data, pruner) {
                (false, _) => Some(Effect::Deleted),
                (true, UnitKind::HelmRelease) if in_successor => Some(Effect::Deleted),
                (true, _) => at_risk(Risk::Moves),
            };
        }
        match unwanted {
            _ if in_successor => at_risk(policy.threat?),
            Effect::Pending if !holders.is_empty() => None,
            _ if !holders.is_empty() => at_risk(Risk::Moves),
            Effect::Deleted if wanted.lives_in(object) => at_risk(Risk::InUse),
            Effect::AtRisk(risk @ (Risk::StillPruned | Risk::NotYetPruned)) => at_risk(risk),
            Effect::AtRisk(risk) => at_risk(risk).or(Some(Effect::Pending)),
            effect => Some(effect),
        }
    }

    /// Whether `old`, which the repository no longer has, takes its objects along.
    fn cascades(&self, old: &Applied) -> bool {
        let mut unit = old;
        // A damaged inventory may have parents in a circle.
        for _ in 0..=self.before.len() {
            let Removal { cascades, marks, generator, .. } = unit.removal;
            let Some(parent) = unit.parent.filter(|_| *cascades) else { return *cascades };
            if let Some(deletes) = generator.as_ref().and_then(|set| self.wanted.generator_deletes(set)) {
                return deletes;
            }
            let is_kept = |occasion| keeps(parent.kind(), *marks, occasion);
            match (self.wanted.unit(parent), self.before.get(parent.as_str())) {
                (Some(parent), _) => return self.wanted.prunes(parent) && !is_kept(Occasion::Prune),
                (None, Some(parent)) if !is_kept(Occasion::Delete) => unit = parent,
                (None, _) => return false,
            }
        }
        false
    }
}
