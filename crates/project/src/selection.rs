//! Which file, and which variant of it, is meant.

/// The project file's name.
pub const FILE_NAME: &str = "hullwright.yaml";
/// The environment when `--env` names none.
pub const DEFAULT_ENVIRONMENT: &str = "default";

/// Which variant of a project is meant.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// `--env`.
    pub environment: Option<String>,
    /// `--var`.
    pub vars: Vec<(String, String)>,
}
