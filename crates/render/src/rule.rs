//! The names of the rules that rendering reports under.

pub use sources::rule::*;

pub const ASSUMED: &str = "assumed";
pub const CYCLE: &str = "dependency-cycle";
pub const DUPLICATE: &str = "duplicate-unit";
pub const ENCRYPTED: &str = "encrypted";
pub const FORBIDDEN: &str = "forbidden";
pub const HELM: &str = "helm-template";
pub const KUSTOMIZE: &str = "kustomize-build";
pub const MISSING_DEPENDENCY: &str = "missing-dependency";
pub const NOT_RECONCILED: &str = "not-reconciled";
pub const REPEATED_OBJECT: &str = "repeated-object";
pub const UNKNOWN_FIELD: &str = "unknown-field";
pub const UNKNOWN_VALUES: &str = "unknown-values";
pub const VARIABLE: &str = "undefined-variable";
