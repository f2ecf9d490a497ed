//! Turns Flux, Argo CD, Helm, Kustomize and SOPS files into units of objects.
//!
//! [`render`] is the way in. The repository is untrusted: every file is read through a `Tree`, and helm and
//! kustomize see only copies of what was vetted.

mod addons;
mod argocd;
mod cache;
mod failure;
mod fetch;
mod files;
mod flux;
mod footprint;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod gitops;
mod glob;
mod helm;
mod json;
mod kustomize;
mod limits;
mod manifests;
mod mask;
mod memo;
mod object;
mod paths;
mod provenance;
mod pruning;
mod render;
mod renderer;
mod session;
mod sops;
mod trace;
mod tree;
mod unit;
mod workload;

pub use fetch::{LOCK_FILE, remotes};
pub use footprint::Inputs;
pub use gitops::{EntryKind, EntryPoint, entry_points};
pub use helm::{ChartRender, PostRenderers, unused_values};
pub use mask::mask_secrets;
pub use object::{Object, ObjectKey};
pub use provenance::{Provenance, lines_of, mask_lines};
pub use pruning::{KeepMarks, Pruner, Pruning, Removal, generator};
pub use render::{LockMode, Options, render};
pub use unit::{Applier, Content, CrdPolicy, DEFAULT_CLUSTER, GitOps, Package, Release, Rendered, Unit};
