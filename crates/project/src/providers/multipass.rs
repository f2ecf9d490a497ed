//! The `multipass` provider's settings.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// Virtual machines on this host, through Multipass.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MultipassProvider {
    /// The path of its command. By default, `multipass` in `PATH`.
    pub program: Option<PathBuf>,
}
