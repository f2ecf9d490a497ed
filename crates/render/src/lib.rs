//! Turns Flux, Argo CD, Helm, Kustomize and SOPS files into units of objects.
//!
//! [`render`] is the way in. The repository is untrusted: every file is read through a [`sources::Tree`], and helm
//! and kustomize see only copies of what was checked.
//!
//! Each module uses only those before it: `rule`, `documents`, `charts`, `state`, `tools`, `controllers`, `inputs`,
//! `workload`, `entry_points`, `addons`, `pipeline`.

mod addons;
mod charts;
mod controllers;
mod documents;
mod entry_points;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
pub mod inputs;
mod pipeline;
mod rule;
mod state;
mod tools;
mod workload;

pub use controllers::constraints::{unevaluated, violations};
pub use controllers::controller_version;
pub use controllers::flux::post_render;
pub use controllers::settings::reads_secrets;
pub use entry_points::{EntryPoint, entry_points};
pub use inputs as footprint;
pub use pipeline::mask::mask_secrets;
pub use pipeline::{Rendered, render, render_first, render_second};
pub use sources::{LOCK_FILE, LockMode, remotes};
pub use state::{Options, Twins};
pub use tools::helm::{UsedChart, unused_values, used_charts};
pub use tools::sops::CIPHERTEXT;
