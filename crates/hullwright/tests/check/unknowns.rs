//! What cannot be known without the cluster is unchecked: neither an error, nor passed.

use crate::lab::{Lab, Report, config_map, object, place, queue, queue_crd};
use crate::lab::{kustomization, unrendered_release};

fn gaps() -> String {
    queue("orders", 1) + &config_map("away", "  namespace: elsewhere")
}

#[test]
fn a_gap_is_an_error_only_if_all_rendered_and_the_base_had_none() {
    let lab = Lab::project("workloads:\n  app: {path: app}");
    lab.both("app/all.yaml", &config_map("plain", "")).after("app/gaps.yaml", &gaps());
    assert_eq!(lab.check(1).found(), ["missing-kind Queue/orders", "missing-namespace ConfigMap/away"]);

    let with_remote =
        lab.files.read("after/hullwright.yaml") + "  remote: {chart: oci://charts.invalid/remote, version: 1.0.0}";
    lab.both("hullwright.yaml", &with_remote);
    let report = lab.check(0);
    assert_eq!(report.unit("workload/remote")["status"], "not-checked");
    assert!(report.unchecked("Queue/orders").contains("did not render"));
    assert!(report.unchecked("ConfigMap/away").contains("did not render"));

    lab.both("hullwright.yaml", "{version: 1, name: lab, workloads: {app: {path: app}}}");
    lab.before("app/gaps.yaml", &gaps().replace("orders", "older")).change("app/all.yaml", "plain", "other");
    let run = lab.check_with(&["--strict"]).exits(1).says("the base does without it too");
    run.says("Failed under --strict: 0 errors, 0 warnings.").says("Not checked: 0 units and 2 objects.");
}

/// An object in each controller's namespace, and one of each controller's kinds.
fn for_controllers() -> String {
    config_map("flux", "  namespace: flux-system")
        + &config_map("argo", "  namespace: argocd")
        + &object("notification.toolkit.fluxcd.io/v1beta3", "Alert", "all", "  namespace: default")
        + &object("argoproj.io/v1alpha1", "AppProject", "all", "  namespace: default")
}

#[test]
fn an_addon_is_no_gitops_controller() {
    let lab = Lab::project("workloads: {app: {path: app}}\naddons: {local-path: {}}");
    lab.files.write("charts/a/Chart.yaml", "{apiVersion: v2, name: local-path-provisioner, version: 0.0.37}");
    lab.files.write("charts/a/templates/NOTES.txt", "{{ .Values.storageClass.defaultClass }}");
    lab.after("app/all.yaml", &(for_controllers() + &object("policy/v1beta1", "PodDisruptionBudget", "old", "")));
    let charts = lab.files.path("charts");
    let run = lab.run(&["-C", "after", "check", "--format=json", "--charts", charts.to_str().unwrap()]);
    let report = Report(run.exits(1).json());
    let expected = [
        "missing-kind Alert/all",
        "missing-kind AppProject/all",
        "missing-kind PodDisruptionBudget/old",
        "missing-namespace ConfigMap/argo",
        "missing-namespace ConfigMap/flux",
    ];
    assert_eq!(report.found(), expected);
}

#[test]
fn only_what_the_entry_points_own_controller_brings_is_presumed() {
    let lab = Lab::project("workloads: {app: {argocd: app}}");
    lab.after("app/all.yaml", &(for_controllers() + &object("argoproj.io/v1alpha1", "Rollout", "web", "")));
    let report = lab.install(1);
    let expected = ["missing-kind Alert/all", "missing-kind Rollout/web", "missing-namespace ConfigMap/flux"];
    assert_eq!(report.found(), expected);
    assert!(report.unchecked("AppProject/all").contains("comes with the GitOps controller"));
}

#[test]
fn a_controller_that_the_repository_installs_has_only_the_kinds_that_it_is_given() {
    let lab = Lab::project("workloads: {app: {flux: app}}");
    let crd = queue_crd().replace("lab.example", "kustomize.toolkit.fluxcd.io");
    let crd = crd.replace("Queue", "Kustomization").replace("queues", "kustomizations");
    lab.after(
        "app/crd.yaml",
        &crd.replace("properties: {size", "x-kubernetes-preserve-unknown-fields: true, properties: {size"),
    );
    let spec = "spec: {path: web, targetNamespace: default, sourceRef: {kind: GitRepository, name: flux-system}}";
    let declare =
        |kind, name| object("kustomize.toolkit.fluxcd.io/v1", kind, name, &format!("  namespace: flux-system\n{spec}"));
    lab.after("app/all.yaml", &(declare("Kustomization", "web") + &declare("Kustomisation", "apps")));
    lab.after("web/all.yaml", &config_map("web", ""));
    assert_eq!(lab.install(1).found(), ["missing-kind Kustomisation/apps"]);
}

