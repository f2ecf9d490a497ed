//! Flux and Argo CD repositories, with no project file.

use crate::lab::{Lab, claim, config_map, deployment, object, place, queue, queue_crd, text};

pub fn kustomization(name: &str, rest: &str) -> String {
    let source = "sourceRef: {kind: GitRepository, name: flux-system}";
    let spec = format!("  namespace: flux-system\nspec: {{interval: 1h, prune: true, {source}, {rest}}}");
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, &spec)
}

/// A HelmRelease of the chart in the folder `name`. `rest` starts on line 10.
pub fn release(name: &str, rest: &str) -> String {
    let chart = format!(
        "{{spec: {{chart: ./{name}, sourceRef: {{kind: GitRepository, name: flux-system, namespace: flux-system}}}}}}"
    );
    let spec = format!("  namespace: default\nspec:\n  interval: 1h\n  chart: {chart}\n{rest}");
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, &spec)
}

pub fn flux() -> Lab {
    let lab = Lab::new();
    lab.both("clusters/home/apps.yaml", &kustomization("apps", "path: ./apps, targetNamespace: default"));
    lab
}

#[test]
fn a_release_differs_from_the_bases_by_whatever_goes_into_it() {
    let lab = flux();
    let patched = "  postRenderers: [{kustomize: {patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /data/b, value: OLD}'}]}}]";
    let sources = [
        ("charted", ""),
        ("labelled", "  commonMetadata: {labels: {a: OLD}}"),
        ("patched", patched),
        ("referred", "  valuesFrom: [{kind: ConfigMap, name: values}]"),
        ("same", ""),
    ];
    for (name, rest) in sources {
        lab.chart(name, &config_map(name, "data: {a: '{{ .Values.a }}', own: OLD}"));
        lab.before(&format!("apps/{name}.yaml"), &release(name, rest));
        lab.after(&format!("apps/{name}.yaml"), &release(name, &rest.replace("OLD", "NEW")));
    }
    lab.both("apps/values.yaml", &config_map("values", "data: {values.yaml: 'a: OLD'}"));
    lab.change("apps/values.yaml", "OLD", "NEW").change("charted/templates/all.yaml", "OLD", "NEW");
    let report = lab.check(0);
    let of_releases = report.list("diff").iter().filter(|diff| text(&diff["unit"]).starts_with("HelmRelease/"));
    let mut changed: Vec<_> = of_releases.map(|diff| text(&diff["object"])).collect();
    changed.sort_unstable();
    assert_eq!(changed, ["charted", "labelled", "patched", "referred"].map(|name| format!("ConfigMap/{name}")));
}

#[test]
fn release_settings_that_uninstall_or_wedge_are_named() {
    let lab = flux();
    let class = object("storage.k8s.io/v1", "StorageClass", "disk", "provisioner: lab.example/disk");
    lab.chart("csi", &class).chart("db", &claim("data")).chart("web", &config_map("web", ""));
    for name in ["csi", "db", "web"] {
        lab.both(&format!("apps/{name}.yaml"), &release(name, ""));
    }
    lab.after("apps/csi.yaml", &release("csi", "  upgrade:\n    remediation: {retries: 3, strategy: uninstall}"));
    lab.after("apps/db.yaml", &release("db", "  releaseName: database"));
    lab.after("apps/web.yaml", &release("web", "  upgrade:\n    remediation: {retries: 3}"));
    let report = lab.check(1);
    assert_eq!(report.finding("deletes-data")["severity"], "error", "the repository still declares the claim");
    let expected = [
        "deletes-data PersistentVolumeClaim/data",
        "release-reinstalled HelmRelease/db",
        "remediation-can-wedge HelmRelease/web",
        "remediation-uninstalls HelmRelease/csi",
    ];
    assert_eq!(report.found(), expected);
    assert_eq!(place(report.finding("release-reinstalled")), "apps/db.yaml:10");
    assert_eq!(place(report.finding("remediation-uninstalls")), "apps/csi.yaml:11");
}

