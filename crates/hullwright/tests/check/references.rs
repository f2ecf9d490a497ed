//! Names that point at nothing, and their valid twins. The cases in `references.yaml` share one check.

use model::json::Fields;
use serde_json::{Value, json};

use crate::lab::{Lab, Report, claim, deployment, kustomization, object, place, text, unrendered_release};

const PROJECT: &str = "workloads: {home: {flux: cluster}}
check:
  references: [{from: [Queue.lab.example], at: [spec.settings], to: ConfigMap}]
  creates: [{from: [Queue.lab.example], kind: Secret, names: ['of-{metadata.name}']}]";

fn manifest(namespace: &str, written: &Value) -> String {
    let (mut object, name) = match written.items() {
        [kind, name, spec] if kind == "pod" => {
            let mut pod = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "app:1"}]}});
            json_patch::merge(&mut pod["spec"], spec);
            (
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"selector": {"matchLabels": {"app": name}}, "template": pod}}),
                name,
            )
        }
        [version, kind, name, rest] => {
            let mut object = json!({"apiVersion": version, "kind": kind});
            json_patch::merge(&mut object, rest);
            (object, name)
        }
        _ => panic!("{written} is no object"),
    };
    json_patch::merge(&mut object, &json!({"metadata": {"name": name, "namespace": namespace}}));
    format!("---\n{}\n", yaml::to_string(&object).unwrap())
}

#[test]
fn a_name_that_points_at_nothing_is_found_and_its_twin_is_silent() {
    let cases = yaml::parse_one(include_str!("references.yaml")).unwrap().to_json();
    let lab = Lab::project(PROJECT);
    lab.both("cluster/app.yaml", &kustomization("app", "")).both("app/remote.yaml", &unrendered_release("unseen"));
    lab.change("cluster/app.yaml", "prune: true", "prune: true, healthChecks: [{kind: Deployment, apiVersion: apps/v1, name: wbe, namespace: claim-missing}, {kind: Deployment, apiVersion: apps/v1, name: web, namespace: port-renamed}, {kind: Deployment, apiVersion: apps/v1, name: wbe, namespace: unseen}, {kind: CustomResourceDefinition, name: pools.lab.example}]");
    for (name, case) in cases.entries() {
        for side in ["before", "after"] {
            let objects: String =
                case["both"].items().iter().chain(case[side].items()).map(|object| manifest(name, object)).collect();
            lab.files.write(
                &format!("{side}/app/{name}.yaml"),
                format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}\n{objects}"),
            );
        }
    }
    let report = lab.check(1);
    for (name, case) in cases.entries() {
        assert_eq!(said(&report, name), case.text_at("/found"), "{name}");
    }
    assert_eq!(said(&report, "flux-system"), "error missing-reference Kustomization/app");
    let misspelt = report.list("findings").iter().find(|finding| finding["namespace"] == "secret-misspelt").unwrap();
    assert_eq!(misspelt["hint"], "did you mean Secret/login?");
    let line =
        lab.files.read("after/app/secret-misspelt.yaml").lines().position(|line| line.contains("lgoin")).unwrap();
    assert_eq!(place(misspelt), format!("app/secret-misspelt.yaml:{}", line + 1));
}

fn said(report: &Report, namespace: &str) -> String {
    let rules = ["missing-reference", "selects-nothing", "deletes-what-is-used"];
    let own = report
        .list("findings")
        .iter()
        .filter(|one| one["namespace"] == namespace && rules.contains(&text(&one["rule"])));
    own.map(|one| ["severity", "rule", "object"].map(|key| text(&one[key])).join(" ")).collect::<Vec<_>>().join(", ")
}

#[test]
fn an_applications_inline_values_and_project_are_the_users_and_argo_cds_chart_excuses_nothing() {
    let application = |name: &str, namespace: &str, project: &str, source: &str| {
        let destination = format!("{{server: https://kubernetes.default.svc, namespace: {namespace}}}");
        let spec =
            format!("  namespace: argocd\nspec: {{project: {project}, destination: {destination}, source: {source}}}");
        object("argoproj.io/v1alpha1", "Application", name, &spec)
    };
    let own = |rest: &str| format!("{{repoURL: 'https://git.example.com/lab.git', {rest}}}");
    let mounts = "volumes: [{name: a, persistentVolumeClaim: {claimName: '{{ tpl .Values.claim . }}'}}]";
    let lab = Lab::new();
    lab.chart("chart", &deployment("'{{ .Release.Name }}'", "", mounts));
    lab.both("data/all.yaml", &(claim("data") + &claim("two-files")));
    let old = object("argoproj.io/v1alpha1", "AppProject", "homelab", "  namespace: argocd")
        + &application(
            "argocd",
            "argocd",
            "default",
            "{repoURL: 'https://charts.invalid', chart: argo-cd, targetRevision: 1.0.0}",
        )
        + &application("old", "default", "default", &own("path: chart, helm: {valuesObject: {claim: data}}"))
        + &application("data", "default", "default", &own("path: data"));
    let new = application("one", "default", "homelba", &own("path: chart, helm: {valuesObject: {claim: media}}"))
        + &application(
            "two",
            "default",
            "default",
            &own("path: chart, helm: {values: 'claim: \"{{ .Release.Name }}-flies\"'}"),
        );
    lab.change("chart/Chart.yaml", "1.0.0", "1.1.0");
    lab.before("root/apps.yaml", &old).after("root/apps.yaml", &(old + &new));
    let run =
        lab.check_with(&["--format", "json", "--repository", "https://git.example.com/lab.git", "--entry", "root"]);
    let report = Report(run.exits(1).json());
    assert!(report.0["highlights"].to_string().contains("chart 1.0.0 → 1.1.0"));
    assert_eq!(said(&report, "argocd"), "error missing-reference Application/one");
    assert_eq!(
        said(&report, "default"),
        "error missing-reference Deployment/two, error missing-reference Deployment/one"
    );
}
