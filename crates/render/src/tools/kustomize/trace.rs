//! From a built object, or from kustomize's error, back to the files that went in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use engine::Location;
use model::json::Fields;
use serde_json::Value;
use sources::paths::normalize;
use sources::{Failure, Located};
use yaml::{Segment, path};

use super::overlay::{Overlay, is_changed};
use super::text::{Text, most_similar};
use crate::documents::{align, existing, manifests};
use crate::rule;

/// What went into one build.
#[derive(Default)]
pub(super) struct Sources {
    /// The folder that was built, among the staged files.
    pub top: PathBuf,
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
        self.overlays.last().map_or_else(|| Location::new(&self.top, 1), Overlay::here)
    }

    /// The last thing that set `field` of `object`. `origin` is kustomize's note of where the object started.
    pub fn locate(&self, origin: Option<&str>, object: &Value, field: &[Segment]) -> Location {
        let origin = origin.map(manifests::value_or_null).unwrap_or_default();
        let staged = |key: &str| origin[key].text().map(|path| normalize(&self.top.join(path)));
        let generated_in = staged("configuredIn");
        let base = match staged("path").and_then(|file| self.resources.get(&file)) {
            Some(text) => text.source_of(object),
            None if generated_in.is_none() => most_similar(self.resources.values().flat_map(Text::documents), object),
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
            && base.is_some_and(|base| align(object, &base.value, present).len() == present.len());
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
                overlay.generates(object, present, false).or_else(|| overlay.helm_value(object, field))
            })
        };
        by_overlay
            .or_else(|| base.map(|base| base.nearest(object, field)))
            .or_else(generator)
            .unwrap_or_else(|| self.here())
    }

    /// Gives kustomize's error the line that it is most likely about.
    pub fn explain(&self, failure: Failure) -> Failure {
        let Failure::Unit(finding) = &failure else { return failure };
        if !failure.is(rule::KUSTOMIZE) {
            return failure;
        }
        let message = finding.message.clone();
        let unreadable = self.yaml_texts().find_map(|text| manifests::documents(&text.content, &text.lines).err());
        let mut candidates = self.resources.values().flat_map(Text::documents).filter(|_| message.contains("missing "));
        let incomplete =
            || candidates.find_map(|one| manifests::require_object(&one.value).at(|| one.place.here()).err());
        if let Some(own) = unreadable.or_else(incomplete) {
            return own;
        }
        let repeated_key = || {
            let key = message.split_once("mapping key \"")?.1.split('"').next()?;
            self.yaml_texts().find_map(|text| {
                let nodes = yaml::parse_all(&text.content).ok()?;
                let mut repeated = nodes.iter().flat_map(manifests::repeated_keys);
                Some(text.lines.at(repeated.find(|(path, _)| path.last() == Some(&key.into()))?.1))
            })
        };
        let patch = || {
            let patches = self.overlays.iter().flat_map(Overlay::patches).flat_map(|(_, text)| text.documents());
            let is_about_patch = message.to_lowercase().contains("patch") || message.contains("operation");
            patches.filter(|_| is_about_patch).find_map(|patch| {
                let names = |part: &Value| part.text().is_some_and(|text| message.contains(text));
                let operation = patch.items().into_iter().find(|operation| names(&operation.value["path"]));
                let aimed = names(&patch.value["kind"]) && names(&patch.value["metadata"]["name"]);
                operation.map(|one| one.place.here()).or(aimed.then(|| patch.place.of(&path!["metadata", "name"])))
            })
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
        let mut overlays = self.overlays.iter().filter(|_| message.contains(" should be "));
        let location = repeated_key().or_else(patch).or_else(setting).or_else(|| overlays.find_map(wrong_type));
        failure.at(location.unwrap_or_else(|| self.here()))
    }
}

/// The `kind` or `apiVersion` of a kustomization file that kustomize does not take.
fn wrong_type(overlay: &Overlay) -> Option<Location> {
    let file = &overlay.settings;
    let version = match file.value["kind"].text() {
        None | Some("Kustomization") => "kustomize.config.k8s.io/v1beta1",
        Some("Component") => "kustomize.config.k8s.io/v1alpha1",
        Some(_) => return Some(file.place.of(&path!["kind"])),
    };
    file.value["apiVersion"].text().filter(|own| *own != version).map(|_| file.place.of(&path!["apiVersion"]))
}
