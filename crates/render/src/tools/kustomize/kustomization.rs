//! The kustomization file, and the edits that a controller makes to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use model::json::Fields;
use serde_json::Value;
use sources::{Failure, Outcome, Tree};
use yaml::path;

use super::references::is_key;
use crate::documents::{Document, Lines, Place, json, manifests};
use crate::rule;

/// The names that a kustomization file may have.
pub(super) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Who runs kustomize.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller<'a> {
    /// It renders no `helmCharts`.
    Flux {
        merges_images: bool,
    },
    /// With the `kubeVersion` and `apiVersions` that a source gives for `helmCharts`.
    ArgoCd {
        capabilities: &'a Value,
    },
    Hullwright,
}

pub(crate) fn is_kustomization(file: &Path) -> bool {
    FILE_NAMES.iter().any(|name| file.ends_with(name))
}

/// The kustomization file of `folder`, if it has one.
pub(crate) fn file_in(tree: &Tree, folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| tree.has_file(file))
}

pub(crate) fn read_kustomization(tree: &Tree, folder: &Path, file: &Path, named_at: &Place) -> Outcome<Document> {
    let real = tree.resolve(folder, file.file_name().unwrap_or_default())?;
    let lines = Lines::of(tree, &real, named_at);
    manifests::mapping(manifests::as_text(&manifests::from_utf16(&tree.read(&real)?), &lines)?, &lines)
}

/// Refuses a file that sets nothing, as kustomize does. An empty list is enough for it.
pub(super) fn require_content(file: &Document) -> Outcome<()> {
    let is_setting = |key: &str| !is_key(key, "apiVersion") && !is_key(key, "kind");
    if file.value.entries().any(|(key, value)| is_setting(key) && !value.is_null() && value != "") {
        return Ok(());
    }
    let failure = Failure::broken(rule::KUSTOMIZE, "kustomize refuses a kustomization file that is empty");
    Err(failure.hint("write `resources: []`").at(file.place.here()))
}

/// The entry of `images` that `caller` makes of `new`, if the file has `old` for the same name.
fn image(caller: Caller<'_>, old: &Value, new: &Value) -> Value {
    let is_kept = |key: &str| match caller {
        Caller::Flux { merges_images } => {
            let together: &[&str] = if key == "newName" { &["newName"] } else { &["newTag", "digest"] };
            merges_images && (key == "tagSuffix" || together.iter().all(|key| new[key].given().is_none()))
        }
        _ => new[key] == "*",
    };
    let parts = ["newName", "newTag", "digest", "tagSuffix"].map(|key| (key, if is_kept(key) { old } else { new }));
    let parts = parts.into_iter().chain([("name", new)]).map(|(key, from)| (key, from[key].clone()));
    parts.filter(|(_, value)| !value.is_null()).collect()
}

/// `own` with a controller's `edits`, each of which keeps its place.
pub(super) fn edited(own: &Document, edits: Document, caller: Caller<'_>) -> Document {
    let mut base = own.clone();
    // An image or replica count of the same name is replaced, not added to.
    let mut kept = BTreeMap::new();
    for (key, more) in edits.value.entries().filter(|(_, more)| !more.items().is_empty()) {
        let is_same = |old: &Value, new: &Value| match key.as_str() {
            "images" | "replicas" => old["name"] == new["name"],
            "components" => matches!(caller, Caller::ArgoCd { .. }) && old == new,
            key => key == "buildMetadata",
        };
        let written = own.value[key].items();
        let items = written.iter().enumerate().filter(|(_, old)| !more.items().iter().any(|new| is_same(old, new)));
        let (indexes, items): (Vec<_>, Vec<_>) = items.map(|(index, item)| (index, item.clone())).unzip();
        let added = more.items().iter().map(|new| match key.as_str() {
            "images" => image(caller, written.iter().find(|old| is_same(old, new)).unwrap_or(&Value::Null), new),
            _ => new.clone(),
        });
        base.value[key] = items.into_iter().chain(added).collect();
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
