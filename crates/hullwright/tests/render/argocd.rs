//! Argo CD entry points.

use serde_json::{Value, json};

use crate::repo::*;

fn in_wave(repo: &Repo, name: &str, wave: usize) -> String {
    repo.write(&format!("{name}/all.yaml"), config_map(name, "{}"));
    let marked = format!("argocd, annotations: {{argocd.argoproj.io/sync-wave: '{wave}'}}}}");
    application(name, &format!("source: {{{HERE}, path: {name}}}")).replace("argocd}", &marked)
}

#[test]
fn a_sync_wave_of_another_cluster_hides_no_earlier_one() {
    let repo = Repo::new();
    let here = |name, wave| in_wave(&repo, name, wave);
    let there = |name, wave| here(name, wave).replace("kubernetes.default.svc", "east.example.com");
    repo.write("apps/all.yaml", [here("a", 0), there("b", 1), here("c", 2), there("d", 3)].concat());
    repo.write("root.yaml", application("root", &format!("source: {{{HERE}, path: apps}}")));
    let report = repo.render(&["--offline"]);
    assert_eq!(report.unit("c")["needs"], json!(["Application/argocd/root", "Application/argocd/a"]));
    assert_eq!(report.unit("d")["needs"], json!(["Application/argocd/b"]));
}

#[test]
fn a_large_sync_wave_is_listed_once() {
    let repo = Repo::new();
    let app = |name: &str, wave| in_wave(&repo, name, wave);
    let first = Vec::from_iter((0..9).map(|number| format!("a{number}")));
    let apps = first.iter().map(|name| app(name, 0)).chain([app("b", 1), app("c", 1), app("d", 2)]);
    repo.write("apps/all.yaml", apps.collect::<String>());
    repo.write("root.yaml", application("root", &format!("source: {{{HERE}, path: apps}}")));

    let id = |name: &str| format!("Application/argocd/{name}");
    let (wave, members) = ("wave/Application/argocd/root/0", Vec::from_iter(first.iter().map(|name| id(name))));
    // With itself as the base, nothing needs a server.
    let checked = repo.hullwright(&["--offline", "--format", "json", "check", "--base-dir", "."]).exits(0).json();
    for report in [repo.render(&["--offline"]), Report { json: checked, code: None }] {
        let cluster = &report.unit("b")["cluster"];
        assert_eq!(report.json["waves"], json!([{"id": wave, "cluster": cluster, "members": members}]));
        assert_eq!(report.unit("b")["needs"], json!([id("root"), wave]));
        assert_eq!(report.unit("d")["needs"], json!([id("root"), id("b"), id("c")]));
    }
}

#[test]
fn follows_an_app_of_apps_whose_parent_is_a_chart() {
    let repo = Repo::new();
    let helm = "helm: {releaseName: r, valueFiles: [$v/v.yaml, gone.yaml], ignoreMissingValueFiles: true, values: 'env: [lost]', \
                valuesObject: {replicaCount: 2}, parameters: [{name: image.name, value: $ARGOCD_APP_NAME}]}";
    let web = application(
        "web",
        &format!(
            "sources: [{{{HERE}, path: chart, {helm}}}, {{{HERE}, ref: v}}]\n  syncPolicy: {{syncOptions: \
             [ServerSideApply=true]}}"
        ),
    );
    let late = application(
        "late",
        &format!("source: {{{HERE}, path: built, kustomize: {{namePrefix: k-, images: ['a=b:2']}}}}"),
    );
    let late = late.replace("argocd}", "argocd, annotations: {argocd.argoproj.io/sync-wave: '1'}}");
    repo.chart("chart", "1.0.0")
        .write("root.yaml", application("root", &format!("source: {{{HERE}, path: parent}}")))
        .write("parent/Chart.yaml", "{apiVersion: v2, name: parent, version: 1.0.0}")
        .write("parent/templates/apps.yaml", web + &late)
        .write("v.yaml", "image: {tag: filed}\nreplicaCount: 9")
        .write("built/kustomization.yaml", "resources: [a.yaml]")
        .write(
            "built/a.yaml",
            "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}",
        );
    let report = repo.render(&["--offline"]);
    report.finds(&[]);
    let by_helm =
        repo.helm(&["template", "r", "chart", "-n", "shop", "-f", "v.yaml", "--set", "replicaCount=2,image.name=web"]);
    assert_eq!(report.objects("web"), documents(&by_helm));
    assert_eq!([&report.unit("web")["applier"], &report.unit("late")["applier"]], ["server", "client"]);
    assert_eq!(report.unit("late")["needs"], json!(["Application/argocd/root", "Application/argocd/web"]));
    let pod = &report.objects("late")[0];
    assert_eq!([&pod["metadata"]["name"], &pod["spec"]["containers"][0]["image"]], ["k-a", "b:2"]);
}

