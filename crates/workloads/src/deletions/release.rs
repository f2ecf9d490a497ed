//! What tells an upgrade of a release from a new install, and from no change at all.

use render::{Package, Unit};
use serde::{Deserialize, Serialize};

use crate::appliers::helm::release_of;
use crate::json::Fields;

/// A release as it was installed. The inventory stores it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Installed {
    pub identity: Identity,
    pub chart: String,
    pub package: Option<Package>,
    /// A digest of its values.
    pub values: String,
}

impl Installed {
    pub fn of(unit: &Unit) -> Option<Self> {
        let release = release_of(unit)?;
        Some(Self {
            identity: Identity::of(unit)?,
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

/// If one of these changes, the release is uninstalled and installed anew. An empty one is unknown, or does not count.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    target_namespace: String,
    storage_namespace: String,
    name: String,
    chart: String,
}

/// One part of a release's identity that changes.
#[derive(Debug)]
pub(crate) struct ReleaseChange {
    pub what: &'static str,
    /// The key of a HelmRelease's `spec` that decides it.
    pub field: &'static str,
    pub old: String,
    pub new: String,
}

impl Identity {
    /// A HelmRelease tells most of it even when its chart is out of reach.
    fn of(unit: &Unit) -> Option<Self> {
        let release = release_of(unit);
        let declaration = unit.declaration.as_ref().map(|object| &object.value);
        let Some(declared) = declaration.filter(|declaration| declaration["kind"] == "HelmRelease") else {
            let (target_namespace, name) = (unit.namespace.clone(), release?.name.clone());
            return Some(Self { target_namespace, name, ..Self::default() });
        };
        let given = |pointer| Some(declared.text(pointer)).filter(|name| !name.is_empty());
        let own_namespace = declared.text("/metadata/namespace");
        let in_place = declared.text("/spec/upgrade/chartNameChangeStrategy") == "InPlaceUpdate";
        Some(Self {
            target_namespace: given("/spec/targetNamespace").unwrap_or(own_namespace).to_owned(),
            storage_namespace: given("/spec/storageNamespace").unwrap_or(own_namespace).to_owned(),
            name: match (given("/spec/releaseName"), given("/spec/targetNamespace")) {
                (Some(name), _) => name.to_owned(),
                (None, Some(target)) => format!("{target}-{}", declared.text("/metadata/name")),
                (None, None) => declared.text("/metadata/name").to_owned(),
            },
            chart: release.filter(|_| !in_place).map(|release| release.chart_name.clone()).unwrap_or_default(),
        })
    }

    pub fn changes(&self, next: &Self) -> Vec<ReleaseChange> {
        let parts = [
            ("target namespace", "targetNamespace", &self.target_namespace, &next.target_namespace),
            ("storage namespace", "storageNamespace", &self.storage_namespace, &next.storage_namespace),
            ("release name", "releaseName", &self.name, &next.name),
            ("chart name", "chart", &self.chart, &next.chart),
        ];
        let changed = parts.into_iter().filter(|(.., old, new)| old != new && !old.is_empty() && !new.is_empty());
        changed
            .map(|(what, field, old, new)| ReleaseChange { what, field, old: old.clone(), new: new.clone() })
            .collect()
    }
}

/// Why the release of `old` is uninstalled before that of `new` is installed; empty if it is upgraded.
pub(crate) fn release_changes(old: &Unit, new: &Unit) -> Vec<ReleaseChange> {
    Identity::of(old).zip(Identity::of(new)).map(|(old, new)| old.changes(&new)).unwrap_or_default()
}
