//! The change from the base to the working tree, and what it deletes.

use std::collections::HashSet;

use model::deletions::{Applied, Decision, Effect, Held, Installed, Risk, Stall};
use model::json::Fields;
use model::{ObjectRef, Unit, deletions};
use serde_json::Value;

use crate::distribution::Distribution;
use crate::relations::Relations;
use crate::revision::{Member, Revision};

/// What is checked: the working tree, and the base where there is one.
#[derive(Debug)]
pub(crate) struct Change<'a> {
    /// Empty for a first install.
    pub base: Revision<'a>,
    pub head: Revision<'a>,
    pub has_base: bool,
    /// Whether the base has only the units that do not change, as the cluster itself is asked about the others.
    pub is_live: bool,
    /// Whether it moves the cluster to another version of Kubernetes, which affects every unit.
    pub changes_version: bool,
    /// What objects name, and what operators create.
    pub relations: Relations,
    /// What the cluster is made with, where the repository tells.
    pub distribution: Option<Distribution>,
    /// On each unit of the base.
    decisions: Vec<Decision>,
    /// The units of the working tree to which no change arrives.
    suspended: HashSet<&'a str>,
}

impl<'a> Change<'a> {
    pub fn new(base: Revision<'a>, head: Revision<'a>, has_base: bool) -> Self {
        let applied: Vec<_> = base.units.iter().map(|unit| as_applied(&base, unit)).collect();
        let decisions = deletions::decide(&applied, &head.units);
        let mut change = Self { has_base, is_live: false, decisions, ..Self::against_live(base, head) };
        let gone: HashSet<_> = change.gone().iter().map(|member| member.key.clone()).collect();
        change.head.inherit(&change.base, &gone);
        change
    }

    /// For a dry run, in which `base` has the units that do not change. What is deleted, the inventory tells.
    pub fn against_live(base: Revision<'a>, head: Revision<'a>) -> Self {
        let suspended = deletions::suspended(head.units.iter().copied());
        Self {
            base,
            head,
            has_base: true,
            is_live: true,
            changes_version: false,
            relations: Relations::default(),
            distribution: None,
            decisions: Vec::new(),
            suspended,
        }
    }

    /// Whether the change alters what `unit`, of the working tree, sends or how it sends it.
    pub fn touches(&self, unit: &Unit) -> bool {
        let Some(old) = self.base.unit(&unit.id) else { return true };
        let digest = |unit: &Unit| unit.content.as_ref().ok().map(|content| content.digest.clone());
        digest(old) != digest(unit)
            || (&old.applier, &old.namespace, old.create_namespace)
                != (&unit.applier, &unit.namespace, unit.create_namespace)
            || old.settings.sync_options != unit.settings.sync_options
            || (&old.settings.namespace_metadata, old.settings.lacks_namespace)
                != (&unit.settings.namespace_metadata, unit.settings.lacks_namespace)
    }

    /// The objects of touched units that the base lacks, or has otherwise.
    pub fn changed_members(&self) -> impl Iterator<Item = &Member<'a>> {
        let touched = self.head.units.iter().filter(|unit| self.touches(unit));
        touched.flat_map(|unit| self.head.members(&unit.id)).filter(|member| !self.base.has_same(member))
    }

    /// Each unit of the base, with the decision on it.
    pub fn decisions(&self) -> impl Iterator<Item = (&'a Unit, &Decision)> {
        self.base.units.iter().copied().zip(&self.decisions)
    }

    /// The objects of the base that do not simply stay.
    pub fn effects(&self) -> impl Iterator<Item = (&Member<'a>, Effect)> {
        // A chart that draws names at random renders other objects from the same inputs.
        let concerned = self.decisions().filter(|(old, _)| self.head.unit(&old.id).is_none_or(|new| self.touches(new)));
        let all = concerned.flat_map(|(old, decision)| managed(&self.base, old).zip(&decision.effects));
        all.filter_map(|(member, effect)| Some((member, (*effect)?)))
    }

    /// The objects of the base that the working tree cannot count on.
    pub fn gone(&self) -> Vec<&Member<'a>> {
        let gone = self.effects().filter(|(_, effect)| matches!(effect, Effect::Deleted | Effect::AtRisk(Risk::InUse)));
        gone.map(|(member, _)| member).collect()
    }

    /// The units of the working tree whose controller does not carry the change out.
    pub fn stalls(&self) -> impl Iterator<Item = (&'a Unit, Stall)> {
        self.decisions.iter().filter_map(|decision| Some((self.head.unit(&decision.step)?, decision.stall?)))
    }

    /// The units that the base has too, and whose changes are applied.
    pub fn updated(&self) -> impl Iterator<Item = &'a Unit> {
        let is_updated = move |unit: &&Unit| {
            self.base.unit(&unit.id).is_some() && self.touches(unit) && !self.suspended.contains(&*unit.id)
        };
        self.head.units.iter().copied().filter(is_updated)
    }

    /// The hooks with data that the base leaves in the cluster, and that Helm recreates.
    pub fn recreated_hooks(&self) -> Vec<&Member<'a>> {
        let releases: HashSet<_> = self.base.units.iter().filter_map(|unit| unit.release_id()).collect();
        let is_left = |old: &Member| !old.value().annotation("helm.sh/hook-delete-policy").contains("hook-succeeded");
        let mut recreated = Vec::new();
        for unit in self.head.units.iter().filter(|unit| self.touches(unit) && !self.suspended.contains(&*unit.id)) {
            let is_upgrade = unit.release_id().is_some_and(|release| releases.contains(&release));
            let hooks = deletions::recreated_hooks(unit, is_upgrade).filter(|hook| deletions::holds_data(&hook.value));
            let hooks = hooks.filter_map(|hook| self.head.find(&unit.id, &self.head.key(unit, &hook.value)));
            recreated.extend(hooks.filter(|hook| self.base.holders(&hook.key).iter().any(is_left)));
        }
        recreated
    }

    /// The StatefulSets that shrink, each with the PVCs that it deletes.
    pub fn shed_claims(&self) -> impl Iterator<Item = (&Member<'a>, Vec<ObjectRef>)> {
        let sets = self.changed_members().filter(|new| new.key.kind == "StatefulSet");
        sets.filter(move |new| !self.suspended.contains(&*new.unit.id)).filter_map(|new| {
            let old: &Value = self.base.find(&new.unit.id, &new.key)?.value();
            Some((new, deletions::shed_claims(&new.key, old, new.value(), 1))).filter(|(_, claims)| !claims.is_empty())
        })
    }
}

fn managed<'r, 'a>(revision: &'r Revision<'a>, unit: &Unit) -> impl Iterator<Item = &'r Member<'a>> + use<'r, 'a> {
    revision.members(&unit.id).iter().filter(|member| member.is_managed())
}

/// `unit` for the deletion rule, in a cluster that holds just what `base` renders.
fn as_applied<'r>(base: &'r Revision, unit: &'r Unit) -> Applied<'r> {
    let held = |member: &'r Member| Held {
        key: &member.key,
        marks: unit.keep_marks(member.value()),
        defaults_namespace: member.key.namespace.is_some() && member.object.key().namespace.is_none(),
        is_own: true,
        holds_data: deletions::holds_data(member.value()),
        defines: Some(member.value().text_at("/spec/names/kind")),
    };
    Applied {
        id: &unit.id,
        parent: unit.parent.as_ref(),
        removal: &unit.pruning.removal,
        prunes: unit.declared_pruning(),
        release: unit.release_id(),
        installed: Installed::of(unit),
        is_adopted: false,
        objects: managed(base, unit).map(held).collect(),
    }
}
