//! Chart repositories, registries and other git repositories, and the lock file.

use crate::repo::*;
use crate::servers::{FileServer, Registry};

#[test]
fn pins_a_chart_of_a_repository_until_it_is_updated() {
    let server = FileServer::start(Some("Basic bWU6cGFzcw=="));
    let repo =
        Repo::with(&format!("web: {{chart: web, repo: '{}', version: 1.x}}\n  parent: {{chart: parent}}", server.url));
    repo.write(
        "parent/Chart.yaml",
        format!(
            "{{apiVersion: v2, name: parent, version: 1.0.0, dependencies: [{{name: \
     web, version: 1.0.0, repository: '{}'}}]}}",
            server.url
        ),
    );
    let folder = server.files.root().to_str().unwrap();
    let publish = |version| {
        repo.chart("chart", version).helm(&["package", "chart", "-d", folder]);
        repo.helm(&["repo", "index", folder]);
    };
    let version = |args: &[&str]| repo.render(args).finds(&[]).container("web")["args"][0].clone();
    publish("1.0.0");
    let unknown = ["warning not-rendered hullwright.yaml:4", "warning not-rendered parent/Chart.yaml:1"];
    repo.render(&["--offline"]).finds(&unknown);
    assert_eq!(version(&["--offline", "--charts", folder]), "1.0.0");
    assert_eq!(server.requests(), 0);
    repo.render(&[]).finds(&unknown);

    repo.helm(&["repo", "add", "mine", &server.url, "--username=me", "--password=pass"]);
    assert_eq!(version(&[]), "1.0.0");
    publish("1.1.0");
    let asked = server.requests();
    assert_eq!([version(&[]), version(&["--offline"])], ["1.0.0", "1.0.0"]);
    assert_eq!(server.requests(), asked);
    assert_eq!(version(&["--update"]), "1.1.0");
    assert!(repo.read("hullwright.lock").contains("1.1.0"));

    repo.write("chart/extra", "another chart under the same version");
    repo.helm(&["package", "chart", "-d", folder]);
    fs_err::remove_dir_all(repo.home.path("sources")).unwrap();
    repo.render(&[]).finds(&["error lock-file hullwright.yaml:4"]);
    // The index still lists the earlier digest, which stops neither Helm nor us.
    repo.helm(&["pull", "web", "--repo", &server.url, "--username=me", "--password=pass"]);
    assert_eq!(version(&["--update"]), "1.1.0");
    repo.edit("hullwright.yaml", "1.x", "2.x");
    repo.render(&[]).finds(&["error missing-source hullwright.yaml:4"]);
}

#[test]
fn pulls_charts_and_artifacts_from_a_registry_with_the_users_login() {
    let repo = Repo::with("home: {flux: cluster}");
    let registry = Registry::logged_in(&repo);
    let url = format!("oci://{}/charts", registry.host);
    for version in ["1.0.0", "1.2.0"] {
        repo.chart("chart", version).write("chart/plain/a.yaml", config_map("a", "k: v"));
        repo.helm(&["package", "chart"]);
        repo.helm(&["push", &format!("web-{version}.tgz"), &url, "--plain-http"]);
    }
    let by_reference =
        release("by-reference", "chartRef: {kind: OCIRepository, name: far}").replace("  chart: {", "  # {");
    let all = [
        source("OCIRepository", &format!("{{url: '{url}/web', insecure: true, ref: {{semver: 1.x}}}}")),
        source("HelmRepository", &format!("{{url: '{url}', type: oci}}")),
        of_far(release("by-name", ""), "HelmRepository").replace("chart: chart", "chart: web, version: 1.0.0"),
        of_far(kustomization("files", "web/plain", ""), "OCIRepository"),
        by_reference,
    ];
    repo.write("cluster/a.yaml", all.concat());
    let report = repo.render(&[]);
    assert_eq!(report.finds(&[]).container("by-name")["args"][0], "1.0.0");
    assert_eq!(report.objects("files")[0]["data"]["k"], "v");
    let tracked = report.container("by-reference")["args"][0].as_str().unwrap().replace("1.2.0+", "sha256:");
    assert!(repo.read("hullwright.lock").contains(&tracked), "{tracked}");

    let at = |rest| format!("{{repoURL: '{url}/web', targetRevision: 1.0.0, {rest}}}");
    let listed = format!("{{repoURL: '{}/charts', chart: web, targetRevision: 1.x}}", registry.host);
    let valued = [at("path: ., helm: {valueFiles: [$v/values.yaml]}"), at("ref: v")].join(", ");
    let all = [("chart", listed), ("folder", at("path: plain")), ("valued", valued)];
    repo.write("argo.yaml", all.map(|(name, sources)| application(name, &format!("sources: [{sources}]"))).concat());
    let argo = repo.render(&["--entry=argo.yaml"]);
    assert_eq!(["chart", "valued"].map(|name| argo.finds(&[]).container(name)["args"][0].clone()), ["1.2.0", "1.0.0"]);
    assert_eq!(argo.objects("folder")[0]["data"]["k"], "v");
    drop(registry);
    assert_eq!(repo.render(&["--offline"]).json, report.json);
}

