//! From a built object, or from kustomize's complaint, back to the files that went in.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use engine::Location;
use model::json::Fields;
use serde_json::Value;
use yaml::{Segment, path};

use super::overlay::{Overlay, is_changed};
use crate::failure::{Failure, Located, rule};
use crate::manifests;
use crate::paths::normalize;
use crate::trace::{Lines, Place, Written, existing};

/// A file or an inline text, which is parsed only if a field is traced to it.
pub(super) struct Text {
    pub content: String,
    pub lines: Lines,
    documents: OnceLock<Vec<Written>>,
    /// The positions of the documents.
    by_name: OnceLock<HashMap<String, Vec<usize>>>,
}

impl Text {
    pub fn new(content: String, lines: Lines) -> Self {
        Self { content, lines, documents: OnceLock::new(), by_name: OnceLock::new() }
    }

    pub fn documents(&self) -> &[Written] {
        self.documents
            .get_or_init(|| manifests::flatten(manifests::documents(&self.content, &self.lines).unwrap_or_default()))
    }

    /// The document that `object` was made from. One that kept its name is found without a look at the others.
    fn source_of(&self, object: &Value) -> Option<&Written> {
        let documents = self.documents();
        let by_name = self.by_name.get_or_init(|| {
            let mut positions = HashMap::<_, Vec<_>>::new();
            for (position, document) in documents.iter().enumerate() {
                positions.entry(name_of(&document.value).to_owned()).or_default().push(position);
            }
            positions
        });
        let namesakes = by_name.get(name_of(object)).into_iter().flatten().map(|&position| &documents[position]);
        most_alike(namesakes, object).or_else(|| most_alike(documents.iter(), object))
    }
}

/// What went into one build.
#[derive(Default)]
pub(super) struct Sources {
    /// The folder that was built, among the staged files.
    pub top: PathBuf,
    /// What names that folder.
    pub place: Option<Place>,
    pub resources: BTreeMap<PathBuf, Text>,
    pub settings: Vec<Text>,
    /// In the order in which they act: bases first.
    pub overlays: Vec<Overlay>,
}

impl Sources {
    pub fn yaml_texts(&self) -> impl Iterator<Item = &Text> {
        let patches = self.overlays.iter().flat_map(Overlay::patches).map(|(_, text)| text);
        self.resources.values().chain(&self.settings).chain(patches)
    }

    fn here(&self) -> Location {
        let top = self.overlays.last().map(Overlay::here);
        top.or_else(|| self.place.as_ref().map(Place::here)).unwrap_or_else(|| Location::new(&self.top, 1))
    }

    /// The last thing that set `field` of `object`. `origin` is kustomize's note of where the object started.
    pub fn locate(&self, origin: Option<&str>, object: &Value, field: &[Segment]) -> Location {
        let origin = origin.and_then(|text| yaml::parse_one(text).ok()).map(|node| node.to_json()).unwrap_or_default();
        let staged = |key: &str| origin[key].text().map(|path| normalize(&self.top.join(path)));
        let generated_in = staged("configuredIn");
        let base = match staged("path").and_then(|file| self.resources.get(&file)) {
            Some(text) => text.source_of(object),
            None if generated_in.is_none() => most_alike(self.resources.values().flat_map(Text::documents), object),
            None => None,
        };
        let present = existing(object, field);
        if let Some(base) = base.filter(|base| !is_changed(object, &base.value, present)) {
            return base.nearest(object, field);
        }
        let name_only = serde_json::json!({"metadata": {"name": object["metadata"]["name"]}});
        let written = base.map_or(&name_only, |base| &base.value);
        // A mapping or list belongs to the file that opened it, unless a patch brought all of it.
        let is_own_part = object.at(present).is_some_and(|part| part.scalar().is_none())
            && base.is_some_and(|base| crate::trace::align(object, &base.value, present).len() == present.len());
        let overlays = || self.overlays.iter().rev();
        let by_overlay = overlays().find_map(|overlay| {
            let found = overlay.supplies(object, written, present);
            let replaces_all = || object.at(present).is_some_and(Value::is_array);
            found
                .filter(|_| !is_own_part || replaces_all())
                .or_else(|| overlay.generates(object, present, true).filter(|_| base.is_none()))
        });
        let generator = || {
            let own =
                overlays().filter(|overlay| generated_in.as_deref().and_then(Path::parent) == Some(&overlay.folder));
            own.chain(overlays()).find_map(|overlay| {
                overlay.generates(object, present, false).or_else(|| overlay.inflates(object, field))
            })
        };
        by_overlay
            .or_else(|| base.map(|base| base.nearest(object, field)))
            .or_else(generator)
            .unwrap_or_else(|| self.here())
    }

