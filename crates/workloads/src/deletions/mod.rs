//! What a change deletes. `check`, `plan` and `apply` all ask here, and nothing here does I/O.
//!
//! The rule is that of whoever prunes the unit. Where it cannot tell, the object stays.

mod data;
mod release;
mod wanted;

use std::collections::HashMap;

use model::{KeepMarks, ObjectRef, Removal, Unit, UnitId, UnitKind};

pub(crate) use data::{holds_data, remade_hooks, scaled_down, scales_its_claims, shed_claims};
pub(crate) use release::{Installed, release_changes};
use wanted::Wanted;
pub(crate) use wanted::frozen;

use crate::appliers::helm::ReleaseId;
use crate::kinds;

/// A unit as the cluster has it: by the inventory, or by what the base renders.
#[derive(Debug)]
pub(crate) struct Applied<'a> {
    pub id: &'a UnitId,
    pub parent: Option<&'a UnitId>,
    pub removal: &'a Removal,
    pub release: Option<ReleaseId>,
    pub installed: Option<Installed>,
    /// Whether that release was there before hullwright, which then never uninstalls it.
    pub is_adopted: bool,
    pub objects: Vec<Held<'a>>,
}

/// One of its objects.
#[derive(Debug)]
pub(crate) struct Held<'a> {
    /// With a namespace exactly if its kind has one.
    pub key: &'a ObjectRef,
    pub marks: KeepMarks,
    /// Whether the unit made it, and did not find it there.
    pub is_own: bool,
    /// Whether deleting it loses more than its manifest can bring back.
    pub holds_data: bool,
    /// The kind that it defines, if it is a CRD.
    pub defines: Option<&'a str>,
}

/// What becomes of an object that does not simply stay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Deleted,
    /// It holds data, which a controller would or might delete. hullwright leaves it.
    AtRisk(Risk),
    /// It has left its unit, and goes with a later change.
    Pending,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Risk {
    /// Another unit takes it up, which may come too late.
    Moves,
    /// It is a namespace or CRD, and objects that stay are in it.
    InUse,
    /// Flux uninstalls its release, which hullwright can upgrade.
    Reinstalled,
    /// Whether the change reaches the controller is not known.
    Uncertain,
}

/// Why a controller does not carry a change out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stall {
    /// Argo CD does not sync an Application that would lose all of its objects.
    Empty,
    /// Flux does not package a chart from git again while its version is the same.
    SameVersion,
}

/// What a change does to one applied unit.
#[derive(Debug, Clone)]
pub(crate) struct Verdict {
    /// The id of the step that carries it out: the unit's own, or that of the unit that goes on with its release.
    pub step: UnitId,
    /// Whether it has left the repository, and takes its objects along.
    pub is_torn_down: bool,
    /// Whether its release ends.
    pub uninstalls: bool,
    pub stall: Option<Stall>,
    /// For each of its objects, in their order.
    pub fates: Vec<Option<Fate>>,
}

/// Why an object is up for deletion.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// It leaves a unit that goes on.
    Prune,
    /// Its unit is deleted.
    Delete,
}

/// Whether `pruner` leaves an object with these `marks`. hullwright heeds those of all tools.
pub(crate) fn keeps(pruner: UnitKind, marks: KeepMarks, occasion: Occasion) -> bool {
    match (pruner, occasion) {
        (UnitKind::Kustomization, _) => marks.flux,
        (UnitKind::HelmRelease, _) => marks.helm,
        (UnitKind::Application, Occasion::Prune) => marks.argo_prune,
        (UnitKind::Application, Occasion::Delete) => marks.argo_delete || marks.helm,
        _ => marks != KeepMarks::default(),
    }
}

/// The verdict on each of `before` when `after`, parents first, takes their place.
pub(crate) fn decide(before: &[Applied], after: &[&Unit]) -> Vec<Verdict> {
    let by_id = before.iter().rev().map(|old| (old.id.as_str(), old)).collect();
    let rule = Rule { before: by_id, wanted: Wanted::of(after, before) };
    before.iter().map(|old| rule.verdict(old)).collect()
}

struct Rule<'a> {
    before: HashMap<&'a str, &'a Applied<'a>>,
    wanted: Wanted<'a>,
}

/// How a unit's objects come to be deleted, whichever they are.
struct Course<'a> {
    occasion: Occasion,
    /// The unit that goes on with them.
    heir: Option<&'a Unit>,
    /// What becomes of one that nothing wants any more.
    unwanted: Option<Fate>,
    /// What threatens even those that the heir holds.
    threat: Option<Risk>,
    uninstalls: bool,
}

