//! How to render.

use std::path::PathBuf;

use sources::LockMode;

/// How to render. SOPS files are decrypted only for a project whose secrets are read: see [`Project::with_secrets`].
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Flux or Argo CD entry points, from the project's folder, to render in place of its workloads.
    pub entries: Vec<PathBuf>,
    /// More URLs that mean this checkout.
    pub repositories: Vec<String>,
    /// A folder of charts, packed or not, that are matched by name and version before any download.
    pub charts: Option<PathBuf>,
    /// Whether the repository may name git repositories on this host, and its charts' schemas other documents.
    pub trust: bool,
    /// Whether the user has asked to see secrets, so that nothing is done to find what is made from them.
    pub show_secrets: bool,
    /// The server's version. By default, the project's.
    pub kubernetes_version: Option<semver::Version>,
    /// What the server serves, as `group/version` and `group/version/Kind`. By default, the built-in APIs and
    /// those that the units install.
    pub api_versions: Vec<String>,
    /// ConfigMaps and Secrets of a live cluster, for those that the repository lacks. With this, nothing is cached.
    pub live_objects: Option<Vec<serde_json::Value>>,
    /// What happens to `hullwright.lock`.
    pub lock: LockMode,
}
