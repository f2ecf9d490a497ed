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
pub mod footprint;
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
mod paths;
mod render;
mod renderer;
mod session;
mod sops;
mod trace;
mod tree;
mod workload;

pub use fetch::{LOCK_FILE, remotes};
pub use gitops::settings::reads_secrets;
pub use gitops::{EntryPoint, entry_points};
pub use helm::{post_render, unused_values};
pub use mask::mask_secrets;
pub use render::{LockMode, Options, Rendered, render};
