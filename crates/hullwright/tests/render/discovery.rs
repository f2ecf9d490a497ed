//! Entry points that are found without a project file.

use crate::repo::*;

fn entry_points(report: &Report) -> Vec<&str> {
    report.units().iter().filter_map(|unit| unit["id"].as_str()?.strip_prefix("workload/")).collect()
}

#[test]
fn the_top_of_another_source_leads_to_nothing_here() {
    let repo = Repo::new();
    let far = source("OCIRepository", "{url: 'oci://registry.example.com/far'}");
    repo.write("cluster/a.yaml", kustomization("outer", "outer", ""))
        .write("outer/a.yaml", kustomization("inner", "inner", ""))
        .write("inner/a.yaml", far + &of_far(kustomization("far", "./", ""), "OCIRepository"));
    let report = repo.render(&["--offline"]);
    assert_eq!(entry_points(report.finds(&["warning not-rendered inner/a.yaml:5"])), ["cluster"]);
}

#[test]
fn finds_an_artifact_that_is_pushed_from_a_subfolder() {
    let repo = Repo::new();
    let instance = "instance:\n  sync: {kind: OCIRepository, url: 'oci://registry.example.com/lab', path: ./cluster}";
    repo.write("k8s/flux/values.yaml", instance)
        .write("k8s/cluster/a.yaml", kustomization("apps", "./apps", "").replace("GitRepository", "OCIRepository"))
        .write("k8s/unused/a.yaml", kustomization("unused", "./gone", ""))
        .write("k8s/apps/a.yaml", config_map("a", "k: v"));
    let report = repo.render(&["--offline"]);
    assert_eq!(entry_points(report.finds(&[])), ["k8s-cluster"]);
    assert_eq!(report.objects("apps").len(), 1);
    repo.edit("k8s/cluster/a.yaml", "OCIRepository", "GitRepository");
    repo.render(&["--offline"]).finds(&["error missing-file k8s/cluster/a.yaml:6"]);
}

#[test]
fn a_chart_of_applications_is_the_root_where_there_is_no_other() {
    let repo = Repo::new();
    repo.chart("chart", "1.0.0")
        .write("apps/Chart.yaml", "{apiVersion: v2, name: apps, version: 1.0.0}")
        .write("apps/templates/a.yaml", application("web", &format!("source: {{{HERE}, path: chart}}")));
    let report = repo.render(&["--offline"]);
    assert_eq!(entry_points(report.finds(&[])), ["apps"]);
    assert_eq!(report.container("web")["image"], "web:stable");
}

#[test]
fn the_roots_of_one_folder_stay_one_cluster() {
    let repo = Repo::new();
    let root = |name: &str| application(name, &format!("source: {{{HERE}, path: app}}"));
    repo.write("app/a.yaml", config_map("a", "k: v"))
        .write("old/apps.yaml", root("apps"))
        .write("old/infra.yaml", root("infra"))
        .write("new/k8s/apps/root.yaml", root("apps"))
        .write("new/k8s/infra/root.yaml", root("infra"))
        .write("new/k8s/more/root.yaml", root("more"))
        .write("other/root.yaml", root("other"));
    let report = repo.render(&["--offline"]);
    let roots = report.units().iter().filter(|unit| unit["id"].as_str().unwrap().starts_with("workload/"));
    let clusters: Vec<_> = roots.map(|unit| unit["cluster"].as_str().unwrap()).collect();
    assert_eq!(clusters, ["new/k8s", "new/k8s", "new/k8s", "old", "old", "default"]);
}

#[test]
fn a_root_that_lies_beside_argo_cds_own_files_is_the_only_one() {
    let repo = Repo::new();
    let of = |name: &str, path: &str| application(name, &format!("source: {{{HERE}, path: {path}}}"));
    repo.write("argocd/root.yaml", of("root", "argocd/apps"))
        .write("argocd/apps/kustomization.yaml", "resources: [argocd.yaml]")
        .write("argocd/apps/argocd.yaml", of("argocd", "argocd"))
        .write("argocd/kustomization.yaml", "resources: [a.yaml]")
        .write("argocd/a.yaml", config_map("a", "k: v"));
    assert_eq!(entry_points(repo.render(&["--offline"]).finds(&[])), ["argocd-root"]);
}
