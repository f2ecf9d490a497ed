//! The changes in `tests/check/cases`, each as a Kustomization, an Application and a HelmRelease of either Helm.

use std::path::Path;

use serde_json::{Value, json};

use super::files::Shapes;
use super::{Case, Controller, Files, PLACEHOLDER};

/// A port is one for the whole cluster, and another case's unit that does not render might bring what these lack.
const ALONE: [&str; 3] = ["nodeport-collision", "cr-without-crd", "namespace-missing"];
const SIDES: [&str; 2] = ["before", "after"];

pub fn all(shapes: &Shapes) -> Vec<Case> {
    let all = fs_err::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/check/cases")).unwrap();
    let mut folders: Vec<_> = all.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    folders.sort();
    let mut cases = Vec::new();
    for folder in &folders {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let read = |side: &str| fs_err::read_to_string(folder.join(side).join("manifests.yaml")).unwrap_or_default();
        let texts = SIDES.map(|side| read(side).replace(name, PLACEHOLDER));
        let as_files =
            |shape| [0, 1].map(|side| json!({"entry/unit.yaml": {"like": shape}, "app/all.yaml": texts[side]}));
        for (controller, group, edits) in [
            (Controller::Flux27, "measured", as_files("kustomization")),
            (Controller::ArgoCd, "measured", as_files("application")),
            (Controller::Flux27, "measured-chart", as_chart(&texts)),
            (Controller::Flux28, "measured-chart", as_chart(&texts)),
        ] {
            let alone = edits.iter().any(|edits| edits["entry/apis.yaml"].is_string()) || ALONE.contains(&name);
            let [before, after] = edits.map(|edits| shapes.edit(&Files::new(), &edits));
            let before = if texts[0].is_empty() { Files::new() } else { before };
            cases.push(Case { alone, ..Case::new(controller, group, name, before, after) });
        }
    }
    cases
}

/// Helm cannot use a kind in the release that defines it, so the root applies those. A value picks the side, so that
/// the root also decides when the release changes.
fn as_chart(texts: &[String; 2]) -> [Value; 2] {
    let is_api = |document: &&str| {
        ["CustomResourceDefinition", "ValidatingAdmissionPolicy"]
            .iter()
            .any(|kind| document.contains(&format!("\nkind: {kind}")))
    };
    let parts: [(Vec<_>, Vec<_>); 2] = [0, 1].map(|side| texts[side].split("\n---\n").partition(is_api));
    [0, 1].map(|side| {
        let metadata = json!({"name": PLACEHOLDER, "namespace": "default"});
        let mut edits = json!({
            "entry/unit.yaml": {"like": "release", "metadata": metadata, "spec": {"values": {"side": SIDES[side]}}},
            "chart/Chart.yaml": {"like": "chart"},
            "chart/templates/all.yaml": "{{ .Files.Get .Values.side }}\n",
            "chart/before": parts[0].1.join("\n---\n"),
            "chart/after": parts[1].1.join("\n---\n"),
        });
        if !parts[side].0.is_empty() {
            edits["entry/apis.yaml"] = parts[side].0.join("\n---\n").into();
        }
        edits
    })
}
