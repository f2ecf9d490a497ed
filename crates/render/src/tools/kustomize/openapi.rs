//! Sparing kustomize its schema of Kubernetes' own kinds.
//!
//! It reads that for the first strategic merge patch, which takes five times as long as the rest of a small build. The
//! schema says nothing of custom kinds, and many repositories patch every HelmRelease.

use std::path::Path;

use model::json::Fields;
use regex::regex;
use serde_json::Value;
use sources::{Files, Outcome};

use super::kustomization::{FILE_NAMES, is_kustomization};
use crate::documents::json;

/// The keys of a kustomization file that neither merge objects nor bring a schema.
const WITHOUT_SCHEMA: &str = "apiVersion kind metadata resources components namespace namePrefix nameSuffix labels \
                              commonLabels commonAnnotations images replicas configMapGenerator secretGenerator \
                              generatorOptions replacements configurations buildMetadata";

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
    let mut has_patches = false;
    for (file, bytes) in files {
        // A comment may name a definition of the schema.
        if regex::bytes::regex!(r"\$ref|\$openapi").is_match(bytes) {
            return false;
        }
        if is_kustomization(file) {
            let Ok(Value::Object(settings)) = serde_json::from_slice(bytes) else { return false };
            let is_free = |(key, value): (&String, &Value)| match key.as_str() {
                "patches" => value.items().iter().all(has_custom_target),
                key => WITHOUT_SCHEMA.split(' ').any(|free| free == key),
            };
            if !settings.iter().all(is_free) {
                return false;
            }
            has_patches |= settings.get("patches").is_some_and(|patches| !patches.items().is_empty());
        }
    }
    has_patches
}

/// Go reads keys in any case, so another spelling may be the one that counts. A group is a regular expression.
fn has_custom_target(patch: &Value) -> bool {
    let has_once =
        |holder: &Value, key| holder.entries().filter(|(own, _)| super::references::is_key(own, key)).count() == 1;
    let group = patch.text_at("/target/group");
    has_once(patch, "target")
        && has_once(&patch["target"], "group")
        && regex!(r"^[a-z0-9-]+(\.[a-z0-9-]+)+$").is_match(group)
        && !group.ends_with("k8s.io")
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
        for target in [
            json!(null),
            json!({"kind": "Deployment"}),
            json!({"group": "apps"}),
            json!({"group": "a.io|apps"}),
            json!({"group": "networking.k8s.io"}),
            json!({"group": "a.io", "Group": "apps"}),
        ] {
            assert!(!in_vain(json!({"patches": [{"target": target}]}), ""), "{target}");
        }
        for key in ["Patches", "patchesStrategicMerge", "transformers", "openapi"] {
            assert!(!in_vain(json!({key: []}), ""), "{key}");
        }
    }
}
