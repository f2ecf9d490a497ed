//! Where nodes get Kubernetes from.

use indexmap::IndexMap;
use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::UPSTREAM_KUBERNETES;

/// A source of Kubernetes for nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Artifacts {
    /// The Kubernetes project's binaries, pushed over SSH, and its images, pulled by the nodes.
    Upstream,
    /// Images assembled from conda-forge and Debian packages, pushed over SSH.
    Packages,
}

/// Stand-ins for the places that binaries and images come from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Mirrors {
    /// The URL of a copy of the Kubernetes project's releases, with `v<version>/bin/linux/…` below it.
    pub binaries: Option<String>,
    /// For each registry, the URL of one that nodes ask first.
    pub images: IndexMap<String, String>,
}

impl Artifacts {
    /// The version of a new cluster whose project file names none.
    pub fn default_version(self) -> Version {
        match self {
            Self::Upstream => UPSTREAM_KUBERNETES,
            Self::Packages => crate::DEFAULT_KUBERNETES,
        }
    }
}
