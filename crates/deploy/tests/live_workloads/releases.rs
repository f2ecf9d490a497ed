//! `chart` workloads.

use api::Cluster;
use programs::{Programs, Settings};
use project::DEFAULT_KUBERNETES;

use crate::bench::{Bench, NAMESPACE, config_map};

async fn never_wedges(applier: &str) {
    let bench = Bench::new().await;
    let with = |rest: &str| bench.files.workloads(&format!("{{app: {{chart: ./chart, applier: {applier}, {rest}}}}}"));
    bench.files.chart(&(config_map("{{ .Values.name }}", "{{ randAlpha 8 }}") + &config_map("steady", "one")));
    with("values: {name: Invalid}");
    assert!(bench.try_apply().await.unwrap_err().to_string().contains("RFC 1123"));
    assert_eq!(bench.changes().await, ["update workload/app: its Helm release is failed"]);
    with("values: {name: first}");
    bench.apply().await;

    // As a helm that is killed halfway leaves it.
    let secret = "secret sh.helm.release.v1.app.v2";
    bench.kubectl(&format!("label {secret} --overwrite status=pending-upgrade")).await;
    assert_eq!(bench.changes().await, ["update workload/app: its Helm release is pending-upgrade"]);
    bench.apply().await;

    with("values: {name: second}");
    assert_eq!(bench.changes().await, ["update workload/app: adds ConfigMap/second; deletes ConfigMap/first"]);
    bench.apply().await;
    bench.kubectl("delete configmap steady").await;
    bench.apply().await;
    assert_eq!(bench.config_maps().await, "second steady");

    with("values: {name: second}, release: other");
    assert!(bench.changes().await[0].contains("replaces release default/app"));
    bench.apply().await;
    assert_eq!(bench.kubectl("get secrets --output=name").await, "secret/sh.helm.release.v1.other.v1");

    bench.files.workloads("{}");
    bench.apply().await;
    assert_eq!(bench.config_maps().await, "");
}

#[tokio::test]
async fn a_helm_3_release_never_wedges() {
    never_wedges("helm3").await;
}

#[tokio::test]
async fn a_helm_4_release_never_wedges() {
    never_wedges("helm4").await;
}

#[tokio::test]
async fn a_release_survives_a_new_name_of_its_workload_and_an_upgrade_can_destroy() {
    let bench = Bench::new().await;
    bench.files.chart(&(config_map("a", "one") + NAMESPACE)).workloads("{old: {chart: ./chart}}");
    bench.apply().await;
    bench.files.workloads("{new: {chart: ./chart, release: old}}");
    let expected =
        ["update workload/new: adopts the release of workload/old", "delete workload/old: no longer in the project"];
    assert_eq!(bench.changes().await, expected);
    bench.apply().await;
    assert_eq!(bench.config_maps().await, "a");

    bench.files.chart(&config_map("a", "one"));
    assert_eq!(bench.changes().await, ["!update workload/new: its source changed; deletes Namespace/data"]);
    bench.files.workloads(
        "{new: {chart: ./chart, release: old, values: {key: '${secret.key}'}}}\nsecrets: {key: {env: UNREAD}}",
    );
    assert!(bench.plan().await[0].reason.contains("left alone, because some of its values are not known"));
}

#[tokio::test]
async fn a_chart_without_helm_has_its_hooks_run_and_can_become_a_release() {
    let bench = Bench::new().await;
    let hook =
        |name: &str, event: &str| config_map(&format!("{name}\n  annotations: {{helm.sh/hook: {event}}}"), "one");
    bench
        .files
        .chart(&[hook("install", "pre-install"), hook("upgrade", "post-upgrade"), config_map("a", "one")].concat());
    bench.files.workloads("{app: {chart: ./chart, applier: server}}");
    bench.apply().await;
    assert_eq!(bench.config_maps().await, "a install");
    bench.files.chart(&config_map("a", "one")).workloads("{app: {chart: ./chart}}");
    bench.apply().await;
    assert_eq!(bench.kubectl("get secrets --output=name").await, "secret/sh.helm.release.v1.app.v1");
}

#[tokio::test]
async fn releases_are_told_apart_without_helm() {
    let bench = Bench::new().await;
    bench.kubectl("create namespace data").await;
    bench
        .files
        .chart(&config_map("{{ .Release.Name }}", "one"))
        .workloads("{a: {chart: ./chart}, b: {chart: ./chart}, c: {chart: ./chart, release: a, namespace: data}}");
    bench.apply().await;
    bench.kubectl("label secret sh.helm.release.v1.a.v1 --overwrite status=failed").await;

    let settings = Settings { cache: bench.files.root().join("empty"), ..Settings::from_env(true).unwrap() };
    let no_programs = Programs::new(settings, Default::default());
    let cluster = Cluster::connect(&bench.server.kubeconfig(), &no_programs, &DEFAULT_KUBERNETES).await.unwrap();
    let units = bench.files.render().await.1.units;
    let steps = planner::plan_units(&units, Some(&*deploy::observe(&cluster, &units).await.unwrap()));
    let reasons: Vec<_> = steps.iter().map(|step| step.reason.as_str()).collect();
    assert_eq!(reasons, ["its Helm release is failed", "up to date", "up to date"]);
}
