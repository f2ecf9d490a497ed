//! Changes that look harmless in the files, and delete data.

use engine::{Finding, Location, Severity};
use model::deletions::{Effect, Risk};
use model::{ObjectRef, Unit, UnitKind, deletions, some_of};
use yaml::path;

use super::Rule;
use crate::change::Change;
use crate::revision::Member;

pub(crate) const RULE: Rule = Rule {
    name: "deletes-data",
    summary: "The change deletes a PVC, volume, namespace or CRD, or what owns a PVC",
    find,
};

/// What goes with the object `key`.
pub(crate) fn loss(key: &ObjectRef) -> &'static str {
    match key.kind.as_str() {
        "Namespace" => "everything in it",
        "CustomResourceDefinition" => "every object of its kind",
        "PersistentVolumeClaim" | "PersistentVolume" => "its data, unless the volume is set to be retained",
        _ => "its PVCs",
    }
}

/// The way to keep an object of the unit `id`.
fn protection(id: &str) -> String {
    let mark = match UnitKind::of(id) {
        UnitKind::Kustomization => "kustomize.toolkit.fluxcd.io/prune: disabled",
        UnitKind::ResourceSet => "fluxcd.controlplane.io/prune: disabled",
        UnitKind::Application => "argocd.argoproj.io/sync-options: Prune=false,Delete=false",
        _ => "helm.sh/resource-policy: keep",
    };
    format!("to keep it, annotate it with `{mark}` first, in a change of its own")
}

/// The warning for the object `key` of the unit `id`, which a controller would or might delete.
pub(crate) fn at_risk(id: &str, key: &ObjectRef, risk: Risk) -> Finding {
    let controller = if UnitKind::of(id) == UnitKind::Application { "Argo CD" } else { "Flux" };
    let what = format!("{key}, and with it {}", loss(key));
    let message = match risk {
        Risk::Moves => format!("{controller} may delete {what}, before the unit that it moves to has adopted it"),
        Risk::InUse => format!("{controller} deletes {what}, although other objects still need it"),
        Risk::Reinstalled => format!("{controller} reinstalls the release, which deletes {what}"),
        Risk::StillPruned => {
            format!("{controller} may delete {what}, unless pruning is turned off in an earlier change")
        }
        Risk::NotYetPruned => format!("{controller} may delete {what}, as this change also turns pruning on"),
        Risk::Uncertain => format!("{controller} may delete {what}; whether this change reaches it is not known"),
    };
    let finding = Finding::warning(RULE.name, format!("{message}; without a controller, `apply` leaves it"));
    Finding { object: Some(key.to_string()), namespace: key.namespace.clone(), ..finding.hint(protection(id)) }
}

/// The error for an object that the repository declares, and that its applier deletes all the same.
pub(crate) fn recreated(key: &ObjectRef, how: &str) -> Finding {
    Finding::error(RULE.name, format!("this change deletes {key}, and with it {}: {how}", loss(key)))
}

fn find(change: &Change) -> Vec<Finding> {
    let finding = |(old, effect): (&Member, Effect)| {
        let (id, key) = (&old.unit.id, &old.key);
        let declared = change.head.find(id, key);
        let finding = match effect {
            Effect::Pending => return None,
            Effect::AtRisk(risk @ Risk::Reinstalled) => Finding { severity: Severity::Error, ..at_risk(id, key, risk) },
            Effect::AtRisk(risk) => at_risk(id, key, risk),
            Effect::Deleted if declared.is_some() => recreated(key, "its release is reinstalled").hint(protection(id)),
            Effect::Deleted => {
                let message = format!("this change deletes {key}, and with it {}", loss(key));
                Finding::warning(RULE.name, message).hint(protection(id))
            }
        };
        let place =
            declared.map_or_else(|| place_of_gone(change, old), |new| new.object.locate(&path!["metadata", "name"]));
        Some(old.blame(finding, &[]).at(place))
    };
    let effects = change.effects().filter(|(old, _)| deletions::holds_data(old.value()));
    effects
        .filter_map(finding)
        .chain(recreated_hooks(change))
        .chain(shed_claims(change))
        .chain(unknown(change))
        .collect()
}

/// Nothing tells what a unit holds that does not render at the base.
fn unknown(change: &Change) -> impl Iterator<Item = Finding> {
    let removed = change.decisions().filter(|(old, decision)| decision.cascades && old.content.is_err());
    removed.map(|(old, _)| {
        let message = format!(
            "this change deletes the objects of {}, which may hold data: it does not render at the base",
            old.id
        );
        let finding = Finding::warning(RULE.name, message).hint("look at what it has in the cluster first");
        old.blame(finding).at(place_of_unit(change, old))
    })
}

fn place_of_gone(change: &Change, old: &Member) -> Location {
    // A new object of the same kind is most likely the old one under another name.
    let is_renamed = |new: &&Member| {
        let is_alike = new.key.namespace == old.key.namespace || new.key.name == old.key.name;
        new.key.kind == old.key.kind && is_alike && change.base.holders(&new.key).is_empty()
    };
    if let Some(new) = change.head.members(&old.unit.id).iter().find(is_renamed) {
        return new.object.locate(&path!["metadata", "name"]);
    }
    place_of_unit(change, old.unit)
}

/// The lines of what has left are gone, so it is reported at the nearest unit that is left.
fn place_of_unit(change: &Change, old: &Unit) -> Location {
    let mut ancestors = std::iter::successors(Some(old), |unit| change.base.unit(unit.parent.as_ref()?));
    let left = ancestors.find_map(|unit| change.head.unit(&unit.id));
    left.map_or_else(|| Location::new(&old.location.file, 1), |unit| unit.location.clone())
}

fn recreated_hooks(change: &Change) -> Vec<Finding> {
    let finding = |hook: &Member| {
        let finding = recreated(&hook.key, "it is a hook, which Helm recreates each time that it runs");
        hook.blame(finding.hint("make it no hook"), &path!["metadata", "annotations"])
    };
    change.recreated_hooks().into_iter().map(finding).collect()
}

fn shed_claims(change: &Change) -> Vec<Finding> {
    let finding = |(set, claims): (&Member, Vec<ObjectRef>)| {
        let message = format!("{} is scaled down, and deletes {} with their data", set.key, some_of(claims));
        let hint = "to keep them, set `persistentVolumeClaimRetentionPolicy.whenScaled: Retain`";
        set.blame(Finding::warning(RULE.name, message).hint(hint), &path!["spec", "replicas"])
    };
    change.shed_claims().map(finding).collect()
}
