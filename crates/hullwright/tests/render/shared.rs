//! Other people's repositories. They name public hosts, so every run is offline.

use std::path::Path;

use model::json::Fields;
use programs::Program;
use serde_json::{Value, json};

use crate::repo::*;
use crate::support::{Run, shared};

fn units(repo: &Repo, folder: &str) -> Vec<model::Unit> {
    repo.units_of(
        &shared().join(folder),
        &render::Options { charts: Some(shared().join("corpus/charts")), ..Default::default() },
    )
}

/// How many units of a kind there are, and how many of them rendered. The others must be only out of reach.
fn count(units: &[model::Unit], kind: &str) -> (usize, usize) {
    units
        .iter()
        .filter_map(|unit| unit.content.as_ref().err())
        .for_each(|cause| assert!(cause.contains("--offline"), "{cause}"));
    let of_kind = units.iter().filter(|unit| unit.id.starts_with(kind));
    (of_kind.clone().count(), of_kind.filter(|unit| unit.content.is_ok()).count())
}

fn values(unit: &model::Unit) -> Vec<Value> {
    comparable(unit.objects().iter().map(|object| object.value.clone()).collect())
}

fn unused(repo: &Repo, units: &[model::Unit]) -> Vec<String> {
    let found = units.iter().flat_map(|unit| block_on(render::unused_values(unit, &repo.programs())).unwrap());
    found.map(|(path, location)| format!("{} {location}", yaml::display_path(&path))).collect()
}

/// Compares each release with helm's own output, less the objects that differ from one run of helm to the next.
fn agrees_with_helm(repo: &Repo, units: &[model::Unit]) {
    for unit in units {
        let Some(release) = unit
            .content
            .as_ref()
            .ok()
            .and_then(|content| content.release.as_ref())
            .filter(|release| !release.post_rendered)
        else {
            continue;
        };
        repo.write("values.json", release.values.to_string());
        // Alone, helm does not know of an API that every server has.
        let mut apis = "--api-versions=apiregistration.k8s.io/v1".to_owned();
        // Nor of those that the other units install.
        let others = units.iter().filter(|other| other.cluster == unit.cluster && other.id != unit.id);
        for crd in others.flat_map(|other| other.objects()).filter(|object| model::kinds::is_crd(&object.key())) {
            let (group, kind) = (crd.value.text_at("/spec/group"), crd.value.text_at("/spec/names/kind"));
            for version in crd.value.items_at("/spec/versions").iter().filter(|version| version["served"] == true) {
                apis += &format!(",{group}/{0},{group}/{0}/{kind}", version.text_at("/name"));
            }
        }
        let fixed = [&apis, "--include-crds", "--skip-tests", "--kube-version=1.34.3", "--values=values.json"];
        let direct = || {
            comparable(documents(
                &repo.helm(
                    &[&["template", &release.name, release.chart.to_str().unwrap(), "-n", &unit.namespace], &fixed[..]]
                        .concat(),
                ),
            ))
        };
        let (ours, first) = (values(unit), direct());
        if ours != first {
            assert_eq!(ours.len(), first.len(), "{}", unit.id);
            for ((ours, first), second) in ours.iter().zip(&first).zip(direct()) {
                assert!(ours == first || *first != second, "{} of {}", model::ObjectRef::of(ours), unit.id);
            }
        }
    }
}

#[test]
#[ignore = "reads the shared corpus"]
fn shared_flux_repositories_render_as_helm_renders_them() {
    let repo = Repo::new();
    let example = units(&repo, "corpus/repos/flux2-kustomize-helm-example");
    assert_eq!([count(&example, ""), count(&example, "HelmRelease/")], [(14, 14), (6, 6)]);
    let home = units(&repo, "corpus/repos/home-ops");
    assert_eq!([count(&home, "Kustomization/"), count(&home, "HelmRelease/")], [(77, 77), (67, 37)]);
    let all = [example, home].concat();
    agrees_with_helm(&repo, &all);
    assert_eq!(unused(&repo, &all), [""; 0]);
}

#[test]
#[ignore = "reads the shared corpus"]
fn shared_argo_repositories_render_as_kustomize_builds_them() {
    let repo = Repo::new();
    let apps = units(&repo, "corpus/repos/argocd-app-of-apps");
    assert_eq!(count(&apps, "Application/"), (21, 13));
    assert_eq!(unused(&repo, &apps), [""; 0]);
    let sets = units(&repo, "corpus/repos/argocd-appsets");
    assert_eq!(count(&sets, "Application/"), (47, 36));
    for unit in sets.iter().filter(|unit| unit.content.is_ok()) {
        let Some(path) = unit.declaration.as_ref().and_then(|object| object.value["spec"]["source"]["path"].as_str())
        else {
            continue;
        };
        let folder = shared().join("corpus/repos/argocd-appsets").join(path);
        if fs_err::read_to_string(folder.join("kustomization.yaml")).is_ok_and(|text| !text.contains("helmCharts")) {
            let built = repo.tool(program(Program::Kustomize), &["build", folder.to_str().unwrap()]);
            assert_eq!(values(unit), comparable(documents(&built)), "{}", unit.id);
        }
    }
}