    /// Gives kustomize's complaint the line that it is most likely about.
    pub fn explain(&self, failure: Failure) -> Failure {
        let Failure::Unit(finding) = &failure else { return failure };
        if !failure.is(rule::KUSTOMIZE) {
            return failure;
        }
        let message = finding.message.clone();
        for text in self.yaml_texts() {
            if let Err(own) = manifests::documents(&text.content, &text.lines) {
                return own;
            }
        }
        for document in self.resources.values().flat_map(Text::documents).filter(|_| message.contains("missing ")) {
            if let Err(own) = manifests::require_object(&document.value).at(|| document.place.here()) {
                return own;
            }
        }
        let repeated_key = || {
            let key = message.split_once("mapping key \"")?.1.split('"').next()?;
            self.yaml_texts().find_map(|text| {
                let nodes = yaml::parse_all(&text.content).ok()?;
                Some(text.lines.at(nodes.iter().find_map(|node| second_use(node, key))?))
            })
        };
        let patch = || {
            let patches = self.overlays.iter().flat_map(Overlay::patches).flat_map(|(_, text)| text.documents());
            patches.filter(|_| message.to_lowercase().contains("patch") || message.contains("operation")).find_map(
                |patch| {
                    let names = |part: &Value| part.text().is_some_and(|text| message.contains(text));
                    let operation = patch.items().into_iter().find(|operation| names(&operation.value["path"]));
                    let aimed = names(&patch.value["kind"]) && names(&patch.value["metadata"]["name"]);
                    operation
                        .map(|operation| operation.place.here())
                        .or(aimed.then(|| patch.place.of(&path!["metadata", "name"])))
                },
            )
        };
        let setting = || {
            self.overlays.iter().find_map(|overlay| {
                let mut found = None;
                model::json::walk(&overlay.settings.value, &mut |path, value| {
                    let is_unknown = matches!(path.last(), Some(Segment::Key(key)) if message.contains(&format!("unknown field \"{key}\"")));
                    let is_named = value.text().is_some_and(|text| message.contains(&format!("from \
                     './{}'", text.trim_start_matches("./"))));
                    if is_unknown || is_named {
                        found = Some(overlay.settings.place.of(path));
                    }
                });
                found
            })
        };
        let location = repeated_key().or_else(patch).or_else(setting);
        failure.at(location.unwrap_or_else(|| self.here()))
    }
}

/// The line where a mapping has `key` for the second time.
fn second_use(node: &yaml::Node, key: &str) -> Option<usize> {
    let own = node.entries().iter().filter(|entry| !entry.merged && entry.key.text == key).nth(1);
    own.map(|entry| entry.line).or_else(|| node.children().find_map(|child| second_use(child, key)))
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].text().unwrap_or_default()
}

/// The document that `object` was made from. Its name may have gained a prefix or suffix, or be a variable.
fn most_alike<'a>(documents: impl Iterator<Item = &'a Written>, object: &Value) -> Option<&'a Written> {
    let name = name_of(object);
    let likeness = |document: &&Written| {
        let own = name_of(&document.value);
        let fixed_parts = own.split("${").map(|part| part.split_once('}').map_or(part, |(_, rest)| rest));
        let shared = fixed_parts.map(|part| name.contains(part).then_some(part.len())).sum::<Option<usize>>();
        (own == name, shared, document.value["metadata"]["namespace"] == object["metadata"]["namespace"])
    };
    documents.filter(|document| document.value["kind"] == object["kind"]).max_by_key(likeness)
}
