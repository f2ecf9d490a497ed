//! The cluster that a repository is for.

use crate::lab::{Lab, deployment, object, text};

#[test]
fn talos_enforces_its_pod_security_level_and_a_version_that_cannot_be_had_has_a_stand_in() {
    let lab = Lab::flux();
    lab.both("talos/talconfig.yaml", "talosVersion: v1.13.0\nkubernetesVersion: v1.99.2\n");
    let on_the_host =
        |namespace: &str| deployment(namespace, &format!("  namespace: {namespace}"), "hostNetwork: true");
    let newer = object("resource.k8s.io/v1alpha9", "DeviceClass", "newer", "");
    lab.before("app/README.md", "")
        .after("app/all.yaml", &(on_the_host("default") + &on_the_host("kube-system") + &newer));
    let report = lab.check(1);
    assert_eq!(report.found(), ["pods-refused Deployment/default"]);
    assert!(report.unchecked("DeviceClass/newer").contains("the cluster's version may"));
    let said = "runs Talos with Kubernetes 1.99.2, as talos/talconfig.yaml:2 says. That version cannot be had here; 1.34.3 stands in";
    assert!(report.list("assumptions").iter().any(|one| text(one).contains(said)), "{:?}", report.list("assumptions"));
}

#[test]
fn k3s_brings_its_kinds_and_its_version_is_certain() {
    let lab = Lab::flux();
    lab.both("ansible/all.yml", "k3s_version: v1.34.1+k3s1\n");
    let objects = object("helm.cattle.io/v1", "HelmChartConfig", "traefik", "  namespace: kube-system")
        + &object("batch/v1beta1", "CronJob", "old", "  namespace: default");
    let report = lab.before("app/README.md", "").after("app/all.yaml", &objects).check(1);
    assert_eq!(report.found(), ["missing-kind CronJob/old"]);
    assert!(report.unchecked("HelmChartConfig/traefik").ends_with("it comes with k3s"));
}
