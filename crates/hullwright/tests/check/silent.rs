//! Faults that a bare server lets pass, each beside a harmless change that looks like it.

use crate::lab::{Lab, claim, config_map, deployment, object, place, text};

fn workload(kind: &str, name: &str, rest: &str) -> String {
    deployment(name, "", "").replace("Deployment", kind) + rest
}

#[test]
fn what_the_server_discards_or_keeps_is_named() {
    let lab = Lab::project("workloads: {app: {path: app}}");
    let service = |rest| object("v1", "Service", "peers", &format!("spec: {{ports: [{{port: 80}}], {rest}}}"));
    let secret = |data| object("v1", "Secret", "both", &format!("data: {{a: {data}}}\nstringData: {{a: abc}}"));
    let before = [service("clusterIP: None"), secret("YWJj"), workload("DaemonSet", "agent", "")];
    let after = [
        service(""),
        secret("YWJk"),
        workload("DaemonSet", "agent", "  updateStrategy: {type: OnDelete}\n"),
        workload("StatefulSet", "gated", "  updateStrategy: {rollingUpdate: {partition: 0, maxUnavailable: 2}}\n"),
        deployment("zeros", "", "hostNetwork: false, nodeSelector: {}, tolerations: [], nodeName: ''"),
    ];
    let report = lab.before("app/all.yaml", &before.concat()).after("app/all.yaml", &after.concat()).check(0);
    assert_eq!(report.found(), ["left-behind Service/peers", "not-stored Secret/both", "not-stored StatefulSet/gated"]);
    let gated = "spec.updateStrategy.rollingUpdate.maxUnavailable";
    assert!(report.list("findings").iter().any(|finding| finding["field"] == gated));
}

#[test]
fn a_quota_refuses_what_is_new_and_takes_nothing_away() {
    let lab = Lab::project("workloads: {app: {path: app}}");
    let large = |name| claim(name).replace("1Gi", "9Gi");
    let quota = object("v1", "ResourceQuota", "disk", "spec: {hard: {requests.storage: 5Gi}}");
    lab.before("app/all.yaml", &large("old"));
    let report = lab.after("app/all.yaml", &[quota, large("old"), large("new"), claim("small")].concat()).check(1);
    assert_eq!(report.found(), ["refused PersistentVolumeClaim/new"]);
    assert!(text(&report.finding("refused")["message"]).contains("exceeded quota"));
}

#[test]
fn a_rename_is_followed_to_the_pods_that_miss_it() {
    let lab = Lab::project("workloads: {app: {path: app}}");
    let mounts = |name, source| deployment(name, "", &format!("volumes: [{{name: files, configMap: {source}}}]"));
    let users = mounts("needs", "{name: old}") + &mounts("copes", "{name: old, optional: true}");
    lab.both("app/users.yaml", &users).both("app/used.yaml", &(claim("old") + &config_map("old", "")));
    let report = lab.after("app/used.yaml", &(claim("new") + &config_map("new", ""))).check(0);
    assert_eq!(report.found(), ["deletes-data PersistentVolumeClaim/old", "deletes-what-is-used Deployment/needs"]);
    assert_eq!(place(report.finding("deletes-data")), "app/used.yaml:5");
    assert_eq!(place(report.finding("deletes-what-is-used")), "app/users.yaml:11");
}

#[test]
fn an_object_that_overwrites_its_twin_is_named() {
    let lab = Lab::project("workloads: {app: {path: app}}");
    lab.both("app/a.yaml", &(config_map("differs", "data: {a: one}") + &config_map("same", "")));
    let report = lab.after("app/b.yaml", &(config_map("differs", "data: {b: two}") + &config_map("same", ""))).check(0);
    assert_eq!(report.found(), ["repeated-object ConfigMap/differs"]);
    assert_eq!(report.finding("repeated-object")["file"], "app/b.yaml");
}

mod pure {
    use super::*;

    #[test]
    fn a_field_that_is_given_twice_is_named_even_if_the_object_stays_the_same() {
        let lab = Lab::project("workloads: {app: {path: app}}");
        let old = config_map("old", "data: {a: one}\ndata: {b: two}");
        let merged = config_map("merged", "data: {<<: {a: one}, a: two}");
        lab.both("app/old.yaml", &(old + &merged)).both("app/new.yaml", &config_map("new", "data: {a: one}"));
        let report = lab.after("app/new.yaml", &config_map("new", "data: {b: two}\ndata: {a: one}")).check(0);
        assert_eq!(report.found(), ["repeated-field ConfigMap/new"]);
        assert_eq!(place(report.finding("repeated-field")), "app/new.yaml:7");
    }
}
