//! HelmRelease remediation that turns a failed install into a stalled release.

use engine::Finding;
use model::{HelmSettings, Remedy, Unit};
use yaml::path;

use super::Rule;
use crate::change::Change;
use crate::revision::blame_declaration;

pub(crate) const RULE: Rule =
    Rule { name: "remediation-can-wedge", summary: "A failed first install can leave a HelmRelease stalled", find };

fn find(change: &Change) -> Vec<Finding> {
    // Only a first install can end without a revision to go back to.
    let is_new = |unit: &&&Unit| change.base.unit(&unit.id).is_none_or(|old| wedge(old).is_none());
    change.head.units.iter().filter(is_new).filter_map(|unit| wedge(unit)).collect()
}

fn wedge(unit: &Unit) -> Option<Finding> {
    let HelmSettings { install, upgrade, .. } = &unit.settings.helm;
    let leaves_no_failed_install = install.remediates_last_failure || install.retries < 0 || install.remedy.is_none();
    if leaves_no_failed_install || upgrade.remedy_after(1) != Some(Remedy::Rollback) {
        return None;
    }
    let message = "if the first install fails for good, Flux treats the next attempt as an upgrade; should that fail \
                   too, there is nothing to roll back to, and the release stalls with MissingRollbackTarget";
    let hint = "set `install.remediation.remediateLastFailure: true`, or `install.strategy.name: RetryOnFailure`";
    Some(blame_declaration(
        unit,
        Finding::warning(RULE.name, message).hint(hint),
        &path!["spec", "upgrade", "remediation"],
    ))
}
