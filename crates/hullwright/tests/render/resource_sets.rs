//! flux-operator's ResourceSets.

use serde_json::json;

use crate::repo::*;

/// A ResourceSet whose `spec` starts on its sixth line.
fn resource_set(spec: &str) -> String {
    format!(
        "---\napiVersion: fluxcd.controlplane.io/v1\nkind: ResourceSet\nmetadata: {{name: my-set}}\nspec:\n  {spec}\n"
    )
}

fn with_set(spec: &str) -> Repo {
    let repo = Repo::with("home: {flux: cluster}");
    repo.write("cluster/a.yaml", resource_set(spec));
    repo
}

#[test]
fn fills_in_resources_and_follows_the_units_among_them() {
    let repo = with_set(
        "inputs: [{team: Red & Blue, count: 2, state: enabled}, {team: b, count: 3, state: disabled}]
  commonMetadata: {labels: {common: all}}
  resources:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: '<< slugify inputs.team >>'}
    data: {number: '<< inputs.count >>', text: '<< inputs.count | quote >>', own: '{{ kept }} << inputs.provider.name >>'}
  - {apiVersion: v1, kind: Namespace, metadata: {name: once}}
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata:
      name: app-<< inputs.count >>
      namespace: flux-system
      annotations: {fluxcd.controlplane.io/reconcile: << inputs.state >>}
    spec: {path: app, sourceRef: {kind: GitRepository, name: flux-system}}",
    );
    repo.write("app/a.yaml", config_map("a", "k: v"));
    let report = repo.render(&[]);
    assert_eq!(report.finds(&[]).names("my-set"), ["red-and-blue", "b", "once", "app-2"]);
    let first = &report.objects("my-set")[0];
    assert_eq!(first["data"], json!({"number": 2, "text": "2", "own": "{{ kept }} my-set"}));
    assert_eq!(first["metadata"]["labels"]["resourceset.fluxcd.controlplane.io/name"], "my-set");
    assert_eq!(first["metadata"]["labels"]["common"], "all");
    assert_eq!(report.unit("app-2")["needs"], json!(["ResourceSet/flux-system/my-set"]));
    repo.edit("cluster/a.yaml", "inputs.state", "inputs.typo");
    repo.render(&[]).finds(&["error undefined-variable cluster/a.yaml:8"]).says("inputs.typo");
}

#[test]
fn permutes_its_inputs_with_those_of_static_providers() {
    let repo = with_set(
        "inputs: [{name: a}, {name: b}]
  inputsFrom: [{selector: {matchLabels: {use: it}}}]
  inputStrategy: {name: Permute}
  resourcesTemplate: |
    <<- range $zone := inputs.site.zones >>
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: << inputs.my_set.name >>-<< $zone >>}, data: {id: '<< inputs.id >>'}}
    <<- end >>",
    );
    let provider = "{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSetInputProvider, metadata: {name: site, namespace: \
                    flux-system, labels: {use: it}}, spec: {type: Static, defaultValues: {zones: [east, west]}}}";
    repo.write("cluster/b.yaml", kustomization("later", "later", "")).write("later/a.yaml", provider);
    let report = repo.render(&[]);
    assert_eq!(report.finds(&[]).names("my-set"), ["a-east", "a-west", "b-east", "b-west"]);
    assert_eq!(report.objects("my-set")[0]["data"]["id"], "763102544");

    // What it would have made may be what another unit lacks.
    repo.edit("later/a.yaml", "Static", "GitHubPullRequest")
        .write("cluster/c.yaml", kustomization("c", "later", "dependsOn: [{name: made}]"));
    repo.render(&[]).finds(&["warning not-rendered cluster/a.yaml:7", "warning missing-dependency cluster/c.yaml:9"]);
}

#[test]
fn copies_data_that_the_repository_has() {
    let copy = "{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, namespace: flux-system, annotations: \
                {fluxcd.controlplane.io/copyFrom: flux-system/original}}}";
    let repo = with_set(&format!("steps: [{{name: one, resources: [{copy}]}}]"));
    let app = kustomization("app", "app", "postBuild: {substituteFrom: [{kind: ConfigMap, name: copy}]}");
    repo.write("cluster/b.yaml", app + &config_map("original", "V: copied"))
        .write("app/a.yaml", config_map("a", "k: ${V}"));
    assert_eq!(repo.render(&[]).finds(&[]).objects("app")[0]["data"]["k"], "copied");
    repo.edit("cluster/b.yaml", "original", "other");
    repo.render(&[]).finds(&["warning unknown-values cluster/a.yaml:6", "warning unknown-values cluster/b.yaml:9"]);
}

#[test]
fn prunes_unless_it_is_switched_off() {
    let repo = with_set("resources: []");
    let pruning = || repo.units().pop().unwrap().pruning;
    assert!(pruning().prune && pruning().removal.cascades);
    repo.edit("cluster/a.yaml", "my-set}", "my-set, annotations: {fluxcd.controlplane.io/reconcile: disabled}}");
    assert!(pruning().suspended && !pruning().removal.cascades);
}
