//! A source of plain manifests.

use std::path::Path;

use model::Object;
use model::json::Fields;

use crate::failure::{Failure, Located, Outcome};
use crate::paths::has_extension;
use crate::session::Job;
use crate::trace::Written;
use crate::tree::Tree;
use crate::{glob, manifests, sops};

/// The objects of `folder`, by the `directory` settings of a source.
pub(crate) async fn read(job: &mut Job, tree: &Tree, folder: &Path, settings: &Written) -> Outcome<Vec<Object>> {
    let pattern =
        |key: &str| settings.value[key].text().map(glob::greedy).transpose().at(|| settings.get(key).place.here());
    let (include, exclude) = (pattern("include")?, pattern("exclude")?);
    let found = tree.walk(folder, |name, is_folder| match is_folder {
        true => settings.value["recurse"].is_true(),
        false => {
            (has_extension(name, &manifests::EXTENSIONS) || has_extension(name, &["jsonnet"]))
                && include.as_ref().is_none_or(|pattern| pattern.is_match(name))
                && !exclude.as_ref().is_some_and(|pattern| pattern.is_match(name))
        }
    })?;
    let mut objects = Vec::new();
    for file in found.into_iter().filter(|found| !found.is_folder) {
        if has_extension(&file.relative, &["jsonnet"]) {
            return Err(Failure::unknown(format!(
                "`{}` is Jsonnet, which is not evaluated",
                tree.describe(&file.real)
            )));
        }
        // Argo CD passes over files that do not look like manifests, whatever else is wrong with them.
        let bytes = tree.read(&file.real)?;
        let text = String::from_utf8_lossy(&bytes);
        if text.contains("+argocd:skip-file-rendering")
            || !["apiVersion", "kind", "metadata"].iter().all(|key| text.contains(key))
        {
            continue;
        }
        let (text, lines) = manifests::read(job, tree, &file.real, &settings.place).await?;
        let mut documents = manifests::documents(&text, &lines)?;
        documents.retain(|document| document.value.get("kind").is_some() || document.value.get("apiVersion").is_some());
        objects.extend(manifests::objects(job, documents)?);
    }
    sops::open_embedded(job, &mut objects).await?;
    Ok(objects)
}
