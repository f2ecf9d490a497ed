//! The kustomization file that Flux generates for a folder without one.

use std::path::Path;

use serde_json::json;
use sources::Outcome;
use sources::paths::has_extension;

use super::kustomization::file_in;
use super::stager::Root;
use crate::documents::{Document, Place};
use crate::state::Renderer;

/// The kustomization that Flux writes for a folder without one: every manifest, and every folder that has one.
pub(super) fn kustomization(renderer: &Renderer, root: &Root, named_at: &Place) -> Outcome<Document> {
    let project_file = renderer.project.root.join(project::FILE_NAME);
    let is_base = |folder: &Path| file_in(&root.tree, folder).is_some();
    let found = root.tree.walk(&root.folder, |name, is_folder| {
        let path = root.folder.join(name);
        let is_manifest = || has_extension(name, &["yaml", "yml"]) && path != project_file;
        !path.parent().is_some_and(is_base) && (is_folder || is_manifest())
    })?;
    let taken = found.iter().filter(|found| !found.is_folder || is_base(&root.folder.join(&found.relative)));
    let resources: Vec<_> = taken.map(|found| format!("./{}", found.relative.display())).collect();
    Ok(Document { value: json!({"resources": resources}), place: named_at.pinned() })
}
