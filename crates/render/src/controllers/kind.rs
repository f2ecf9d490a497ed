//! The kinds of object that a controller turns into more objects.

use model::UnitId;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Kustomization,
    HelmRelease,
    ResourceSet,
    Application,
    ApplicationSet,
}

impl Kind {
    pub fn of(object: &Value) -> Option<Self> {
        match (object["apiVersion"].as_str()?.split_once('/')?.0, object["kind"].as_str()?) {
            ("kustomize.toolkit.fluxcd.io", "Kustomization") => Some(Self::Kustomization),
            ("helm.toolkit.fluxcd.io", "HelmRelease") => Some(Self::HelmRelease),
            ("fluxcd.controlplane.io", "ResourceSet") => Some(Self::ResourceSet),
            ("argoproj.io", "Application") => Some(Self::Application),
            ("argoproj.io", "ApplicationSet") => Some(Self::ApplicationSet),
            _ => None,
        }
    }

    pub fn id(self, namespace: &str, name: &str) -> UnitId {
        format!("{self:?}/{namespace}/{name}").into()
    }

    pub fn is_flux(self) -> bool {
        matches!(self, Self::Kustomization | Self::HelmRelease | Self::ResourceSet)
    }
}