#[test]
fn crds_can_be_given_for_what_an_operator_installs() {
    let lab = Lab::project("workloads: {app: {path: app}}\ncheck: {crds: [schemas]}");
    lab.after("app/all.yaml", &(queue("small", 1) + &queue("large", 10)));
    lab.check_with(&[]).exits(2).says("cannot read schemas").says("hullwright.yaml:4");
    lab.after("schemas/queue.yaml", "a: [\n").check_with(&[]).exits(2).says("schemas/queue.yaml:");
    let report = lab.after("schemas/queue.yaml", &queue_crd()).install(1);
    assert_eq!(report.found(), ["refused Queue/large"]);
    assert_eq!(place(report.finding("refused")), "app/all.yaml:14");
}

#[test]
fn a_refused_placeholder_is_unchecked_and_the_fault_beside_it_is_not() {
    let lab = Lab::project(
        "workloads: {app: {chart: ./app, values: {address: '${secret.a}'}}}\nsecrets: {a: {env: NOT_SET_ANYWHERE}}",
    );
    let service = object("v1", "Service", "web", "spec: {externalIPs: [{{ .Values.address }}], ports: [{port: 80}]}");
    let report = lab.chart("app", &(service + &config_map("Bad", ""))).install(1);
    assert_eq!(report.found(), ["refused ConfigMap/Bad"]);
    assert!(report.unchecked("Service/web").contains("placeholder"));
}

#[test]
fn a_unit_that_does_not_render_excuses_no_slip() {
    let lab = Lab::flux();
    let in_shop = |version, kind, name| object(version, kind, name, "  namespace: shop");
    let base = object("v1", "Namespace", "shop", "")
        + &unrendered_release("shop")
        + &in_shop("lab.example/v1", "Queue", "old");
    let new = [
        config_map("slip", "  namespace: shpo"),
        config_map("far", "  namespace: elsewhere"),
        in_shop("apps/v1", "Deploymnet", "kind"),
        in_shop("v1", "Deployment", "group"),
        in_shop("apps/v2", "DaemonSet", "version"),
        in_shop("network.k8s.io/v1", "Ingress", "near"),
        in_shop("lab.example/v1", "Qeue", "custom"),
        in_shop("helm.toolkit.fluxcd.io/v2", "HelmRelase", "flux"),
        object("v1", "Secert", "login", "  namespace: shop\ndata: {word: planted0}"),
        in_shop("lab.example/v1", "Topic", "sibling"),
        in_shop("batch/v1beta1", "CronJob", "older"),
    ];
    lab.before("app/all.yaml", &base).after("app/all.yaml", &(base + &new.concat()));
    lab.both("cluster/idle.yaml", &kustomization("idle", "")).both("idle/README.md", "");
    lab.change(
        "cluster/idle.yaml",
        "interval: 1h, prune: true",
        "interval: 1d, dependsOn: [{name: app, readyExpr: 'true'}]",
    );
    let report = lab.check(1);
    let kinds = [
        "DaemonSet/version",
        "Deployment/group",
        "Deploymnet/kind",
        "HelmRelase/flux",
        "Ingress/near",
        "Qeue/custom",
        "Secert/login",
    ];
    assert!(!report.0.to_string().contains("planted0"));
    let mut expected = vec!["invalid-declaration Kustomization/idle".to_owned(); 2];
    expected.extend(kinds.map(|object| format!("missing-kind {object}")));
    expected.extend(["far", "slip"].map(|name| format!("missing-namespace ConfigMap/{name}")));
    assert_eq!(Vec::from_iter(report.found().into_iter().filter(|one| one != "not-rendered")), expected);
    assert!(report.list("findings").iter().any(|one| one["hint"] == "did you mean the kind Deployment?"));
    assert!(
        report.unchecked("Topic/sibling").contains("no unit defines")
            && report.unchecked("CronJob/older").contains("version may")
    );
    assert!(report.unchecked("Kustomization/idle").contains("`spec.dependsOn[0].readyExpr`"));
}