#[test]
fn fetches_other_git_repositories_and_remote_bases() {
    let (server, other) = (FileServer::start(None), Repo::new());
    let git =
        |args: &[&str]| other.tool("git", &[&["-c", "user.name=t", "-c", "user.email=t@example.com"], args].concat());
    git(&["init", "-q", "-b", "main"]);
    for version in ["v1.0.0", "v2.0.0"] {
        other
            .write("app/kustomization.yaml", "resources: [a.yaml]")
            .write("app/a.yaml", config_map("a", &format!("k: {version}")));
        git(&["add", "."]);
        git(&["commit", "-qm", version]);
        git(&["tag", "-am", version, version]);
    }
    let bare = server.files.path("other.git");
    git(&["clone", "-q", "--bare", ".", bare.to_str().unwrap()]);
    git(&["-C", bare.to_str().unwrap(), "update-server-info"]);
    server.files.write("one.yaml", config_map("b", "k: file"));
    let (repo, url) = (Repo::with("home: {flux: cluster}\n  base: {path: base}"), format!("{}/other.git", server.url));
    repo.write(
        "cluster/a.yaml",
        source("GitRepository", &format!("{{url: '{url}', ref: {{semver: 1.x}}}}"))
            + &of_far(kustomization("far", "app", ""), "GitRepository"),
    )
    .write("base/kustomization.yaml", format!("resources: ['{url}//app?ref=main', '{}/one.yaml']", server.url))
    .write("app/a.yaml", config_map("a", "k: here"));
    let data = |report: &Report, unit| -> Vec<_> {
        report.objects(unit).iter().map(|object| object["data"]["k"].clone()).collect()
    };
    let report = repo.render(&[]);
    assert_eq!(data(report.finds(&[]), "far"), ["v1.0.0"]);
    assert_eq!(data(&report, "base"), ["v2.0.0", "file"]);
    assert!(repo.read("hullwright.lock").contains(git(&["rev-parse", "v1.0.0^{}"]).trim()));
    assert_eq!(repo.render(&["--offline"]).json, report.json);

    repo.tool("git", &["init", "-q"]);
    repo.tool("git", &["remote", "add", "origin", &url]);
    assert_eq!(data(&repo.render(&[]), "far"), ["here"], "the checkout stands in for its own URL");
    repo.edit("cluster/a.yaml", &url, &format!("file://{}", bare.display()));
    repo.render(&[]).finds(&["error unsafe-reference cluster/a.yaml:5"]);
    assert_eq!(data(&repo.render(&["--trust"]), "far"), ["v1.0.0"]);
}

#[test]
fn fetches_the_submodules_of_a_source_that_asks_for_them() {
    let server = FileServer::start(None);
    let publish = |name: &str, module: Option<(&str, &str)>| {
        let work = Repo::new();
        let git = |args: &[&str]| {
            work.tool("git", &[&["-c", "user.name=t", "-c", "user.email=t@example.com"], args].concat())
        };
        work.write("a.yaml", config_map(name, "k: v"));
        git(&["init", "-q", "-b", "master"]);
        if let Some((url, commit)) = module {
            work.write(".gitmodules", format!("[submodule \"m\"]\npath = sub\nurl = {url}\n"));
            git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},sub")]);
            git(&["add", ".gitmodules"]);
        }
        git(&["add", "a.yaml"]);
        git(&["commit", "-qm", name]);
        let bare = server.files.path(name);
        git(&["clone", "-q", "--bare", ".", bare.to_str().unwrap()]);
        git(&["-C", bare.to_str().unwrap(), "update-server-info"]);
        git(&["rev-parse", "HEAD"]).trim().to_owned()
    };
    let inner = publish("inner", None);
    let middle = publish("middle", Some((&format!("{}/inner", server.url), &inner)));
    publish("outer", Some(("../middle", &middle)));
    publish("local", Some((server.files.path("inner").to_str().unwrap(), &inner)));
    let repo = Repo::with("home: {flux: cluster}");
    let far = source("GitRepository", &format!("{{url: '{}/outer', recurseSubmodules: false}}", server.url));
    repo.write("cluster/a.yaml", far + &of_far(kustomization("app", "./", ""), "GitRepository"));
    assert_eq!(repo.render(&[]).finds(&[]).names("app"), ["outer"]);
    repo.edit("cluster/a.yaml", "false", "true");
    for args in [&[][..], &["--offline"]] {
        assert_eq!(repo.render(args).finds(&[]).names("app"), ["inner", "middle", "outer"]);
    }
    repo.edit("cluster/a.yaml", "outer", "local");
    repo.render(&[]).finds(&["error unsafe-reference cluster/a.yaml:5"]);
}
