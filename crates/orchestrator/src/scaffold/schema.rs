//! The copy of the JSON Schema beside the project file, by which editors complete and check it without a network.

use std::path::Path;

use checkout::read_within;
use engine::Finding;
use project::{Project, json_schema};
use serde_json::Value;

/// Not `.json`: Argo CD takes each such file in an application's folder for a manifest, and fails on it.
pub(super) const FILE: &str = "hullwright.schema.jsonc";

/// The comment that points yaml-language-server at the copy.
pub(super) fn modeline() -> String {
    format!("# yaml-language-server: $schema=./{FILE}\n")
}

/// What `hullwright schema` prints.
pub(super) fn text() -> String {
    format!("{:#}\n", json_schema())
}

/// A warning if the project has a copy that differs from this hullwright's schema in more than its layout.
pub(crate) fn stale_schema(project: &Project) -> Option<Finding> {
    let copy = read_within(&project.root, Path::new(FILE)).ok()?;
    let copy: Option<Value> = serde_json::from_str(copy.trim_start_matches('\u{feff}')).ok();
    (copy != Some(json_schema())).then(|| {
        Finding::warning("project-file", format!("{FILE} is not this hullwright's schema, and may mislead editors"))
            .hint(format!("run `hullwright schema > {FILE}` in the project's folder"))
    })
}
