//! What Flux and Argo CD make of one Kustomization, HelmRelease, Application or ApplicationSet.

pub(crate) mod argocd;
pub(crate) mod constraints;
mod context;
mod declared;
pub(crate) mod fields;
pub(crate) mod flux;
mod flux_version;
mod index;
mod kind;
mod selector;
pub(crate) mod settings;
mod switches;

pub(crate) use context::Context;
pub(crate) use declared::{Declared, Generator};
pub(crate) use flux_version::FluxVersion;
pub(crate) use index::{Index, Indexed};
pub(crate) use kind::Kind;
pub(crate) use switches::{Switch, Switches};

/// The controller that `object` installs, with its major and minor version.
pub fn controller_version(object: &serde_json::Value) -> Option<(model::EntryKind, (u64, u64))> {
    let flux = FluxVersion::installed_by(object).map(|version| (model::EntryKind::Flux, (2, version.minor())));
    flux.or_else(|| Some((model::EntryKind::ArgoCd, argocd::version(object)?)))
}
