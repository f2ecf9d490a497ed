//! What tells an upgrade of a release from a new install, and from no change at all.

use serde::{Deserialize, Serialize};

use crate::{HelmSettings, Package, ReleaseIdentity, Unit};

/// A release as it was installed. The inventory stores it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Installed {
    pub identity: ReleaseIdentity,
    pub chart: String,
    pub package: Option<Package>,
    /// A digest of its values.
    pub values: String,
}

impl Installed {
    /// That of `unit`, if Helm applies it.
    pub fn of(unit: &Unit) -> Option<Self> {
        let release = unit.release()?;
        Some(Self {
            identity: identity(unit)?,
            chart: release.chart_name.clone(),
            package: release.package.clone(),
            values: engine::sha256(release.values.to_string()),
        })
    }

    /// Whether Flux goes on with this chart, although `next` has an edited one.
    pub fn hides(&self, next: &Self) -> bool {
        let packages = self.package.as_ref().zip(next.package.as_ref());
        packages.is_some_and(|(old, new)| old.revision == new.revision && old.content != new.content)
    }
}

/// One part of a release's identity that changes.
#[derive(Debug)]
pub struct ReleaseChange {
    pub what: &'static str,
    /// The key of a HelmRelease's `spec` that decides it.
    pub field: &'static str,
    pub old: String,
    pub new: String,
}

/// A HelmRelease tells most of it even when its chart is out of reach.
fn identity(unit: &Unit) -> Option<ReleaseIdentity> {
    let release = unit.release();
    let HelmSettings { identity, renames_chart_in_place, .. } = &unit.settings.helm;
    let Some(declared) = identity.clone() else {
        let (target_namespace, name) = (unit.namespace.clone(), release?.name.clone());
        return Some(ReleaseIdentity { target_namespace, name, ..ReleaseIdentity::default() });
    };
    let chart = release.filter(|_| !renames_chart_in_place).map(|release| release.chart_name.clone());
    Some(ReleaseIdentity { chart: chart.unwrap_or_default(), ..declared })
}

pub(super) fn identity_changes(old: &ReleaseIdentity, next: &ReleaseIdentity) -> Vec<ReleaseChange> {
    let parts = [
        ("target namespace", "targetNamespace", &old.target_namespace, &next.target_namespace),
        ("storage namespace", "storageNamespace", &old.storage_namespace, &next.storage_namespace),
        ("release name", "releaseName", &old.name, &next.name),
        ("chart name", "chart", &old.chart, &next.chart),
    ];
    let changed = parts.into_iter().filter(|(.., old, new)| old != new && !old.is_empty() && !new.is_empty());
    changed.map(|(what, field, old, new)| ReleaseChange { what, field, old: old.clone(), new: new.clone() }).collect()
}

/// Why the release of `old` is uninstalled before that of `new` is installed; empty if it is upgraded.
pub fn release_changes(old: &Unit, new: &Unit) -> Vec<ReleaseChange> {
    identity(old).zip(identity(new)).map(|(old, new)| identity_changes(&old, &new)).unwrap_or_default()
}