#[test]
#[ignore = "reads the shared corpus"]
fn shared_reports_render_and_point_at_their_values() {
    let repo = Repo::new();
    let storage = unused(&repo, &units(&repo, "seeds/000-helmrelease"));
    assert!(
        matches!(&storage[..], [a, b] if a.starts_with("controller.nodeSelector \
         helmrelease.yaml") && b.starts_with("controller.tolerations")),
        "{storage:?}"
    );
    let security = units(&repo, "seeds/003-crowdsec/broken");
    let deployment =
        security[1].objects().iter().find(|object| object.key().to_string() == "Deployment/crowdsec-lapi").unwrap();
    let field = yaml::path!["spec", "template", "spec", "containers", 0, "env", 5, "valueFrom"];
    assert_eq!(deployment.locate(&field).to_string(), "values.yaml:8");
}

#[test]
#[ignore = "reads the shared corpus"]
fn shared_sops_files_decrypt_to_their_plaintext() {
    let (repo, corpus) = (Repo::new(), shared().join("corpus/sops"));
    let read = |file: &str| fs_err::read_to_string(corpus.join(file)).unwrap();
    let keys = ["age", "age-global", "age-pq"].map(|name| read(&format!("keys/{name}.txt"))).join("\n");
    let objects = |folder: &Path, entry: &str| {
        let mut command = repo.command(&["render", "--trust", "--show-secrets", "--offline", "--entry", entry]);
        let run =
            Run::of(repo.isolated(command.current_dir(folder)).env("SOPS_AGE_KEY", &keys)).exits(0).says("0 warnings");
        documents(&run.stdout)
    };
    // The plain tree lacks the kustomization files, and holds the embedded file alone.
    repo.tool(
        "sh",
        &[
            "-c",
            r#"cp -r "$0/encrypted" plain && chmod -R u+w plain && cp -r "$0/plain" . && chmod -R u+w plain"#,
            corpus.to_str().unwrap(),
        ],
    );
    for entry in ["global", "envs", "files", "component", "patches", "algorithms"] {
        assert_eq!(objects(&corpus.join("encrypted"), entry), objects(&repo.path("plain"), entry), "{entry}");
    }
    let expected = repo.tool("base64", &["-w0", "plain/inside/secret.data.key.txt"]);
    assert_eq!(objects(&corpus.join("encrypted"), "inside")[0]["data"]["key"], expected);
}

/// A value that has every field of `schema`.
fn with_every_field(schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("object") => {
            schema["properties"].entries().map(|(key, field)| (key.clone(), with_every_field(field))).collect()
        }
        Some("array") => json!([with_every_field(&schema["items"])]),
        Some("boolean") => true.into(),
        Some("integer") => 1.into(),
        _ => "a".into(),
    }
}

#[test]
#[ignore = "reads the shared corpus"]
fn shared_crds_have_no_field_that_is_taken_for_a_misspelling() {
    let (repo, mut count) = (Repo::with("home: {flux: cluster}"), 0);
    let folders = ["flux-crds", "argocd-crds"].map(|name| shared().join("corpus/manifests").join(name));
    let files = folders.iter().flat_map(walkdir::WalkDir::new).map(|entry| entry.unwrap().into_path());
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "yaml"));
    for crd in files.flat_map(|file| documents(&fs_err::read_to_string(file).unwrap())) {
        for version in crd.items_at("/spec/versions") {
            count += 1;
            let object = json!({
                "apiVersion": format!("{}/{}", crd.text_at("/spec/group"), version.text_at("/name")),
                "kind": crd["spec"]["names"]["kind"],
                "metadata": {"name": format!("all-{count}")},
                "spec": with_every_field(&version["schema"]["openAPIV3Schema"]["properties"]["spec"]),
            });
            repo.write(&format!("cluster/{count}.yaml"), object.to_string());
        }
    }
    let report = repo.render(&["--offline"]);
    let about_fields: Vec<_> = report.findings().iter().filter(|finding| finding["field"].is_string()).collect();
    assert!(about_fields.is_empty() && count >= 8 && report.units().len() > 4, "{count}: {about_fields:#?}");
}
