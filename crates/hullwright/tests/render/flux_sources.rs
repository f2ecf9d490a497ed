//! Flux sources that are more than this checkout as it stands.

use serde_json::json;

use crate::repo::*;

const URL: &str = "https://git.example.com/lab";

fn with_own_url() -> Repo {
    let repo = Repo::with("home: {flux: cluster}");
    repo.edit("hullwright.yaml", "name: test", &format!("name: test\nrepository: {URL}"));
    repo
}

/// A generator of the artifact `name`, from the source `@r`.
fn generator(name: &str, source: &str, copies: &str) -> String {
    format!(
        "---\napiVersion: source.extensions.fluxcd.io/v1beta1\nkind: ArtifactGenerator\nmetadata: {{name: {name}}}\n\
         spec: {{sources: [{{alias: r, kind: {source}}}], artifacts: [{{name: {name}, copy: [{copies}]}}]}}\n"
    )
}

#[test]
fn includes_a_repository_that_a_later_unit_declares() {
    let repo = with_own_url();
    let includes = "[{repository: {name: other}, fromPath: library, toPath: app/library}]";
    let far = source("GitRepository", &format!("{{url: '{URL}', include: {includes}}}"));
    let app = of_far(kustomization("app", "app", ""), "GitRepository");
    repo.write("cluster/a.yaml", far + &app + &kustomization("sources", "sources", ""))
        .write("sources/a.yaml", source("GitRepository", &format!("{{url: '{URL}'}}")).replace("far", "other"))
        .write("app/kustomization.yaml", "resources: [library/a.yaml]")
        .write("library/a.yaml", config_map("a", "k: v"));
    repo.hullwright(&["render", "--offline", "app"]).exits(0).says("from library/a.yaml:2");
    repo.edit("cluster/a.yaml", "app/library", "../out");
    repo.render(&["--offline"]).finds(&["error unsafe-reference cluster/a.yaml:5"]);
}

#[test]
fn values_files_replace_the_values_of_a_chart() {
    let repo = Repo::with("home: {flux: cluster}");
    let spec = "{chart: chart, valuesFiles: [a.yaml, gone.yaml, chart/b.yaml], ignoreMissingValuesFiles: true, \
                sourceRef: {kind: GitRepository, name: flux-system}}";
    let web = release("web", "chartRef: {kind: HelmChart, name: far}").replace("  chart: {", "  # {");
    repo.chart("chart", "1.0.0")
        .write("cluster/a.yaml", source("HelmChart", spec) + &web)
        .write("a.yaml", "image: {name: a, tag: a}")
        .write("chart/b.yaml", "image: {tag: b}");
    let container = repo.render(&[]).finds(&[]).container("web");
    assert_eq!([&container["image"], &container["env"]], [&json!("a:b"), &json!(null)]);
    repo.edit("cluster/a.yaml", "Files: true", "Files: false");
    repo.render(&[]).finds(&["error missing-file cluster/a.yaml:5"]);
}

#[test]
fn generated_artifacts_merge_extract_and_copy_whole_folders() {
    let repo = Repo::with("home: {flux: cluster}");
    let copies = "{from: '@r/packed/*', to: '@artifact/', strategy: Extract}, \
                  {from: '@r/b.yaml', to: '@artifact/a.yaml', strategy: Merge}, {from: '@r/more/*', to: '@artifact/'}";
    let app = of_far(kustomization("app", "./", ""), "ExternalArtifact");
    repo.write("cluster/a.yaml", generator("far", "GitRepository, name: flux-system", copies) + &app)
        .write("a.yaml", config_map("a", "{x: a, z: a}"))
        .write("b.yaml", "data: {z: b}")
        .write("more/deep/c.yaml", config_map("c", "k: v"))
        .write("packed/README.md", "no archive");
    repo.tool("tar", &["czf", "packed/a.tgz", "a.yaml"]);
    let objects = repo.render(&[]).finds(&[]).objects("app");
    assert_eq!([&objects[0]["data"], &objects[1]["data"]], [&json!({"x": "a", "z": "b"}), &json!({"k": "v"})]);
}

#[test]
fn an_artifact_is_put_together_once_however_often_it_is_copied() {
    let repo = Repo::with("home: {flux: cluster}");
    let copies = ["{from: '@r/a.yaml', to: '@artifact/'}"; 20].join(", ");
    let chain = (1..8).map(|at| generator(&format!("g{at}"), &format!("ExternalArtifact, name: g{}", at - 1), &copies));
    let ends = [("g0", "GitRepository, name: flux-system"), ("far", "ExternalArtifact, name: g7")];
    let all: String = chain.chain(ends.map(|(name, source)| generator(name, source, &copies))).collect();
    let app = of_far(kustomization("app", "./", ""), "ExternalArtifact");
    repo.write("cluster/a.yaml", app + &all).write("a.yaml", config_map("a", "k: v"));
    assert_eq!(repo.render(&[]).finds(&[]).objects("app").len(), 1);
    repo.edit("cluster/a.yaml", "ExternalArtifact, name: g7", "ExternalArtifact, name: far");
    assert_eq!(repo.render(&[]).findings()[0]["rule"], "dependency-cycle");
}

#[test]
fn a_path_may_be_missing_only_from_this_branch() {
    let repo = with_own_url();
    let far = source("GitRepository", &format!("{{url: '{URL}', ref: {{branch: team}}}}"));
    repo.write("cluster/a.yaml", of_far(kustomization("app", "gone", ""), "GitRepository") + &far);
    repo.render(&["--offline"]).finds(&["warning not-rendered cluster/a.yaml:6"]);
    repo.write("cluster/b.yaml", far.replace("far", "flux-system"));
    repo.render(&["--offline"]).finds(&["error missing-file cluster/a.yaml:6"]);
}

#[test]
fn one_artifact_that_cannot_be_made_stops_all_of_its_generator() {
    let repo = Repo::with("home: {flux: cluster}");
    let copies = "{from: '@r/a.yaml', to: '@artifact/'}]}, {name: unused, copy: [{from: '@r/gone/', to: '@artifact/'}";
    let app = of_far(kustomization("app", "./", ""), "ExternalArtifact");
    repo.write("cluster/a.yaml", generator("far", "GitRepository, name: flux-system", copies) + &app)
        .write("a.yaml", config_map("a", "k: v"));
    repo.render(&[]).finds(&["error missing-file cluster/a.yaml:5"]).says("gone");
}

#[test]
fn the_type_of_a_helm_repository_must_fit_its_address() {
    let repo = Repo::with("home: {flux: cluster}");
    for spec in ["{url: 'oci://registry.example.com/charts'}", "{url: 'https://charts.example.com', type: oci}"] {
        repo.write("cluster/a.yaml", source("HelmRepository", spec) + &of_far(release("web", ""), "HelmRepository"));
        repo.render(&["--offline"]).finds(&["error invalid-declaration cluster/a.yaml:5"]);
    }
}

#[test]
fn a_later_pattern_brings_a_file_back_from_an_ignored_folder() {
    let repo = Repo::with("home: {flux: cluster}");
    repo.write(".sourceignore", "/*\n!/cluster\n/cluster/**/off/\n!/cluster/off/b.yaml")
        .write("cluster/off/a.yaml", config_map("a", "k: v"))
        .write("cluster/off/b.yaml", config_map("b", "k: v"))
        .write("cluster/off/base/kustomization.yaml", "resources: [gone.yaml]");
    assert_eq!(repo.render(&[]).finds(&[]).objects("home"), documents(&config_map("b", "k: v")));
}
