//! Sparing kustomize its schema of Kubernetes' own kinds.
//!
//! It reads that for the first strategic merge patch, which takes five times as long as the rest of a small build. The
//! schema says nothing of custom kinds, and many repositories patch every HelmRelease.

use std::path::Path;

use model::json::{Fields, walk};
use regex::regex;
use serde_json::Value;
use sources::{Files, Outcome};

use super::kustomization::{FILE_NAMES, is_kustomization};
use super::references::is_key;
use crate::documents::json;

/// The keys of a kustomization file that neither merge objects, nor move their parts, nor bring a schema.
const WITHOUT_SCHEMA: &str = "apiVersion kind metadata resources components namespace namePrefix nameSuffix labels \
                              commonLabels commonAnnotations images replicas configMapGenerator secretGenerator \
                              generatorOptions buildMetadata";

/// Gives the kustomization of `files` in `folder`, which lie in `root`, an empty schema if that changes nothing.
pub(super) fn spare(files: &Files, root: &Path, folder: &Path, scratch: &Path) -> Outcome<()> {
    let top = folder.join(FILE_NAMES[0]);
    let settings = files.get(&top).and_then(|bytes| serde_json::from_slice::<Value>(bytes).ok());
    if let Some(mut settings) = settings.filter(|_| is_read_in_vain(files)) {
        let empty = scratch.join("openapi.json");
        fs_err::write(&empty, r#"{"definitions": {}}"#)?;
        settings["openapi"] = serde_json::json!({"path": empty.to_string_lossy()});
        fs_err::write(root.join(top), json::for_go(&settings))?;
    }
    Ok(())
}

fn is_read_in_vain(files: &Files) -> bool {
    let (settings, others): (Vec<_>, Vec<_>) = files.iter().partition(|(file, _)| is_kustomization(file));
    let settings = settings.iter().map(|(_, bytes)| serde_json::from_slice::<Value>(bytes).ok());
    let Some(settings) = settings.collect::<Option<Vec<_>>>() else { return false };
    let is_free = |key: &String| key == "patches" || WITHOUT_SCHEMA.split(' ').any(|free| free == key);
    let patches: Vec<_> = settings.iter().flat_map(|one| one["patches"].items()).collect();
    let inline = patches.iter().flat_map(|patch| patch.entries()).filter(|(key, _)| is_key(key, "patch"));
    let mut inline = inline.filter_map(|(_, text)| text.as_str()).map(str::as_bytes);
    let has_patch_files = patches.iter().flat_map(|patch| patch.entries()).any(|(key, _)| is_key(key, "path"));
    !patches.is_empty()
        && settings.iter().flat_map(Fields::entries).all(|(key, _)| is_free(key))
        && patches.iter().copied().all(has_custom_target)
        && inline.all(|text| embeds_nothing(text, true))
        && others.iter().all(|(_, bytes)| embeds_nothing(bytes, has_patch_files))
}

/// Go reads keys in any case, so another spelling may be the one that counts.
fn has_custom_target(patch: &Value) -> bool {
    let has_once = |holder: &Value, key| holder.entries().filter(|(own, _)| is_key(own, key)).count() == 1;
    has_once(patch, "target") && has_once(&patch["target"], "group") && is_custom(patch.text_at("/target/group"))
}

/// In a target, a group is a regular expression, whose dots stand for any character.
fn is_custom(group: &str) -> bool {
    let may_end_in = |end: &&str| {
        group.len() >= end.len()
            && group.bytes().rev().zip(end.bytes().rev()).all(|(own, other)| own == other || own == b'.')
    };
    regex!(r"^[a-z0-9-]+(\.[a-z0-9-]+)+$").is_match(group)
        && !["k8s.io", "apps", "autoscaling", "batch", "extensions", "policy"].iter().any(may_end_in)
}

/// Kustomize also merges by the schema a built-in object within another, and a field whose comment names a definition.
fn embeds_nothing(bytes: &[u8], may_be_patch: bool) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let Ok(documents) = yaml::parse_all(&text) else { return false };
    let mut is_plain = !text.contains("$ref") && !text.contains("$openapi");
    let is_of_custom_group = |version: &str| version.split_once('/').is_some_and(|(group, _)| is_custom(group));
    let may_be_merged = |document: &Value| {
        may_be_patch || document.get("items").is_some() || is_of_custom_group(document.text_at("/apiVersion"))
    };
    for document in documents.iter().map(yaml::Node::to_json).filter(may_be_merged) {
        walk(&document, &mut |path, value| {
            is_plain &= value["apiVersion"].as_str().filter(|_| !path.is_empty()).is_none_or(is_of_custom_group)
                // A JSON patch that makes one.
                && !value.as_str().is_some_and(|pointer| pointer.ends_with("/apiVersion"));
        });
    }
    is_plain
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_schema_stays_for_all_that_may_merge_a_built_in_kind() {
        let in_vain = |base: Value, resource: &str| {
            let top = json!({"resources": ["base"], "patches": [{"target": {"group": "helm.toolkit.fluxcd.io"}}]});
            let files = [
                ("kustomization.yaml", top.to_string()),
                ("base/kustomization.yaml", base.to_string()),
                ("a.yaml", resource.into()),
            ];
            is_read_in_vain(&files.into_iter().map(|(file, text)| (file.into(), text.into_bytes())).collect())
        };
        assert!(in_vain(json!({"namespace": "a"}), "a: 1"));
        assert!(!in_vain(json!({}), r##"a: [] # {"$ref": "#/definitions/io.k8s.api.core.v1.PodSpec"}"##));
        assert!(in_vain(json!({}), "{apiVersion: a.example/v1, spec: {source: {apiVersion: a.example/v1}}}"));
        let (scaler, patch_file) = (
            "{apiVersion: autoscaling/v2, spec: {target: {apiVersion: apps/v1}}}",
            json!({"target": {"group": "a.example"}, "path": "a.yaml"}),
        );
        assert!(in_vain(json!({}), scaler) && !in_vain(json!({"patches": [patch_file]}), scaler));
        assert!(!in_vain(json!({}), "{apiVersion: a.example/v1, spec: {object: {apiVersion: apps/v1}}}"));
        for patch in ["spec: {object: {apiVersion: v1}}", "[{op: add, path: /spec/apiVersion, value: v1}]"] {
            assert!(!in_vain(json!({"patches": [{"target": {"group": "a.example"}, "patch": patch}]}), ""), "{patch}");
        }
        for target in [
            json!(null),
            json!({"kind": "Deployment"}),
            json!({"group": "apps"}),
            json!({"group": "a.io|apps"}),
            json!({"group": "a.ps"}),
            json!({"group": "networking.k8s.io"}),
            json!({"group": "a.io", "Group": "apps"}),
        ] {
            assert!(!in_vain(json!({"patches": [{"target": target}]}), ""), "{target}");
        }
        for key in ["Patches", "patchesStrategicMerge", "transformers", "openapi", "replacements"] {
            assert!(!in_vain(json!({key: []}), ""), "{key}");
        }
    }
}
