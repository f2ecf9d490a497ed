//! The cluster that a repository is for.

use crate::lab::{Lab, config_map, deployment, object, text};

#[test]
fn talos_enforces_its_pod_security_level_and_a_version_that_cannot_be_had_has_a_stand_in() {
    let lab = Lab::flux();
    lab.both("talos/talconfig.yaml", "talosVersion: v1.13.0\nkubernetesVersion: v1.99.2\n");
    let on_the_host =
        |namespace: &str| deployment(namespace, &format!("  namespace: {namespace}"), "hostNetwork: true");
    let newer = object("resource.k8s.io/v1alpha9", "DeviceClass", "newer", "");
    let old = config_map("old", "  namespace: by-hand");
    let new = ["default", "kube-system", "by-hand"].map(on_the_host).concat() + &newer;
    lab.before("app/all.yaml", &old).after("app/all.yaml", &(old + &new));
    let report = lab.check(1);
    assert_eq!(report.found(), ["pods-refused Deployment/default"]);
    assert!(report.unchecked("Deployment/by-hand").contains("no unit makes its namespace"));
    assert!(report.unchecked("DeviceClass/newer").contains("the cluster's version may"));
    let said = "runs Talos with Kubernetes 1.99.2, as talos/talconfig.yaml:2 says. That version cannot be had here; 1.34.3 stands in";
    assert!(report.list("assumptions").iter().any(|one| text(one).contains(said)), "{:?}", report.list("assumptions"));
}

#[test]
fn k3s_brings_its_kinds_and_its_version_is_certain() {
    let lab = Lab::flux();
    lab.both("ansible/all.yml", "k3s_version: v1.34.1+k3s1\n");
    lab.both("guest/values.yaml", "image: rancher/k3s:v1.27.3-k3s1\n");
    let objects = object("helm.cattle.io/v1", "HelmChartConfig", "traefik", "  namespace: kube-system")
        + &object("batch/v1beta1", "CronJob", "old", "  namespace: default");
    let report = lab.before("app/README.md", "").after("app/all.yaml", &objects).check(1);
    assert_eq!(report.found(), ["missing-kind CronJob/old"]);
    assert!(report.unchecked("HelmChartConfig/traefik").ends_with("it comes with k3s"));
}

#[test]
fn an_upgrade_in_the_talos_files_bears_on_every_unit() {
    let lab = Lab::project("workloads: {app: {chart: ./app}}");
    lab.chart("app", &config_map("one", ""));
    lab.both("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0, kubeVersion: '<1.34.0-0'}");
    lab.both("talconfig.yaml", "talosVersion: v1.13.0\nkubernetesVersion: v1.33.4\n");
    assert_eq!(lab.change("talconfig.yaml", "1.33.4", "1.34.1").check(1).found(), ["helm-template"]);
}
