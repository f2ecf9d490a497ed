//! What `argocd-cm` changes, and the differences that Argo CD ignores.

use crate::repo::*;

/// The Application `a` of the folder `app`, and one that holds `argocd-cm` with `data`.
fn with_config(data: &str, more: &str) -> Repo {
    let repo = Repo::with("apps: {argocd: root.yaml}");
    let of = |name, path, more| application(name, &format!("source: {{{HERE}, path: {path}}}\n  {more}"));
    repo.write("root.yaml", of("a", "app", more) + &of("argocd", "argocd", ""))
        .write("argocd/config.yaml", config_map("argocd-cm", data));
    repo
}

#[test]
fn kustomize_has_only_the_options_that_it_is_given() {
    let repo = with_config("url: x", "");
    let server = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: s, labels: {app.kubernetes.io/name: argocd-repo-server}}}";
    repo.chart("app/charts/web", "1.0.0")
        .write("app/kustomization.yaml", "resources: [../outside.yaml]\nhelmCharts: [{name: web, releaseName: r}]")
        .write("outside.yaml", config_map("outside", "k: v"));
    assert_eq!(repo.render(&["--offline"]).finds(&[]).names("a"), ["outside", "r"]);
    repo.write("argocd/server.yaml", server);
    repo.render(&["--offline"]).finds(&["error kustomize-build app/kustomization.yaml:2"]).says("--enable-helm");
    repo.edit("argocd/config.yaml", "url: x", "kustomize.buildOptions: --enable-helm");
    repo.render(&["--offline"]).finds(&["error kustomize-build app/kustomization.yaml:1"]);
    repo.edit("argocd/config.yaml", "helm", "helm --load-restrictor=LoadRestrictionsNone");
    repo.render(&["--offline"]).finds(&[]);
}

#[test]
fn excluded_kinds_are_not_applied() {
    let repo = with_config(
        "resource.exclusions: '[{apiGroups: [\"*.example.com\"]}, {kinds: [ConfigMap], clusters: [far]}]'",
        "",
    );
    let object = |api: &str, kind: &str| format!("--- {{apiVersion: {api}/v1, kind: {kind}, metadata: {{name: x}}}}\n");
    repo.write(
        "app/a.yaml",
        object("a.example.com", "A") + &object("coordination.k8s.io", "Lease") + &config_map("kept", "k: v"),
    );
    let report = repo.render(&["--offline"]);
    assert_eq!(
        report.finds(&["warning not-reconciled app/a.yaml:1", "warning not-reconciled app/a.yaml:2"]).names("a"),
        ["kept"]
    );
    repo.write("argocd/config.yaml", config_map("argocd-cm", "resource.inclusions: '[{kinds: [A]}]'"));
    assert_eq!(repo.render(&["--offline"]).names("a"), ["x"]);
}

#[test]
fn ignored_differences_come_from_the_application_and_the_settings() {
    let data = "resource.customizations.ignoreDifferences.all: 'jsonPointers: [/a]'\n  \
                resource.customizations.ignoreDifferences.ConfigMap: 'jqPathExpressions: [.data.k]'\n  \
                resource.customizations: '{apps/Deployment: {ignoreDifferences: \"jsonPointers: [/b]\"}}'";
    let repo = with_config(
        data,
        "ignoreDifferences: [{kind: ConfigMap, name: b, jqPathExpressions: ['.data[] | select(. == \"w\")']}]",
    );
    repo.write("app/a.yaml", config_map("a", "{k: v, l: w}") + &config_map("b", "{l: w}"));
    let unit = repo.units().into_iter().find(|unit| unit.id.ends_with("/a")).unwrap();
    let shown = |rule: &model::IgnoredFields| {
        format!("{} {}", rule.selector.clone().map(Option::unwrap_or_default).join("/"), rule.pointers.concat())
    };
    let ignored: Vec<_> = unit.settings.ignored.iter().filter(|rule| !rule.pointers.is_empty()).map(shown).collect();
    let of_maps = ["/ConfigMap/shop/b /data/l", "/ConfigMap/shop/a /data/k", "/ConfigMap/shop/b /data/k"];
    assert_eq!(ignored, [&["apps/Deployment// /b", "/// /a"], &of_maps[..]].concat());

    repo.edit("root.yaml", ".data[]", "repeat(.)");
    repo.render(&["--offline"]).finds(&["warning assumed root.yaml:8"]);
    repo.edit(
        "root.yaml",
        "ignoreDifferences",
        "syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}\n  ignoreDifferences",
    );
    repo.render(&["--offline"]).finds(&["warning not-rendered root.yaml:9"]);
}
