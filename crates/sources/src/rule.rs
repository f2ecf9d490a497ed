//! The names of the rules that reading and fetching report under.
#![expect(missing_docs, reason = "`docs/reference/rules.md` explains each")]

pub const INVALID: &str = "invalid-declaration";
pub const LIMIT: &str = "too-large";
pub const LOCK: &str = "lock-file";
pub const MISSING_FILE: &str = "missing-file";
pub const MISSING_SOURCE: &str = "missing-source";
pub const NOT_RENDERED: &str = "not-rendered";
pub const RENDER: &str = "render-failed";
pub const UNSAFE: &str = "unsafe-reference";
pub const YAML: &str = "invalid-yaml";
