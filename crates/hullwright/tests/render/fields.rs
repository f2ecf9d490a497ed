//! Fields of declarations that are misspelt, mistyped, newer than we are, or not acted on.

use crate::repo::*;

fn with_flux(declarations: String) -> Repo {
    let repo = Repo::with("home: {flux: cluster}");
    repo.chart("chart", "1.0.0").write("app/a.yaml", config_map("a", "k: v")).write("cluster/a.yaml", declarations);
    repo
}

#[test]
fn a_misspelt_field_is_an_error_with_the_nearest_name() {
    let repo = with_flux(release("web", "upgrade: {remediation: {retrys: 1}}") + &source("HelmRepository", "{uri: x}"));
    let report = repo.render(&[]);
    report.finds(&["error invalid-declaration cluster/a.yaml:7", "error invalid-declaration cluster/a.yaml:12"]);
    report.says("did you mean `retries`?").says("did you mean `url`?").objects("web");

    let repo = Repo::with("apps: {argocd: root.yaml}");
    let set = application_set("{list: {elements: [{name: b}]}}", "app").replace("path:", "pth: x, path:");
    let one = application("a", &format!("source: {{{HERE}, path: app}}\n  syncPolicy: {{automatic: {{}}}}"));
    repo.write("root.yaml", set + &one).write("app/none", "");
    let report = repo.render(&["--offline"]);
    report
        .finds(&["error invalid-declaration root.yaml:9", "error invalid-declaration root.yaml:17"])
        .says("`automated`");

    let project = "{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: team}, spec: {destinations: [{serer: x}]}}";
    repo.write("root.yaml", application("a", &format!("source: {{{HERE}, path: app}}")))
        .write("app/team.yaml", project);
    repo.render(&["--offline"]).finds(&["error invalid-declaration app/team.yaml:1"]).says("did you mean `server`?");
}

#[test]
fn a_variable_that_becomes_a_number_is_refused_where_text_is_wanted() {
    let repo = with_flux(kustomization("outer", "outer", "postBuild: {substitute: {V: '3.1.2'}}"));
    repo.write("outer/a.yaml", kustomization("inner", "app", "postBuild: {substitute: {W: '${V}'}}"));
    repo.render(&[]).finds(&[]);
    repo.edit("cluster/a.yaml", "3.1.2", "3.2");
    repo.render(&[]).finds(&["error invalid-declaration outer/a.yaml:9"]).says("must be text");
}

#[test]
fn a_field_of_a_beta_version_is_known_only_there() {
    let repo = with_flux(kustomization("app", "app", "validation: client"));
    repo.render(&[]).finds(&["error invalid-declaration cluster/a.yaml:9"]);
    repo.edit("cluster/a.yaml", "io/v1", "io/v1beta2");
    repo.render(&[]).finds(&[]);
}

#[test]
fn a_field_that_a_newer_controller_may_have_leaves_its_unit_not_checked() {
    let repo = with_flux(kustomization("app", "app", "pruneLast: true") + &kustomization("other", "app", ""));
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: k}, spec: {group: \
               kustomize.toolkit.fluxcd.io, names: {kind: Kustomization}, versions: [{name: v1, schema: {openAPIV3Schema: \
               {properties: {spec: {properties: {pruneLast: {}}}}}}}]}}";
    for evidence in [crd.to_owned(), flux_instance("2.12.x", "")] {
        repo.write("cluster/b.yaml", evidence);
        let report = repo.render(&[]);
        report.finds(&["warning not-rendered cluster/a.yaml:9"]).says("`spec.pruneLast`").objects("other");
        assert_eq!(report.unit("app")["status"], "not-checked");
    }
}

#[test]
fn a_field_that_is_not_acted_on_leaves_its_unit_not_checked() {
    let uninstall = |name, how| release(name, &format!("uninstall: {{deletionPropagation: {how}}}"));
    let repo = with_flux(
        kustomization("app", "app", "ignore: [{paths: [/a]}]")
            + &uninstall("a", "orphan")
            + &uninstall("b", "foreground"),
    );
    let report = repo.render(&[]);
    report
        .finds(&["warning not-rendered cluster/a.yaml:9", "warning not-rendered cluster/a.yaml:16"])
        .says("`spec.ignore`");
    assert_eq!(["app", "a", "b"].map(|name| report.unit(name)["status"] == "rendered"), [false, false, true]);
}
