//! What Flux accepts and refuses when it applies.

use base64::Engine;

use crate::gitops::{flux, kustomization, release};
use crate::lab::{Lab, claim, config_map, deployment, object, place, queue, queue_crd, text};

#[test]
fn objects_pass_through_their_types_and_have_no_default_namespace() {
    let lab = flux();
    lab.both("clusters/home/loose.yaml", &kustomization("loose", "path: ./loose"));
    lab.both("loose/named.yaml", &config_map("named", "  namespace: default"))
        .after("loose/bare.yaml", &config_map("bare", ""));
    lab.both("apps/secret.yaml", &object("v1", "Secret", "keys", "stringData: {a: one, b: two}")).change(
        "apps/secret.yaml",
        ", b: two",
        "",
    );
    lab.both("apps/crd.yaml", &queue_crd());
    let typos = [
        deployment("typed", "  app.kubernetes.io/name: web", "hostNetwrok: true"),
        object("rbac.authorization.k8s.io/v1", "Role", "untyped", "rule: []"),
        queue("custom", 1).replace("size", "sise"),
    ];
    let mut found = lab.after("apps/typos.yaml", &typos.concat()).check(1).found();
    found.dedup();
    assert_eq!(
        found,
        ["refused ConfigMap/bare", "refused Queue/custom", "refused Role/untyped", "unknown-field Deployment/typed"]
    );
}

#[test]
fn a_kustomization_cannot_wait_for_what_waits_for_it() {
    let lab = Lab::new();
    let child =
        |name: &str, parent: &str| kustomization(name, &format!("path: ./empty, dependsOn: [{{name: {parent}}}]"));
    let parents = ["waits", "other"].map(|name| kustomization(name, &format!("path: ./{name}")));
    lab.both("clusters/home/all.yaml", &parents.concat()).both("empty/kustomization.yaml", "resources: []");
    lab.both("waits/child.yaml", &child("stuck", "waits")).both("other/child.yaml", &child("fine", "other"));
    let report = lab.change("clusters/home/all.yaml", "./waits", "./waits, wait: true").check(1);
    assert_eq!(report.found(), ["dependency-cycle"]);
    assert_eq!(place(report.finding("dependency-cycle")), "waits/child.yaml:7");
}

#[test]
fn an_impersonated_account_needs_the_rights_and_a_crd_must_come_first() {
    let lab = flux();
    let rights = [
        object(
            "rbac.authorization.k8s.io/v1",
            "Role",
            "team",
            "rules: [{apiGroups: [''], resources: [configmaps], verbs: ['*']}]",
        ),
        object(
            "rbac.authorization.k8s.io/v1",
            "RoleBinding",
            "team",
            "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}\n\
             subjects: [{kind: ServiceAccount, name: team, namespace: flux-system}]",
        ),
    ];
    lab.both("apps/rights.yaml", &rights.concat());
    lab.both("clusters/home/team.yaml", &kustomization("team", "path: ./team, serviceAccountName: team"));
    let within = "  namespace: default";
    let more =
        config_map("more", within) + &config_map("far", "  namespace: kube-public") + &deployment("web", within, "");
    lab.both("team/notes.yaml", &config_map("notes", within)).after("team/more.yaml", &more);
    lab.chart("operator", &queue_crd()).after("apps/operator.yaml", &(release("operator", "") + &queue("first", 1)));
    assert_eq!(
        lab.check(1).found(),
        ["applied-too-late Queue/first", "forbidden ConfigMap/far", "forbidden Deployment/web"]
    );
}

#[test]
fn turning_pruning_off_does_not_save_what_leaves_in_the_same_change() {
    let lab = flux();
    lab.both("apps/notes.yaml", &config_map("notes", ""))
        .before("apps/old.yaml", &(claim("data") + &config_map("old", "")));
    let report = lab.change("clusters/home/apps.yaml", "prune: true", "prune: false").check(0);
    assert_eq!(report.found(), ["deletes-data PersistentVolumeClaim/data"]);
}

#[test]
fn a_post_rendered_release_must_fit_its_record_too() {
    let lab = flux();
    let mut random = fastrand::Rng::with_seed(1);
    let noise = base64::engine::general_purpose::STANDARD.encode(Vec::from_iter((0..900_000).map(|_| random.u8(..))));
    lab.chart("web", &config_map("web", "")).after("web/large.txt", &noise).change("web/Chart.yaml", "1.0.0", "1.0.1");
    let report = lab.both("apps/web.yaml", &release("web", "  commonMetadata: {labels: {team: shop}}")).check(1);
    assert!(text(&report.finding("refused")["message"]).contains("1048576"), "{:#}", report.0["findings"]);
}
