//! HelmRelease remediation that turns a failed upgrade into an outage.

use engine::Finding;
use model::json::Fields;
use model::{KeepMarks, Remedy, Unit, deletions};
use yaml::path;

use super::Rule;
use crate::change::Change;
use crate::revision::{Member, Revision, blame_declaration};

pub(crate) const RULE: Rule =
    Rule { name: "remediation-uninstalls", summary: "A failed upgrade uninstalls storage, the network or data", find };

fn find(change: &Change) -> Vec<Finding> {
    let finding = |unit: &&Unit| {
        let finding = uninstall(&change.head, unit)?;
        let new = change.base.unit(&unit.id).is_none_or(|old| uninstall(&change.base, old).is_none());
        (new || change.touches(unit)).then_some(Finding { new, ..finding })
    };
    change.head.units.iter().filter_map(finding).collect()
}

fn uninstall(revision: &Revision, unit: &Unit) -> Option<Finding> {
    unit.settings.helm.upgrade.remedy_after(1).filter(|remedy| *remedy == Remedy::Uninstall)?;
    let members =
        revision.members(&unit.id).iter().filter(|member| member.is_managed() && !KeepMarks::of(member.value()).helm);
    let (member, what) = members.filter_map(|member| Some((member, provides(member)?))).next()?;
    let message = format!("any failed upgrade makes Flux uninstall this release, which {what} ({})", member.key);
    let hint = "use `strategy: rollback`; to get past a failed first install, set \
                `install.remediation.remediateLastFailure: true`";
    let field = path!["spec", "upgrade", "remediation", "strategy"];
    Some(blame_declaration(unit, Finding::warning(RULE.name, message).hint(hint), &field))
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
