//! Plain manifests and values files, decrypted if need be.

use std::path::Path;

use model::Object;
use sources::paths::is_hidden;
use sources::{Located, Outcome, Tree};
use yaml::path;

use super::sops;
use crate::documents::{Document, Lines, Place, manifests};
use crate::state::UnitBuilder;

/// The text of a file, decrypted if need be, and its lines.
pub(crate) async fn read_text(
    builder: &mut UnitBuilder,
    tree: &Tree,
    file: &Path,
    named_at: &Place,
) -> Outcome<(String, Lines)> {
    let lines = Lines::of(tree, file, named_at);
    let bytes = manifests::from_utf16(&tree.read(file).at(|| named_at.here())?).into_owned();
    let bytes = sops::decrypt(builder, bytes, file, &lines).await?;
    builder.reading.spend(bytes.len()).at(|| named_at.here())?;
    Ok((manifests::as_text(&bytes, &lines)?.to_owned(), lines))
}

/// The objects among `documents`, all of which must be objects.
pub(crate) fn objects(builder: &mut UnitBuilder, documents: Vec<Document>) -> Outcome<Vec<Object>> {
    let checked = manifests::flatten(documents).into_iter().map(|document| {
        manifests::require_object(&document.value).at(|| document.place.of(&path!["metadata", "name"]))?;
        builder.count_object(&document.value).at(|| document.place.here())?;
        builder.depends_on(document.value.to_string());
        Ok(Object::traced(document.value, move |_, field| document.place.of(field)))
    });
    checked.collect()
}

/// The objects of one file, or of all manifest files below a folder.
pub(crate) async fn read_objects(
    builder: &mut UnitBuilder,
    tree: &Tree,
    path: &Path,
    named_at: &Place,
) -> Outcome<Vec<Object>> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let project_file = builder.renderer.project.root.join(project::FILE_NAME);
        let found =
            tree.files(path, |name, is_folder| !is_hidden(name) && (is_folder || manifests::is_manifest(name)))?;
        files = found.into_iter().map(|found| found.real).filter(|file| *file != project_file).collect();
    }
    let mut all = Vec::new();
    for file in files {
        let (text, lines) = read_text(builder, tree, &file, named_at).await?;
        all.extend(objects(builder, manifests::documents(&text, &lines)?)?);
    }
    sops::decrypt_embedded(builder, &mut all).await?;
    Ok(all)
}
