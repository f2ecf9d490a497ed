//! YAML and JSON documents, with the line of each field.

pub(crate) mod json;
pub(crate) mod manifests;
pub(crate) mod shape;
mod trace;

pub(crate) use trace::{Document, Lines, Place, agrees, align, existing, same_identity};
