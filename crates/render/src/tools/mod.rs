//! From files to objects, by the real helm, kustomize and sops.

mod command;
pub(crate) mod go_template;
pub(crate) mod helm;
pub(crate) mod kustomize;
pub(crate) mod plain;
pub(crate) mod sops;
