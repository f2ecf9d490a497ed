//! HelmRelease remediation settings that turn one failure into a worse one.

use engine::Finding;
use model::json::Fields;
use model::{HelmSettings, KeepMarks, Remedy, Unit};
use yaml::path;

use super::{CAN_UNINSTALL, CAN_WEDGE};
use crate::change::Change;
use crate::deletions;
use crate::revision::{Member, Revision};

pub(super) fn find(change: &Change) -> Vec<Finding> {
    let mut findings = Vec::new();
    for &unit in &change.head.units {
        let old = change.base.unit(&unit.id);
        // Only a first install can end without a revision to go back to.
        findings.extend(wedge(unit).filter(|_| old.is_none_or(|old| wedge(old).is_none())));
        if let Some(finding) = uninstall(&change.head, unit) {
            let new = old.is_none_or(|old| uninstall(&change.base, old).is_none());
            findings.extend((new || change.touches(unit)).then_some(Finding { new, ..finding }));
        }
    }
    findings
}

fn declaration(unit: &Unit) -> Option<Member<'_>> {
    let object = unit.declaration.as_ref()?;
    Some(Member { unit, object, key: object.key() })
}

fn wedge(unit: &Unit) -> Option<Finding> {
    let release = declaration(unit)?;
    let HelmSettings { install, upgrade, .. } = &unit.settings.helm;
    let leaves_no_failed_install = install.remediates_last_failure || install.retries < 0 || install.remedy.is_none();
    if leaves_no_failed_install || upgrade.remedy_after(1) != Some(Remedy::Rollback) {
        return None;
    }
    let message = "if the first install fails for good, Flux treats the next attempt as an upgrade; should that fail \
                   too, there is nothing to roll back to, and the release stalls with MissingRollbackTarget";
    let hint = "set `install.remediation.remediateLastFailure: true`, or `install.strategy.name: RetryOnFailure`";
    Some(release.blame(Finding::warning(CAN_WEDGE, message).hint(hint), &path!["spec", "upgrade", "remediation"]))
}

fn uninstall(revision: &Revision, unit: &Unit) -> Option<Finding> {
    let release =
        declaration(unit).filter(|_| unit.settings.helm.upgrade.remedy_after(1) == Some(Remedy::Uninstall))?;
    let members =
        revision.members(&unit.id).iter().filter(|member| member.is_managed() && !KeepMarks::of(member.value()).helm);
    let (member, what) = members.filter_map(|member| Some((member, provides(member)?))).next()?;
    let message = format!("any failed upgrade makes Flux uninstall this release, which {what} ({})", member.key);
    let hint = "use `strategy: rollback`; to get past a failed first install, set \
                `install.remediation.remediateLastFailure: true`";
    let field = path!["spec", "upgrade", "remediation", "strategy"];
    Some(release.blame(Finding::warning(CAN_UNINSTALL, message).hint(hint), &field))
}

/// What the cluster loses with `member`.
fn provides(member: &Member) -> Option<&'static str> {
    let volumes = member.value().items_at("/spec/template/spec/volumes");
    match member.key.kind.as_str() {
        "CSIDriver" | "StorageClass" => Some("provides storage"),
        "DaemonSet" if volumes.iter().any(|volume| volume.text_at("/hostPath/path").contains("/cni/")) => {
            Some("provides the network")
        }
        _ => deletions::holds_data(member.value()).then_some("holds data"),
    }
}
