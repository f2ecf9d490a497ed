//! How Helm sends a release's objects. Helm 4 keeps to the way of the revision before, which may be Helm 3's.

use anyhow::Result;
use api::Cluster;
use model::{HelmAction, ReleaseId, Unit};
use project::ApplierKind;

use super::History;

pub(super) struct Method<'a> {
    unit: &'a Unit,
    action: &'a HelmAction,
    pub is_server_side: bool,
}

impl<'a> Method<'a> {
    /// That of the next install or upgrade.
    pub async fn of_deployment(cluster: &Cluster, unit: &'a Unit, id: &ReleaseId, history: &History) -> Result<Self> {
        let action = unit.settings.helm.action(history.is_installed());
        let is_server_side = unit.applier.kind == ApplierKind::Helm4
            && (!history.is_installed()
                || action.turns_server_side
                || history.was_server_side(cluster, id, None).await?);
        Ok(Self { unit, action, is_server_side })
    }

    pub async fn of_rollback(cluster: &Cluster, unit: &'a Unit, id: &ReleaseId, revision: u64) -> Result<Self> {
        let (action, history) = (&unit.settings.helm.rollback, History::read(cluster, id).await?);
        let is_server_side = unit.applier.kind == ApplierKind::Helm4
            && (action.turns_server_side || history.was_server_side(cluster, id, Some(revision)).await?);
        Ok(Self { unit, action, is_server_side })
    }

    pub fn flags(&self) -> impl Iterator<Item = &'static str> + use<> {
        let (is_helm4, replaces) =
            (self.unit.applier.kind == ApplierKind::Helm4, self.action.replaces && !self.is_server_side);
        let switches = [
            ("--server-side=true", self.is_server_side),
            ("--force-conflicts", self.is_server_side && self.unit.applier.force_conflicts),
            (if is_helm4 { "--force-replace" } else { "--force" }, replaces),
        ];
        switches.into_iter().filter(|(_, on)| *on).map(|(switch, _)| switch)
    }
}
