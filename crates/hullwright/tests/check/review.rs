//! The diff as a reviewer reads it.

use crate::lab::{Lab, kustomization, object};
use crate::support::snapshot;

const CHART: &str = r#"{{- range list "one" "two" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ . }}, labels: {helm.sh/chart: shop-{{ $.Chart.Version }} } } }
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}, annotations: {checksum/config: "{{ .Chart.Version }}"}}
    spec: {containers: [{name: main, image: "registry.example/shop:{{ .Chart.Version }}"}]}
"#;

#[test]
fn what_matters_leads_and_two_clusters_that_change_alike_are_told_once() {
    let lab = Lab::new();
    let source = "sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}";
    let release = format!("spec: {{interval: 1h, chart: {{spec: {{chart: ./shop, {source}}}}}}}");
    for cluster in ["east", "west"] {
        lab.both(&format!("{cluster}/app.yaml"), &kustomization("app", "targetNamespace: default"));
    }
    lab.chart("shop", CHART).change("shop/Chart.yaml", "1.0.0", "1.1.0");
    lab.both(
        "app/kustomization.yaml",
        "resources: [all.yaml]\nconfigMapGenerator: [{name: rates, literals: [a=1, b=2]}]",
    );
    lab.change("app/kustomization.yaml", "b=2", "b=3");
    let both = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", &release);
    let grant = "roleRef: {kind: ClusterRole, name: cluster-admin}\nsubjects: [{kind: User, name: ci}]";
    lab.before("app/all.yaml", &(both.clone() + &object("v1", "ServiceAccount", "old", "")));
    let added = object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "ci", grant)
        + &object("v1", "Service", "shop", "spec: {type: NodePort, selector: {app: shop}, ports: [{port: 80}]}")
        + &object("v1", "Secret", "login", "stringData: {password: planted-b4n4n4}");
    lab.after("app/all.yaml", &(both + &added));
    snapshot("check/review.txt", &lab.check_with(&[]).exits(0).stdout);
}
