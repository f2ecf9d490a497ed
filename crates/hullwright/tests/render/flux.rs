//! Flux entry points.

use programs::Program;
use serde_json::json;

use crate::repo::*;

#[test]
fn builds_a_kustomization_as_the_controller_does() {
    let repo = Repo::new();
    let edits = "components: [../extra]\n  namePrefix: p-\n  patches: [{target: {kind: ConfigMap}, patch: '- {op: \
     add, path: /data/p, value: q}'}]";
    repo.write("clusters/a/apps.yaml", kustomization("apps", "./apps", &format!("targetNamespace: shop\n  {edits}")))
        .write("clusters/b/apps.yaml", kustomization("other", "./apps/own", ""))
        .write("apps/deep/a.yml", config_map("a", "k: v"))
        .write("apps/own/kustomization.yaml", "resources: [b.yaml]")
        .write("apps/own/b.yaml", config_map("b", "k: v"))
        .write("apps/own/unlisted.yaml", config_map("unlisted", "k: v"))
        .write("apps/notes.yaml", "not: a manifest")
        .write(".sourceignore", "notes.yaml")
        .write(
            "extra/kustomization.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, commonAnnotations: {c: d}}",
        );
    let report = repo.render(&[]);
    report.finds(&[]);
    assert_eq!([&report.unit("apps")["cluster"], &report.unit("other")["cluster"]], ["clusters/a", "clusters/b"]);
    assert_eq!(report.objects("apps")[0]["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"], "apps");
    repo.write("apps/kustomization.yaml", format!("  resources: [deep/a.yml, own]\n  namespace: shop\n  {edits}"));
    let built = repo.tool(program(Program::Kustomize), &["build", "apps"]);
    assert_eq!(comparable(report.objects("apps")), comparable(documents(&built)));
}

#[test]
fn substitutes_variables_and_says_which_are_unknown() {
    let repo = Repo::with("home: {flux: cluster}");
    let from =
        |name| format!("postBuild: {{substitute: {{B: inline}}, substituteFrom: [{{kind: ConfigMap, name: {name}}}]}}");
    repo.write(
        "cluster/a.yaml",
        kustomization("known", "app", &from("settings")) + &kustomization("unknown", "app", &from("live")),
    )
    .write("cluster/b.yaml", kustomization("settings", "settings", "targetNamespace: flux-system"))
    .write("settings/a.yaml", config_map("settings", "{A: '5', B: lost}"))
    .write("app/a.yaml", config_map("a", "a: ${A}\n  b: ${B} ${C:=c} $${D} $E"));
    let report = repo.render(&[]);
    report.finds(&["warning unknown-values cluster/a.yaml:18"]);
    assert_eq!(report.objects("known")[0]["data"], json!({"a": 5, "b": "inline c ${D} $E"}));
    assert_eq!(report.objects("unknown")[0]["data"]["a"], project::PLACEHOLDER);

    repo.edit("settings/a.yaml", "A: '5', ", "").edit("cluster/a.yaml", "name: live", "name: settings");
    repo.render(&["known"]).finds(&["error undefined-variable app/a.yaml:7"]);
    repo.edit("hullwright.yaml", "cluster}", "cluster, fluxVersion: 2.8}");
    repo.render(&["known"]).finds(&["warning undefined-variable app/a.yaml:7"]);
}

#[test]
fn renders_a_release_with_its_values_name_and_post_renderers() {
    let repo = Repo::with("home: {flux: cluster}");
    let spec = "targetNamespace: shop\n  values: {image: {tag: inline}}\n  \
                valuesFrom: [{kind: ConfigMap, name: v}, {kind: ConfigMap, name: v, valuesKey: count, targetPath: replicaCount}]";
    let patched = "postRenderers: [{kustomize: {images: [{name: web, newTag: patched}]}}]";
    let long = "a".repeat(60);
    repo.chart("chart", "1.0.0")
        .write("cluster/a.yaml", release("web", spec) + &release("patched", patched) + &release(&long, ""))
        .write("cluster/v.yaml", config_map("v", "count: '4'\n  values.yaml: 'image: {name: from, tag: from}'"));
    let report = repo.render(&[]);
    report.finds(&[]);
    let by_helm = repo.helm(&[
        "template",
        "shop-web",
        "chart",
        "-n",
        "shop",
        "--set",
        "replicaCount=4,image.name=from,image.tag=inline",
    ]);
    assert_eq!(comparable(report.objects("web")), documents(&by_helm));
    assert_eq!(report.container("patched")["image"], "web:patched");
    assert_eq!(report.objects(&long)[0]["metadata"]["name"].as_str().unwrap().len(), 53);

    let unit = repo.units().into_iter().find(|unit| unit.id.ends_with("/patched")).unwrap();
    let release = unit.content.unwrap().release.unwrap();
    let stream = repo.helm(&["template", "patched", "chart", "-n", "flux-system"]);
    assert!(release.post_rendered);
    assert_eq!(
        documents(&block_on(render::post_render(&release.post_renderers, &stream, &repo.programs())).unwrap()),
        report.objects("patched")
    );
}

