//! What Flux and Argo CD make of one Kustomization, HelmRelease, Application or ApplicationSet.

pub(crate) mod argocd;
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
pub(crate) use declared::Declared;
pub(crate) use flux_version::FluxVersion;
pub(crate) use index::{Index, Indexed};
pub(crate) use kind::Kind;
pub(crate) use switches::{Switch, Switches};
