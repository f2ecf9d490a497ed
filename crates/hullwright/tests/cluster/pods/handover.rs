//! `apply` starts the real Flux or Argo CD, which does the rest.

use serde_json::json;

use super::{REPOSITORY, Site};

const NOTE: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: default}, data: {word: one}}\n";

const KUSTOMIZATION: &str = "apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop, namespace: flux-system}
spec: {interval: 1h, path: ./shop, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}
";

const RELEASE: &str = "apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: default}
spec:
  interval: 1h
  timeout: 2m
  chart: {spec: {chart: charts/web, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}
  values: {replicas: 1, image: 'hullwright.invalid/busybox:1'}
";

/// The note's word, and who has written it.
fn note(site: &Site) -> String {
    site.kubectl(&["get", "configmap", "note", "-o", "jsonpath={.data.word} {.metadata.managedFields[*].manager}"])
}

fn a_pushed_commit_arrives(site: &Site, manager: &str) {
    assert_eq!(note(site), format!("one {manager}"));
    site.edit("lab/shop/note.yaml", "one", "two");
    site.run(&["plan"]).exits(0).says("unpushed").says("shop/note.yaml");
    site.push();
    site.apply();
    assert_eq!(note(site), format!("two {manager}"));
}

#[test]
#[ignore = "needs HULLWRIGHT_TEST_ADDONS"]
fn flux_takes_over_and_status_explains_a_stalled_release() {
    let site =
        Site::new(&json!({"addons": {"flux": {"workload": "home"}}, "workloads": {"home": {"flux": "clusters/home"}}}));
    site.write("lab/clusters/home/shop.yaml", KUSTOMIZATION).write("lab/shop/note.yaml", NOTE);
    site.write("lab/shop/release.yaml", RELEASE);
    site.push();
    site.apply();
    assert_eq!(site.kubectl(&["get", "deployment", "web", "-o", "jsonpath={.status.readyReplicas}"]), "1");
    a_pushed_commit_arrives(&site, "kustomize-controller");

    site.edit("lab/shop/release.yaml", "busybox:1", "missing:1").edit("lab/shop/release.yaml", "2m", "15s");
    site.push();
    let way_out = "flux reconcile helmrelease web -n default --reset";
    site.run(&["apply", "--yes"]).exits(1).says(way_out);
    site.run(&["status"]).says("its retries are used up").says(way_out);

    site.edit("lab/shop/release.yaml", "missing:1", "busybox:1").edit("lab/shop/release.yaml", "15s", "2m");
    site.push();
    site.apply();
    site.destroy("lab");
}

#[test]
#[ignore = "needs HULLWRIGHT_TEST_ADDONS"]
fn argo_cd_takes_over() {
    let site =
        Site::new(&json!({"addons": {"argocd": {"workload": "apps"}}, "workloads": {"apps": {"argocd": "root.yaml"}}}));
    let application = |name: &str, path: &str| {
        let spec = json!({
            "project": "default",
            "source": {"repoURL": REPOSITORY, "targetRevision": "main", "path": path},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": "argocd"},
            "syncPolicy": {"automated": {"prune": true}},
        });
        let metadata = json!({"name": name, "namespace": "argocd"});
        yaml::to_string(
            &json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}),
        )
        .unwrap()
    };
    site.write("lab/root.yaml", application("root", "apps")).write("lab/apps/shop.yaml", application("shop", "shop"));
    site.write("lab/shop/note.yaml", NOTE);
    site.push();
    site.apply();
    a_pushed_commit_arrives(&site, "argocd-controller");
    site.destroy("lab");
}