#[test]
fn the_flux_that_the_repository_installs_decides_the_applier() {
    let repo = Repo::new();
    let instance = "{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux, namespace: flux-system}, \
                    spec: {distribution: {version: 2.7.x}, sync: {kind: GitRepository, url: 'https://git.example.com/lab', path: cluster}}}";
    repo.chart("chart", "1.0.0")
        .write("cluster/a.yaml", release("web", "") + &kustomization("system", "system", ""))
        .write("system/a.yaml", instance);
    assert_eq!(repo.render(&["--offline"]).finds(&[]).unit("web")["applier"], "helm3");
    repo.edit("system/a.yaml", "2.7.x", "2.x");
    assert_eq!(repo.render(&["--offline"]).unit("web")["applier"], "helm4");
}

#[test]
fn follows_a_bootstrapped_repository_and_its_generated_artifacts() {
    let repo = Repo::new();
    let source = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\n\
     metadata: {name: flux-system, namespace: flux-system}\nspec: {url: 'ssh://git@git.example.com/lab'}\n";
    let generator = "apiVersion: source.extensions.fluxcd.io/v1beta1\nkind: ArtifactGenerator\nmetadata: {name: g, namespace: flux-system}\n\
                     spec: {sources: [{alias: r, kind: GitRepository, name: flux-system}], artifacts: [{name: cut, copy: [{from: '@r/apps/**', to: '@artifact/in/', exclude: [b.yaml]}]}]}\n";
    repo.write("cluster/flux-system/sync.yaml", source.to_owned() + &kustomization("flux-system", "./cluster", ""))
        .write(
            "cluster/g.yaml",
            generator.to_owned()
                + &kustomization("apps", "in", "")
                    .replace("GitRepository, name: flux-system", "ExternalArtifact, name: cut"),
        )
        .write("apps/a.yaml", config_map("a", "k: v"))
        .write("apps/b.yaml", config_map("b", "k: v"));
    let report = repo.render(&["--offline"]);
    report.finds(&[]);
    assert_eq!(["cluster", "flux-system", "apps"].map(|unit| report.objects(unit).len()), [0, 4, 1]);
    repo.hullwright(&["render", "--offline", "apps"]).says("from apps/a.yaml:2");
}

#[test]
fn reports_cycles_and_missing_dependencies_and_renders_the_rest() {
    let repo = Repo::with("home: {flux: cluster}");
    let after = |name, other| kustomization(name, "app", &format!("dependsOn: [{{name: {other}}}]"));
    repo.write("app/a.yaml", config_map("a", "k: v"))
        .write("cluster/a.yaml", after("a", "b") + &after("b", "a") + &after("c", "d") + &after("d", "nothing"));
    let report = repo.render(&[]);
    report.finds(&[
        "error dependency-cycle cluster/a.yaml:9",
        "error dependency-cycle cluster/a.yaml:18",
        "error missing-dependency cluster/a.yaml:36",
    ]);
    assert_eq!(report.unit("c")["needs"], json!(["workload/home", "Kustomization/flux-system/d"]));
    assert_eq!(report.objects("c").len(), 1);
}

#[test]
fn a_kubeconfig_names_another_cluster() {
    let repo = Repo::with("home: {flux: cluster}");
    let to = |name: &str| kustomization(name, "app", &format!("kubeConfig: {{secretRef: {{name: {name}}}}}"));
    repo.chart("chart", "1.0.0").write("cluster/a.yaml", to("east")).write("app/a.yaml", release("web", ""));
    let report = repo.render(&[]);
    let clusters = ["home", "east", "web"].map(|name| report.finds(&[]).unit(name)["cluster"].clone());
    assert_eq!(clusters, ["default", "flux-system/east", "flux-system/east"]);
    repo.write("cluster/b.yaml", to("east").replace("namespace: flux-system", "namespace: other"));
    repo.render(&[]).finds(&["warning not-rendered app/a.yaml:4"]);
}

#[test]
fn feature_gates_count_wherever_the_repository_sets_them() {
    let repo = Repo::with("home: {flux: cluster}");
    let app = kustomization("app", "app", "postBuild: {substitute: {A: a}}");
    repo.chart("chart", "1.0.0")
        .write("cluster/a.yaml", app + &release("web", "") + &kustomization("system", "system", ""))
        .write("app/a.yaml", config_map("a", "k: a${B^^}"))
        .write(
            "system/a.yaml",
            flux_instance("2.x", "Other=true,StrictPostBuildSubstitutions=false,UseHelm3Defaults=true"),
        );
    assert_eq!(repo.render(&[]).finds(&["warning undefined-variable app/a.yaml:7"]).unit("web")["applier"], "helm3");
    // Before 2.9, the gate refuses only a variable that stands alone.
    repo.write("system/a.yaml", flux_instance("2.8.x", "StrictPostBuildSubstitutions=true"));
    assert_eq!(repo.render(&[]).finds(&["warning undefined-variable app/a.yaml:7"]).unit("web")["applier"], "helm4");
    repo.edit("app/a.yaml", "^^", "");
    repo.render(&[]).finds(&["error undefined-variable app/a.yaml:7"]);
}

