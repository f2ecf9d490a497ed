//! What Flux leaves out of a source's artifact.

use crate::repo::*;

/// The Kustomization `app`, from a GitRepository of this checkout with these `settings`.
fn with_source(settings: &str) -> Repo {
    let repo = Repo::with("home: {flux: cluster}");
    let own = source("GitRepository", &format!("{{url: 'https://git.example.com/lab', {settings}}}"));
    repo.write("cluster/a.yaml", own + &of_far(kustomization("app", "app", ""), "GitRepository")).edit(
        "hullwright.yaml",
        "name: test",
        "name: test\nrepository: https://git.example.com/lab",
    );
    repo
}

#[test]
fn the_default_patterns_hold_only_while_there_is_no_other() {
    let repo = with_source("");
    repo.write("app/kustomization.yaml", "\nconfigMapGenerator: [{name: a, files: [a.png]}]").write("app/a.png", "x");
    repo.render(&["--offline"])
        .finds(&["error missing-file app/kustomization.yaml:2"])
        .says("`*.png` in Flux's default");
    repo.write("elsewhere/.sourceignore", "# none");
    assert_eq!(repo.render(&["--offline"]).code, Some(1));
    repo.write("elsewhere/.sourceignore", "*.md");
    repo.render(&["--offline"]).finds(&[]);
}

#[test]
fn what_is_ignored_is_in_no_build_and_no_chart() {
    let repo = with_source("ignore: \"/app/base/kustomization.yaml\\nweb.yaml\"");
    repo.chart("chart", "1.0.0")
        .write("chart/templates/a.yaml", config_map("kept", "k: v"))
        .write("cluster/b.yaml", of_far(release("web", ""), "GitRepository"))
        .write("app/base/kustomization.yaml", "resources: []")
        .write("app/base/a.yaml", config_map("a", "k: v"))
        .write("app/base/web.yaml", config_map("b", "k: v"));
    let report = repo.render(&["--offline"]);
    assert_eq!([report.finds(&[]).names("app"), report.names("web")], [["a"], ["kept"]]);
    repo.write("app/kustomization.yaml", "resources: [base/web.yaml]");
    repo.render(&["--offline"]).finds(&["error missing-file app/kustomization.yaml:1"]).says("the source's `ignore`");
}

#[test]
fn links_and_submodules_are_not_packed() {
    let repo = with_source("recurseSubmodules: false");
    repo.write("app/a.yaml", config_map("a", "k: v"))
        .write("other/a.yaml", config_map("linked", "k: v"))
        .write("app/module/a.yaml", config_map("module", "k: v"))
        .write(".gitmodules", "[submodule \"m\"]\n\tpath = app/module\n");
    std::os::unix::fs::symlink("../other/a.yaml", repo.path("app/link.yaml")).unwrap();
    std::os::unix::fs::symlink("../other", repo.path("app/folder")).unwrap();
    assert_eq!(repo.render(&["--offline"]).finds(&[]).names("app"), ["a"]);
    repo.edit("cluster/a.yaml", "false", "true");
    assert_eq!(repo.render(&["--offline"]).finds(&[]).names("app"), ["a", "module"]);
    repo.write("app/kustomization.yaml", "resources: [folder/a.yaml]");
    repo.render(&["--offline"]).finds(&["error missing-file app/kustomization.yaml:1"]).says("symbolic link");
}

#[test]
fn a_sparse_checkout_has_only_its_folders() {
    let repo = with_source("sparseCheckout: [./app/one]");
    repo.write("app/one/a.yaml", config_map("one", "k: v")).write("app/two/a.yaml", config_map("two", "k: v"));
    assert_eq!(repo.render(&["--offline"]).finds(&[]).names("app"), ["one"]);
    repo.edit("cluster/a.yaml", "./app/one", "other");
    repo.render(&["--offline"]).finds(&["error missing-file cluster/a.yaml:11"]).says("sparseCheckout");
}

#[test]
fn refuses_more_patterns_than_the_limit() {
    let repo = with_source("");
    repo.write("app/.sourceignore", "a\n".repeat(5001));
    assert_eq!(repo.render(&["--offline"]).findings()[0]["rule"], "too-large");
}
