//! Kustomize builds.
//!
//! With the settings that Flux uses, kustomize reads any path and fetches any URL. So it never sees the
//! repository: `build` copies what a build needs, and rewrites each reference to name the copy.

mod build;
mod charts;
mod flux_rewrite;
mod generate;
mod kustomization;
mod metadata;
mod openapi;
mod overlay;
mod plugins;
pub(crate) mod references;
mod run;
mod stager;
mod text;
mod trace;

pub(crate) use build::{Build, Built};
pub(crate) use kustomization::{Caller, components, file_in, inline_patches, is_kustomization, read_kustomization};
pub(crate) use metadata::{add_metadata, take_annotation, with_metadata};
pub(crate) use overlay::Overlay;
pub(crate) use run::build_files;