#[test]
fn from_2_9_on_an_image_adds_to_that_of_the_kustomization_file() {
    let repo = Repo::with("home: {flux: cluster}");
    repo.write(
        "cluster/a.yaml",
        kustomization("app", "app", "images: [{name: a, newTag: '2'}]\n  buildMetadata: [originAnnotations]"),
    )
    .write(
        "app/kustomization.yaml",
        "resources: [a.yaml]\nimages: [{name: a, newName: b, digest: 'sha256:1'}]\nnamespce: a",
    )
    .write("app/a.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}]}}");
    let report = repo.render(&[]);
    let pod = &report.finds(&["warning unknown-field app/kustomization.yaml:3"]).says("`namespace`").objects("app")[0];
    assert_eq!(pod["spec"]["containers"][0]["image"], "b:2");
    assert_eq!(pod["metadata"]["annotations"], json!({"config.kubernetes.io/origin": "path: a.yaml\n"}));
}

#[test]
fn warns_of_a_variable_of_a_script_even_if_others_are_unknown() {
    let repo = Repo::with("home: {flux: cluster}");
    repo.write(
        "cluster/a.yaml",
        kustomization("app", "app", "postBuild: {substituteFrom: [{kind: Secret, name: live}]}"),
    )
    .write("app/a.yaml", config_map("a", "env: HOST=${HOST}\n  script: for f in *; do echo ${f%.a}; done"));
    repo.render(&[]).finds(&["warning unknown-values cluster/a.yaml:9", "warning undefined-variable app/a.yaml:8"]);
}

#[test]
fn an_encrypted_secret_needs_decryption() {
    let repo = Repo::with("home: {flux: cluster}");
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {k: 'ENC[AES256_GCM,data:a,type:str]'}\nsops: {mac: a}";
    repo.write("cluster/a.yaml", kustomization("app", "app", "namePrefix: p-")).write("app/a.yaml", secret);
    repo.render(&[]).finds(&["warning encrypted app/a.yaml:4", "error encrypted app/a.yaml:5"]).says("Secret/p-a");
    repo.edit("cluster/a.yaml", "namePrefix: p-", "decryption: {provider: sops}");
    repo.render(&[]).finds(&["warning encrypted app/a.yaml:4"]);
}

#[test]
fn a_target_path_beats_inline_values_only_within_a_mapping_that_nothing_else_has() {
    let repo = Repo::with("home: {flux: cluster}");
    let to = |path: &str| format!("{{kind: ConfigMap, name: v, valuesKey: count, targetPath: {path}}}");
    let from = [to("replicaCount"), to("image.name"), to("image.tag")];
    let with = |from: &[String]| {
        format!("values: {{replicaCount: 2, image: {{name: a, tag: b}}}}\n  valuesFrom: [{}]", from.join(", "))
    };
    repo.chart("chart", "1.0.0")
        .write("cluster/a.yaml", release("top", &with(&from[..1])) + &release("nested", &with(&from[1..])))
        .write("cluster/v.yaml", config_map("v", "count: '7'"));
    let report = repo.render(&[]);
    assert_eq!(report.finds(&[]).objects("top")[0]["spec"]["replicas"], 2);
    assert_eq!(report.container("nested")["image"], "7:b");
}

#[test]
fn the_patches_of_a_flux_instance_reach_the_root_and_its_source() {
    let repo = Repo::with("home: {flux: cluster}");
    let instance = "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nmetadata: {name: flux}\nspec:\n  \
                    sync: {url: 'https://git.example.com/lab', ref: refs/heads/main, path: cluster}\n  kustomize:\n    patches:\n    \
                    - {target: {kind: Kustomization}, patch: '- {op: add, path: /spec/postBuild, value: {substitute: {D: app}}}'}\n    \
                    - {target: {kind: GitRepository}, patch: '- {op: add, path: /spec/ignore, value: b.yaml}'}\n    \
                    - {patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: helm-controller}}'}\n";
    repo.write(
        "cluster/a.yaml",
        instance.to_owned() + &kustomization("app", "./${D}", "dependsOn: [{name: flux-system}]"),
    )
    .write("app/a.yaml", config_map("a", "k: v"))
    .write("app/b.yaml", config_map("b", "k: v"));
    let report = repo.render(&["--offline"]);
    assert_eq!(report.finds(&[]).names("app"), ["a"]);
    assert_eq!(report.unit("app")["needs"], json!(["workload/home"]));
    repo.write("app/a.yaml", config_map("a", "k: v").replace("apiVersion", "apiversion"));
    repo.render(&["--offline"]).finds(&["error invalid-yaml app/a.yaml:2"]);
}
