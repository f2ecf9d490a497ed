//! From a field to the line that the user would edit.

use yaml::{Segment, path};

use crate::repo::*;

fn place(units: &[model::Unit], unit: &str, field: &[Segment]) -> String {
    let unit = units.iter().find(|one| one.id.ends_with(unit)).unwrap();
    unit.content.as_ref().unwrap().objects[0].locate(field).to_string()
}

fn in_container(rest: &[Segment]) -> Vec<Segment> {
    [&path!["spec", "template", "spec", "containers", 0], rest].concat()
}

#[test]
fn traces_fields_through_overlays() {
    let repo = Repo::with("home: {flux: cluster}");
    let inline = "patches:\n  - target: {kind: Pod}\n    patch: |\n      - op: add\n        path: \
     /spec/hostname\n        value: h";
    repo.write("cluster/a.yaml", kustomization("app", "site", &format!("targetNamespace: shop\n  {inline}")))
        .write("base/kustomization.yaml", "resources: [pod.yaml]")
        .write(
            "base/pod.yaml",
            "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n\
         spec:\n  containers:\n  - name: a\n    image: a\n    env:\n    - name: OLD\n      value: old\n",
        )
        .write(
            "site/kustomization.yaml",
            "resources: [../base]\nnamePrefix: x-\npatches: [{path: p.yaml}]\nimages:\n\
         - name: a\n  newTag: v2\n",
        )
        .write(
            "site/p.yaml",
            "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n\
         spec:\n  containers:\n  - name: a\n    env:\n    - name: NEW\n      value: new\n",
        );
    let units = repo.units();
    let of = |field: &[Segment]| place(&units, "/app", field);
    assert_eq!(of(&[]), "base/pod.yaml:1");
    assert_eq!(of(&path!["spec", "containers", 0, "env", 0, "value"]), "site/p.yaml:9");
    assert_eq!(of(&path!["spec", "containers", 0, "env", 1, "value"]), "base/pod.yaml:10");
    assert_eq!(of(&path!["spec", "containers", 0, "env", 1, "absent"]), "base/pod.yaml:9");
    assert_eq!(of(&path!["spec", "containers", 0, "image"]), "site/kustomization.yaml:6");
    assert_eq!(of(&path!["metadata", "name"]), "site/kustomization.yaml:2");
    assert_eq!(of(&path!["metadata", "namespace"]), "cluster/a.yaml:9");
    assert_eq!(of(&path!["spec", "hostname"]), "cluster/a.yaml:15");
}

#[test]
fn traces_a_chart_to_the_value_else_the_template_else_the_release() {
    let values = "values:\n      replicaCount: 3\n      env:\n      - name: A\n        value: b";
    let repo = Repo::with(&format!(
        "own:\n    chart: chart\n    {values}\n  far:\n    chart: web\n    repo: https://charts.example.com\n    \
         {values}"
    ));
    repo.chart("chart", "1.0.0");
    let units = repo.units_of(repo.root(), &render::Options { charts: Some(repo.path("chart")), ..Default::default() });
    let both = |field: &[Segment]| [place(&units, "/own", field), place(&units, "/far", field)];
    assert_eq!(both(&path!["spec", "replicas"]), ["hullwright.yaml:7", "hullwright.yaml:15"]);
    assert_eq!(both(&in_container(&path!["env", 0, "value"])), ["hullwright.yaml:10", "hullwright.yaml:18"]);
    assert_eq!(both(&in_container(&path!["image"])), ["chart/values.yaml:3", "hullwright.yaml:12"]);
    assert_eq!(
        both(&path!["spec", "template", "spec", "restartPolicy"]),
        ["chart/templates/web.yaml:10", "hullwright.yaml:12"]
    );
}

#[test]
fn traces_a_release_to_the_file_behind_its_generated_values() {
    let repo = Repo::with("home: {flux: cluster}");
    repo.chart("chart", "1.0.0")
        .write(
            "cluster/kustomization.yaml",
            "resources: [a.yaml]\n\
         configMapGenerator: [{name: v, files: [values.yaml], options: {disableNameSuffixHash: true}}]",
        )
        .write("cluster/values.yaml", "# Sized for the shop.\nreplicaCount: 3\n")
        .write(
            "cluster/a.yaml",
            release(
                "web",
                "valuesFrom: [{kind: ConfigMap, name: v}]\n  values:\n    \
         image:\n      tag: next",
            ),
        );
    let units = repo.units();
    assert_eq!(place(&units, "/web", &path!["spec", "replicas"]), "cluster/values.yaml:2");
    assert_eq!(place(&units, "/web", &in_container(&path!["image"])), "cluster/a.yaml:10");
}

#[test]
fn a_kustomization_file_of_another_type_is_named_at_that_line() {
    let repo = Repo::with("app: {path: app}");
    repo.write("app/kustomization.yaml", "resources: [../base]").write("base/a.yaml", config_map("a", "k: v"));
    for (version, kind, line) in [("v1beta1", "Kustomizaton", 3), ("v1", "Kustomization", 2)] {
        let head = format!("apiVersion: kustomize.config.k8s.io/{version}\nkind: {kind}");
        repo.write("base/kustomization.yaml", format!("resources: [a.yaml]\n{head}"));
        repo.render(&["--offline"]).finds(&[&format!("error kustomize-build base/kustomization.yaml:{line}")]);
    }
}