#[test]
fn what_depends_on_the_clusters_version_or_gates_is_unchecked_until_it_is_named() {
    let lab = flux();
    let scaler = "spec: {minReplicas: 0, maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, \
                  metrics: [{type: External, external: {metric: {name: up}, target: {type: Value, value: 1}}}]}";
    lab.both("apps/all.yaml", &config_map("plain", ""));
    lab.after("apps/old.yaml", &object("policy/v1beta1", "PodDisruptionBudget", "old", "spec: {minAvailable: 1}"));
    lab.after("apps/zero.yaml", &object("autoscaling/v2", "HorizontalPodAutoscaler", "zero", scaler));
    let report = lab.check(0);
    assert!(report.unchecked("PodDisruptionBudget/old").contains("does not serve"));
    assert!(report.unchecked("HorizontalPodAutoscaler/zero").contains("feature gate"));
    assert!(report.0["assumptions"].to_string().contains("Kubernetes 1.34.3, so an API that it lacks is unchecked"));
    lab.check_with(&["--kubernetes-version", "1.34.3"]).exits(1).says("error[missing-kind]");

    let own =
        "machines: {a: {role: control-plane}}\nkubernetes: {artifacts: upstream, featureGates: {HPAScaleToZero: true}}";
    lab.both("hullwright.yaml", &format!("version: 2\nname: lab\n{own}\nworkloads: {{apps: {{path: apps}}}}"));
    let report = lab.check(0);
    assert!(report.unchecked("PodDisruptionBudget/old").contains("does not serve"));
    assert!(report.unchecked("HorizontalPodAutoscaler/zero").contains("feature gate"));
}

#[test]
fn a_chart_chooses_its_versions_by_the_crds_of_other_units() {
    let lab = flux();
    let version = "{{ if .Capabilities.APIVersions.Has \"lab.example/v1\" }}/v1{{ else }}/v1beta1{{ end }}";
    lab.chart("wise", &queue("wise", 1).replace("/v1", version))
        .chart("stuck", &queue("stuck", 1).replace("/v1", "/v1beta1"));
    lab.both("apps/crd.yaml", &queue_crd()).after("apps/releases.yaml", &(release("wise", "") + &release("stuck", "")));
    assert_eq!(lab.check(1).found(), ["missing-kind Queue/stuck"]);
}

#[test]
fn each_cluster_is_rehearsed_apart_and_force_recreates() {
    let lab = Lab::new();
    lab.both("clusters/one/apps.yaml", &kustomization("apps", "path: ./apps, targetNamespace: default, force: true"));
    lab.both("clusters/two/apps.yaml", &kustomization("apps", "path: ./apps, targetNamespace: default"));
    lab.both("apps/web.yaml", &deployment("web", "", "")).change("apps/web.yaml", "app: web", "app: other");
    let report = lab.check(1);
    assert_eq!(report.found(), ["refused Deployment/web"]);
    assert!(text(&report.finding("refused")["cluster"]).contains("two"));
}

#[test]
fn an_override_in_an_applications_values_is_traced_to_its_line() {
    let lab = Lab::new();
    let application = "  namespace: argocd
spec:
  project: default
  destination: {server: https://kubernetes.default.svc, namespace: default}
  source: {repoURL: https://git.example.com/lab.git, path: web, helm: {valueFiles: [../values.yaml]}}";
    let env = "env: [{name: HOST, valueFrom: {fieldRef: {fieldPath: metadata.name}}}{{ range .Values.env }}, {{ toJson . }}{{ end }}]";
    let template = deployment("web", "", "").replace("name: main", &format!("name: main, {env}"));
    lab.chart("web", &(template + &config_map("drawn", "data: {id: {{ randAlpha 20 }}}")));
    lab.both("app.yaml", &object("argoproj.io/v1alpha1", "Application", "web", application));
    lab.before("values.yaml", "env: []\n").after("values.yaml", "env:\n  - {name: HOST, value: fixed}\n");
    let run = lab.check_with(&["--repository", "https://git.example.com/lab.git", "--entry", "app.yaml"]).exits(1);
    let run = run.says("env[0].valueFrom: Invalid value").says("--> values.yaml:2").says("! Deployment/web");
    assert!(!run.stdout.contains("ConfigMap/drawn"), "{}", run.stdout);
}