#[test]
fn reads_directories_in_order_and_runs_no_plugin() {
    let repo = Repo::with("apps: {argocd: root.yaml}");
    let marked = |name: &str, annotation: &str| {
        config_map(name, "k: v")
            .replace("data:\n  k: v", &format!("  annotations: {{argocd.argoproj.io/{annotation}}}"))
    };
    let source = |name, rest| application(name, &format!("source: {{{HERE}, {rest}}}"));
    let all = [
        source("files", "path: files, directory: {recurse: true, exclude: '*.off.yaml'}"),
        source("assumed", "path: built, plugin: {name: any}"),
        source("other", "path: files, plugin: {name: any}"),
    ];
    repo.write("root.yaml", all.concat())
        .write(
            "files/a.yaml",
            marked("last", "sync-wave: '2'") + &marked("never", "hook: Skip") + &marked("first", "hook: PreSync"),
        )
        .write("files/deep/b.yaml", config_map("middle", "k: v"))
        .write("files/deep/c.off.yaml", config_map("off", "k: v"))
        .write("files/values.yaml", "not: {{ a manifest")
        .write("built/kustomization.yaml", "configMapGenerator: [{name: a}]");
    let report = repo.render(&["--offline"]);
    report.finds(&["warning assumed root.yaml:14", "warning not-rendered root.yaml:21"]);
    let names: Vec<Value> = report.objects("files").iter().map(|object| object["metadata"]["name"].clone()).collect();
    assert_eq!(names, ["first", "middle", "last"]);
    assert_eq!(report.objects("assumed").len(), 1);
}

#[test]
fn merges_the_settings_files_of_a_folder_over_the_source() {
    let repo = Repo::with("apps: {argocd: root.yaml}");
    let source = format!("source: {{{HERE}, path: chart, helm: {{releaseName: lost, values: 'replicaCount: 3'}}}}");
    repo.chart("chart", "1.0.0")
        .write("root.yaml", application("a", &source) + &application("b", &source))
        .write("chart/.argocd-source.yaml", "helm: {releaseName: all, parameters: [{name: image.name, value: all}]}")
        .write("chart/.argocd-source-b.yaml", "helm: {parameters: [{name: image.tag, value: own}]}");
    let report = repo.render(&["--offline"]);
    report.finds(&[]);
    for (name, set) in [("a", "replicaCount=3,image.name=all"), ("b", "replicaCount=3,image.tag=own")] {
        let by_helm = repo.helm(&["template", "all", "chart", "-n", "shop", "--set", set]);
        assert_eq!(report.objects(name), documents(&by_helm));
    }
}

#[test]
fn edits_a_kustomization_as_kustomize_edit_does() {
    let repo = Repo::with("apps: {argocd: root.yaml}");
    let edits = "images: ['a=*:2'], commonLabels: {team: new}, forceCommonLabels: true";
    repo.write("root.yaml", application("a", &format!("source: {{{HERE}, path: app, kustomize: {{{edits}}}}}")))
        .write(
            "app/kustomization.yaml",
            "{resources: [a.yaml], commonLabels: {team: old}, images: [{name: a, newName: b}]}",
        )
        .write(
            "app/a.yaml",
            "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}",
        );
    let ours = repo.render(&["--offline"]).finds(&[]).objects("a");
    repo.edit("root.yaml", "forceCommonLabels: true", "");
    repo.render(&["--offline"]).finds(&["error invalid-declaration root.yaml:7"]).says("forceCommonLabels");
    let by_hand = r#"cd app && "$0" edit set image 'a=*:2' && "$0" edit add label --force team:new && "$0" build"#;
    assert_eq!(
        ours,
        documents(&repo.tool("sh", &["-c", by_hand, program(programs::Program::Kustomize).to_str().unwrap()]))
    );
}

#[test]
fn patches_each_generated_application() {
    let repo = Repo::with("apps: {argocd: root.yaml}");
    let patch = "templatePatch: |\n    {{- if .more }}\n    spec:\n      source:\n        helm:\n          \
                 valuesObject: {{ toJson .more }}\n    {{- end }}";
    let generator = "{list: {elements: [{name: a, more: {replicaCount: 4}}, {name: b}]}}";
    repo.chart("chart", "1.0.0").write("root.yaml", application_set(generator, "chart") + "  " + patch);
    let report = repo.render(&["--offline"]);
    assert_eq!(["a", "b"].map(|name| report.finds(&[]).objects(name)[0]["spec"]["replicas"].clone()), [4, 1]);
}

#[test]
fn blames_nobody_for_what_only_the_cluster_a_plugin_or_another_branch_has() {
    let repo = Repo::with("apps: {argocd: root.yaml}");
    let root = |declaration: String| {
        repo.write("root.yaml", declaration).write("chart/kustomization.yaml", "resources: [all.yaml]");
        repo.render(&["--offline", "--repository=https://git.example.com/lab.git"])
    };
    repo.chart("chart", "1.0.0");
    let by_cluster = application_set("{clusters: {}}", "{{ .metadata.annotations.folder }}");
    root(by_cluster.clone()).finds(&["warning not-rendered root.yaml:3"]);
    root(by_cluster.replace("{{ .", "{{").replace("true", "false")).finds(&["warning not-rendered root.yaml:3"]);
    root(application("a", &format!("source: {{{HERE}, path: chart, plugin: {{}}}}")))
        .finds(&["warning assumed root.yaml:7", "warning not-rendered chart/kustomization.yaml:1"]);

    let at = |name, path, revision| {
        application(name, &format!("source: {{{HERE}, path: {path}, targetRevision: {revision}}}"))
    };
    repo.write("apps/a.yaml", at("typo", "gone", "live") + &at("other", "gone", "pages"));
    root(at("root", "apps", "live"))
        .finds(&["error missing-file apps/a.yaml:7", "warning not-rendered apps/a.yaml:14"]);
}