impl<'a> Rule<'a> {
    fn verdict(&self, old: &Applied) -> Verdict {
        let wanted = &self.wanted;
        let namesake = wanted.unit(old.id);
        let successor = old.release.as_ref().and_then(|release| wanted.holder_of(release));
        let is_torn_down = namesake.is_none() && self.is_torn_down(old);
        let heir = successor.or(namesake);
        let step = heir.map_or(old.id, |heir| &heir.id).to_owned();
        // Unless a unit goes on with the release, its objects lose it: to nothing, to a new one, or to another applier.
        let loses_release = old.release.is_some() && successor.is_none();
        let (course, stall) = match heir {
            None => {
                let goes = is_torn_down && !old.is_adopted;
                let (unwanted, uninstalls) = (goes.then_some(Fate::Deleted), goes && loses_release);
                (Course { occasion: Occasion::Delete, heir, unwanted, threat: None, uninstalls }, None)
            }
            Some(new) => self.update(old, new, loses_release, is_torn_down),
        };
        let fates = old.objects.iter().map(|object| self.fate(old, object, &course)).collect();
        Verdict { step, is_torn_down, uninstalls: course.uninstalls, stall, fates }
    }

    /// The course for a unit that `new` goes on with.
    fn update(
        &self,
        old: &Applied,
        new: &'a Unit,
        loses_release: bool,
        is_torn_down: bool,
    ) -> (Course<'a>, Option<Stall>) {
        let mut course =
            Course { occasion: Occasion::Prune, heir: Some(new), unwanted: None, threat: None, uninstalls: false };
        if new.content.is_err() || new.pruning.suspended {
            course.unwanted = Some(Fate::Pending);
            return (course, None);
        }
        if !new.pruning.prune || (loses_release && old.is_adopted) {
            return (course, None);
        }
        if self.wanted.is_frozen(&new.id) {
            // Its declaration stays as it is; but a Kustomization goes on reading its own files.
            let reads_on = new.id.kind() == UnitKind::Kustomization;
            course.unwanted = Some(if reads_on { Fate::AtRisk(Risk::Uncertain) } else { Fate::Pending });
            return (course, None);
        }
        let installed = old.installed.as_ref().zip(Installed::of(new));
        let unpackaged = installed.as_ref().filter(|(old, new)| self.wanted.has_controller() && old.hides(new));
        let (unwanted, stall) = match unpackaged.filter(|_| !loses_release) {
            Some((old, new)) if old.values == new.values => (Fate::Pending, Some(Stall::SameVersion)),
            Some(_) => (Fate::AtRisk(Risk::Uncertain), Some(Stall::SameVersion)),
            None if self.wanted.stalls_empty(new) && !old.objects.is_empty() => (Fate::Pending, Some(Stall::Empty)),
            None => (Fate::Deleted, None),
        };
        let is_reinstalled =
            installed.is_some_and(|(old, new)| !release::identity_changes(&old.identity, &new.identity).is_empty());
        course.threat = match (*old.id == new.id, loses_release) {
            (true, false) => is_reinstalled.then_some(Risk::Reinstalled),
            (false, _) => is_torn_down.then_some(Risk::Moves),
            (true, true) => None,
        };
        (Course { unwanted: Some(unwanted), uninstalls: loses_release, ..course }, stall)
    }

    fn fate(&self, old: &Applied, object: &Held, course: &Course) -> Option<Fate> {
        let (pruner, wanted) = (old.id.kind(), &self.wanted);
        let unwanted = course.unwanted?;
        let is_kept = keeps(pruner, object.marks, course.occasion)
            || (pruner == UnitKind::Application && kinds::is_crd(object.key));
        if !object.is_own || is_kept {
            return None;
        }
        let has_controller = pruner.controller().is_some() && wanted.has_controller();
        let at_risk = |risk| (has_controller && object.holds_data).then_some(Fate::AtRisk(risk));
        let holders = wanted.holders(object.key);
        let in_heir = course.heir.is_some_and(|heir| holders.iter().any(|holder| holder.manages(heir)));
        if course.uninstalls && holders.iter().any(|holder| holder.is_new_release(&self.before)) {
            // Labels and selectors name the old release, so the new one makes its objects anew. It takes over only data.
            return match (object.holds_data, pruner) {
                (false, _) => Some(Fate::Deleted),
                (true, UnitKind::HelmRelease) if in_heir => Some(Fate::Deleted),
                (true, _) => at_risk(Risk::Moves),
            };
        }
        match unwanted {
            _ if in_heir => at_risk(course.threat?),
            Fate::Pending if !holders.is_empty() => None,
            _ if !holders.is_empty() => at_risk(Risk::Moves),
            Fate::Deleted if wanted.lives_in(object) => at_risk(Risk::InUse),
            Fate::AtRisk(risk) => at_risk(risk).or(Some(Fate::Pending)),
            fate => Some(fate),
        }
    }

    /// Whether `old`, which the repository no longer has, takes its objects along.
    fn is_torn_down(&self, old: &Applied) -> bool {
        let mut unit = old;
        // A damaged inventory may have parents in a circle.
        for _ in 0..=self.before.len() {
            let Removal { cascades, marks, generator } = unit.removal;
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
