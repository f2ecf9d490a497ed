//! The kustomization file, and the edits that a controller makes to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use model::json::Fields;
use serde_json::{Value, json};
use sources::{Outcome, Tree};
use yaml::path;

use super::references::is_key;
use crate::documents::{Document, Lines, Place, json, manifests};
use crate::rule;

/// The names that a kustomization file may have.
pub(super) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub(crate) fn is_kustomization(file: &Path) -> bool {
    FILE_NAMES.iter().any(|name| file.ends_with(name))
}

/// The kustomization file of `folder`, if it has one.
pub(crate) fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub(super) fn read_kustomization(tree: &Tree, folder: &Path, file: &Path, named_at: &Place) -> Outcome<Document> {
    let real = tree.resolve(folder, file.file_name().unwrap_or_default())?;
    let lines = Lines::of(tree, &real, named_at);
    let mut written = manifests::mapping(manifests::as_text(&tree.read(&real)?, &lines)?, &lines)?;
    // Flux accepts a file that lists nothing; kustomize alone calls it empty.
    if !written.value.entries().any(|(key, value)| is_key(key, "resources") && !value.is_null()) {
        written.value["resources"] = json!([]);
    }
    Ok(written)
}

/// `own` with a controller's `edits`, each of which keeps its place.
pub(super) fn edited(own: &Document, edits: Document) -> Document {
    let mut base = own.clone();
    // An image or replica count of the same name is replaced, not added to.
    let mut kept = BTreeMap::new();
    for (key, more) in edits.value.entries().filter(|(_, more)| !more.items().is_empty()) {
        let replaced = |item: &Value| {
            ["images", "replicas"].contains(&key.as_str()) && more.items().iter().any(|new| new["name"] == item["name"])
        };
        let items = own.value[key].items().iter().enumerate().filter(|(_, item)| !replaced(item));
        let (indexes, items): (Vec<_>, Vec<_>) = items.map(|(index, item)| (index, item.clone())).unzip();
        base.value[key] = items.into_iter().chain(more.items().iter().cloned()).collect();
        kept.insert(key.clone(), indexes);
    }
    for (key, value) in edits.value.entries().filter(|(_, value)| !value.is_array()) {
        json::merge(&mut base.value[key], value);
    }
    let own = own.place.clone();
    let place = Place::new(move |path| match path {
        [yaml::Segment::Key(key), yaml::Segment::Index(index), rest @ ..] if kept.contains_key(key) => {
            let (place, index) =
                kept[key].get(*index).map_or_else(|| (&edits.place, index - kept[key].len()), |index| (&own, *index));
            place.of(&[&path![key, index], rest].concat())
        }
        [_, ..] if edits.value.at(&path[..path.len().min(2)]).is_some() => edits.place.of(path),
        _ => own.of(path),
    });
    Document { value: base.value, place }
}

/// A controller's `components`, without those that `folder` lacks if it has `ignoreMissingComponents`.
pub(crate) fn components(settings: &Value, tree: &Tree, folder: &Path) -> Vec<Value> {
    let is_missing = |name: &str| tree.resolve(folder, name).is_err_and(|failure| failure.is(rule::MISSING_FILE));
    let is_ignored = |one: &Value| settings["ignoreMissingComponents"].is_true() && one.text().is_some_and(is_missing);
    settings["components"].items().iter().filter(|one| !is_ignored(one)).cloned().collect()
}

/// A controller's `patches`, with nothing in them that names a file.
pub(crate) fn inline_patches(patches: &Document) -> Outcome<Vec<Value>> {
    let inline = |patch: Document| {
        let Some(text) = patch.value["patch"].text() else {
            return Err(patch.invalid("a patch needs its text in `patch`"));
        };
        manifests::check_aliases(text, &patch.get("patch").inner_lines())?;
        Ok(serde_json::json!({"patch": text, "target": patch.value["target"]}))
    };
    patches.items().into_iter().map(inline).collect()
}
