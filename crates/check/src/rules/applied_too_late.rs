//! Objects that need another which is applied only once they work. Retrying never gets past that.

use std::collections::{HashMap, HashSet};

use engine::Finding;
use model::json::Fields;
use model::{EntryKind, ObjectRef, Phase, SyncOption, Unit, kinds};
use yaml::{Segment, path};

use super::Rule;
use crate::change::Change;
use crate::relations::is_idle;
use crate::revision::{Member, Revision, group_kind};

pub(crate) const RULE: Rule =
    Rule { name: "applied-too-late", summary: "An object needs another that is applied only after it", find };

fn find(change: &Change) -> Vec<Finding> {
    // What the cluster has already, only a base that has rendered tells.
    let is_known = |unit: &Unit| change.base.unit(&unit.id).is_none_or(|old| old.content.is_ok());
    let units = change.head.units.iter().filter(|unit| !change.is_live && change.touches(unit) && is_known(unit));
    let in_use: HashSet<_> = change.base.all().map(|member| group_kind(&member.key)).collect();
    let mut findings = Vec::new();
    for unit in units.filter(|unit| !unit.pruning.suspended) {
        findings.extend(of_pods(change, unit));
        let members = change.head.members(&unit.id).iter().filter(|member| !in_use.contains(&group_kind(&member.key)));
        findings.extend(members.filter_map(|member| of_kind(change, member, is_known)));
    }
    findings
}

/// Hooks, and the workloads of a sync wave, whose pods need what the unit applies after them.
fn of_pods(change: &Change, unit: &Unit) -> Vec<Finding> {
    let (head, is_upgrade) = (&change.head, change.base.unit(&unit.id).is_some());
    let managed = head.members(&unit.id).iter().filter(|member| member.is_managed());
    let wave = |object| if unit.is_application() { unit.wave(object) } else { 0 };
    let mut turns: HashMap<_, _> = managed.map(|one| (one.key.clone(), (Phase::During, wave(one.value())))).collect();
    for phase in [Phase::After, Phase::During, Phase::Before] {
        let hooks =
            unit.hooks(phase, is_upgrade).into_iter().filter(|_| !unit.settings.helm.action(is_upgrade).skips_hooks);
        turns.extend(hooks.map(|hook| (head.key(unit, hook), (phase, unit.wave(hook)))));
    }
    let mut findings = Vec::new();
    for user in head.members(&unit.id) {
        let Some(turn) = turns.get(&user.key) else { continue };
        let mut reported = HashSet::new();
        for (needed, path) in needs(change, user) {
            if turns.get(&needed).is_some_and(|later| later > turn)
                && change.base.holders(&needed).is_empty()
                && head.holders(&needed).iter().all(|holder| holder.unit.id == unit.id)
                && needed.to_string() != "ServiceAccount/default"
                && reported.insert(needed.clone())
            {
                let message =
                    format!("{} gets no running pod without {needed}, which is applied only after it", user.key);
                let hint = match user.object.hook {
                    true => format!("make {needed} a hook that runs earlier, or add it in a change of its own"),
                    false => format!("give {needed} the same sync wave, or an earlier one"),
                };
                findings.push(user.blame(Finding::error(RULE.name, message).hint(hint), &path));
            }
        }
    }
    findings
}

/// What the pods need that `member` is waited for.
fn needs(change: &Change, member: &Member) -> Vec<(ObjectRef, Vec<Segment>)> {
    let Some((path, pod)) =
        kinds::pod(member.value()).filter(|_| member.key.kind != "CronJob" && !is_idle(member.value()))
    else {
        return Vec::new();
    };
    let account = |name: &str| {
        let key =
            ObjectRef { group: String::new(), kind: "ServiceAccount".into(), name: name.into(), ..member.key.clone() };
        (key, [&path[..], &path!["spec", "serviceAccountName"]].concat())
    };
    let links = change.relations.links(&change.head, member).into_iter().filter(|link| link.is_of_pod);
    pod["spec"]["serviceAccountName"]
        .text()
        .map(account)
        .into_iter()
        .chain(links.map(|link| (link.target, link.path)))
        .collect()
}

/// A custom resource whose CRD comes from a unit that waits for its own. Both controllers dry-run all before they apply any.
fn of_kind(change: &Change, member: &Member, is_known: impl Fn(&Unit) -> bool) -> Option<Finding> {
    let (unit, kind) = (member.unit, group_kind(&member.key));
    let crd = change.head.crd_member(&kind).filter(|_| change.base.crd(&kind).is_none())?;
    // A chart may leave the object out until the cluster serves its kind.
    let is_tried = unit.content.as_ref().is_ok_and(|content| content.charts.is_empty())
        && kinds::controller_of(&member.key).is_none()
        && unit.sync_option(SyncOption::SkipDryRunOnMissingResource, member.value()) != Some("true");
    let comes_later = |holder: &Member| is_known(holder.unit) && waits_for(&change.head, holder.unit, unit);
    (is_tried && unit.gitops.is_some() && change.head.holders(&crd.key).iter().all(comes_later)).then(|| {
        let message =
            format!("the CRD of {} comes with {}, which is not applied while this is refused", member.key, crd.unit.id);
        let hint = match unit.is_application() {
            true => "give it the sync option `SkipDryRunOnMissingResource=true`, and a later sync wave",
            false => "move it to a Kustomization of its own that depends on this one",
        };
        // Many repositories install their CRDs with a script before Flux first runs.
        let finding = if change.has_base { Finding::error } else { Finding::warning };
        member.blame(finding(RULE.name, message).hint(hint), &path!["kind"])
    })
}

/// Whether `unit` is applied only once `other` is. An Application does not wait for one of an earlier wave.
fn waits_for(revision: &Revision, unit: &Unit, other: &Unit) -> bool {
    let (mut pending, mut seen) = (vec![unit], HashSet::new());
    while let Some(unit) = pending.pop() {
        let is_flux = unit.gitops.is_some_and(|gitops| gitops.controller == EntryKind::Flux);
        let needs = unit.needs.iter().filter(|_| is_flux).chain(&unit.parent);
        pending.extend(needs.filter(|id| seen.insert(*id)).filter_map(|id| revision.unit(id)));
    }
    seen.contains(&other.id)
}
