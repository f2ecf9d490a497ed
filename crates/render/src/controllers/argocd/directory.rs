//! A source of plain manifests.

use std::path::Path;

use model::Object;
use model::json::Fields;
use sources::paths::has_extension;
use sources::{Failure, Located, Outcome, Tree, glob};

use crate::documents::{Document, manifests};
use crate::state::UnitBuilder;
use crate::tools::{plain, sops};

/// The objects of `folder`, by the `directory` settings of a source.
pub(crate) async fn read(
    builder: &mut UnitBuilder,
    tree: &Tree,
    folder: &Path,
    settings: &Document,
) -> Outcome<Vec<Object>> {
    let pattern =
        |key: &str| settings.value[key].text().map(glob::greedy).transpose().at(|| settings.get(key).place.here());
    let (include, exclude) = (pattern("include")?, pattern("exclude")?);
    let found = tree.files(folder, |name, is_folder| match is_folder {
        true => settings.value["recurse"].is_true(),
        false => {
            (manifests::is_manifest(name) || has_extension(name, &["jsonnet"]))
                && include.as_ref().is_none_or(|pattern| pattern.is_match(name))
                && !exclude.as_ref().is_some_and(|pattern| pattern.is_match(name))
        }
    })?;
    let mut objects = Vec::new();
    for file in found {
        if has_extension(&file.relative, &["jsonnet"]) {
            let name = tree.describe(&file.real);
            return Err(Failure::unknown(format!("`{name}` is Jsonnet, which is not evaluated")));
        }
        // Argo CD passes over files that do not look like manifests, whatever else is wrong with them.
        let bytes = tree.read(&file.real)?;
        let text = String::from_utf8_lossy(&bytes);
        if text.contains("+argocd:skip-file-rendering")
            || !["apiVersion", "kind", "metadata"].iter().all(|key| text.contains(key))
        {
            continue;
        }
        let (text, lines) = plain::read_text(builder, tree, &file.real, &settings.place).await?;
        let mut documents = manifests::documents(&text, &lines)?;
        documents.retain(|document| document.value.get("kind").is_some() || document.value.get("apiVersion").is_some());
        objects.extend(plain::objects(builder, documents)?);
    }
    sops::decrypt_embedded(builder, &mut objects).await?;
    Ok(objects)
}
