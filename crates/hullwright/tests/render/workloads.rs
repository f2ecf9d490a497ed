//! Folders and charts of the project file, the cache, and the command's output.

use programs::Program;
use serde_json::{Value, json};

use crate::repo::*;

#[test]
fn renders_what_helm_and_kustomize_render() {
    let repo = Repo::with(
        "web: {chart: chart, namespace: shop, valuesFiles: [v.yaml], values: {replicaCount: 3}}\n  site: {path: \
         site, needs: [web]}",
    );
    repo.chart("chart", "1.0.0").write("v.yaml", "replicaCount: 2\nimage: {tag: next}\n");
    repo.write("base/kustomization.yaml", "resources: [a.yaml]\nconfigMapGenerator: [{name: made, files: [a.txt]}]\n")
        .write("base/a.yaml", config_map("a", "k: v"))
        .write("base/a.txt", "text")
        .write(
            "site/label.yaml",
            "{apiVersion: builtin, kind: LabelTransformer, metadata: {name: l}, labels: {a: \
         b}, fieldSpecs: [{path: metadata/labels, create: true}]}",
        )
        .write(
            "site/kustomization.yaml",
            "resources: [../base]\nnamePrefix: x-\ntransformers: [label.yaml]\n\
         helmGlobals: {chartHome: ..}\nhelmCharts: [{name: chart, releaseName: in, valuesFile: ../v.yaml}]\n",
        );
    let report = repo.render(&[]);
    report.finds(&[]);
    let by_helm = repo.helm(&["template", "web", "chart", "-n", "shop", "-f", "v.yaml", "--set", "replicaCount=3"]);
    assert_eq!(report.objects("web"), documents(&by_helm));
    let helm = format!("--helm-command={}", program(Program::Helm4).display());
    let built = repo.tool(
        program(Program::Kustomize),
        &["build", "site", "--enable-helm", &helm, "--load-restrictor=LoadRestrictionsNone"],
    );
    assert_eq!(report.objects("site"), documents(&built));
    assert_eq!(report.unit("site")["needs"], json!(["workload/web"]));
    assert_eq!(documents(&repo.hullwright(&["render", "web"]).exits(0).stdout), documents(&by_helm));
    repo.hullwright(&["render", "wep"]).exits(2).says("did you mean `web`?");
}

#[test]
fn reads_files_as_people_save_them() {
    let repo = Repo::with("plain: {path: plain}\n  built: {path: built}");
    let text = "\u{feff}---\r\n# пусто\r\n---\r\napiVersion: v1\r\nkind: List\r\nitems:\r\n\
     - {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {mode: 0644, note: 日本語}}\r\n";
    repo.write("plain/a.yaml", text)
        .write("built/a.yaml", text)
        .write("built/kustomization.yaml", "\u{feff}resources:\r\n- a.yaml\r\n");
    let report = repo.render(&[]);
    for unit in ["plain", "built"] {
        assert_eq!(report.objects(unit)[0]["spec"], json!({"mode": 420, "note": "日本語"}));
    }
}

#[test]
fn flags_hooks_and_crds_and_leaves_tests_out() {
    let repo = Repo::with("web: {chart: chart}");
    let hook = |name| {
        format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, annotations: {{helm.sh/hook: {name}}}}}}}")
    };
    repo.chart("chart", "1.0.0")
        .write("chart/templates/a.yaml", hook("pre-install"))
        .write("chart/templates/b.yaml", hook("test"));
    repo.write("chart/crds/a.yaml", config_map("one", "a: b") + &config_map("two", "a: b"));
    let units = repo.units();
    let flags: Vec<_> =
        units[0].objects().iter().map(|object| (object.key().name, object.hook, object.from_crds_folder)).collect();
    let expected = [("one", false, true), ("two", false, true), ("web", false, false), ("pre-install", true, false)];
    assert_eq!(flags, expected.map(|(name, hook, crd)| (name.to_owned(), hook, crd)));
}

#[test]
fn the_cache_follows_the_inputs_and_not_the_folder() {
    let repos = [(); 2].map(|()| Repo::with("web: {chart: chart}\n  site: {path: site}"));
    for repo in &repos {
        repo.chart("chart", "1.0.0").write("chart/templates/z.yaml", config_map("z", "random: x{{ randAlpha 20 }}"));
        repo.write("site/kustomization.yaml", "resources: [../a.yaml]").write("a.yaml", config_map("a", "k: v"));
    }
    let [repo, copy] = &repos;
    let state = |folder| -> Vec<_> {
        let units = repo.units_of(folder, &Default::default());
        units
            .into_iter()
            .map(|unit| unit.content.unwrap())
            .map(|content| (content.digest, content.objects[0].value.clone()))
            .collect()
    };
    let first = state(repo.root());
    // With the programs gone, only the cache can answer.
    fs_err::rename(repo.home.path("programs"), repo.home.path("away")).unwrap();
    assert_eq!(state(copy.root()), first);
    fs_err::rename(repo.home.path("away"), repo.home.path("programs")).unwrap();
    copy.edit("chart/values.yaml", "stable", "next").edit("a.yaml", "k: v", "k: w");
    assert!(state(copy.root()).iter().zip(&first).all(|(new, old)| new.0 != old.0 && new.1 != old.1));

    let kept = repo.cached("random").len();
    repo.edit("hullwright.yaml", "chart: chart", "chart: chart, release: live");
    repo.units_of(repo.root(), &render::Options { live_objects: Some(Vec::new()), ..Default::default() });
    assert_eq!(repo.cached("random").len(), kept, "a render against a live cluster is not kept");
}

#[test]
fn one_broken_unit_has_a_line_and_the_rest_render() {
    let repo = Repo::with(
        "good: {chart: good}\n  yaml: {path: yaml}\n  template: {chart: bad}\n  gone: {chart: gone}\n  schema: \
         {chart: strict, valuesFiles: [v.yaml]}\n  typo: {path: typo}",
    );
    repo.chart("good", "1.0.0").chart("bad", "1.0.0").chart("strict", "1.0.0");
    repo.edit("bad/templates/web.yaml", ".Values.replicaCount", ".Values.no.such")
        .write("strict/values.schema.json", r#"{"properties": {"replicaCount": {"type": "integer"}}}"#)
        .write("v.yaml", "env: []\nreplicaCount: many\n")
        .write("typo/kustomization.yaml", "namespace: a\nresorces: []\n")
        .write("yaml/kustomization.yaml", "resources: [a.yaml]")
        .write("yaml/a.yaml", config_map("a", "k: v: w"));
    let report = repo.render(&[]);
    report.finds(&[
        "error invalid-yaml yaml/a.yaml:7",
        "error helm-template bad/templates/web.yaml:7",
        "error missing-file hullwright.yaml:7",
        "error helm-template v.yaml:2",
        "error kustomize-build typo/kustomization.yaml:2",
    ]);
    assert_eq!(report.objects("good").len(), 1);
    assert_eq!(report.unit("gone")["status"], "not-checked");
}

#[test]
fn a_patch_of_a_custom_kind_merges_lists_as_in_kustomize() {
    let repo = Repo::with("site: {path: site}");
    let object = |inner: &str, port: u16| {
        format!(
            "{{apiVersion: a.example/v1, kind: Holder, metadata: {{name: a}}, held: {{{inner} spec: {{ports: [{{port: {port}}}]}}}}}}"
        )
    };
    repo.write(
        "site/kustomization.yaml",
        "{resources: [a.yaml], patches: [{path: b.yaml, target: {group: a.example}}]}",
    );
    for (inner, ports) in [("", 1), ("apiVersion: v1, kind: Service,", 2)] {
        repo.write("site/a.yaml", object(inner, 80)).write("site/b.yaml", object("", 443));
        let objects = repo.render(&[]).objects("site");
        assert_eq!(objects, documents(&repo.tool(program(Program::Kustomize), &["build", "site"])));
        assert_eq!(objects[0]["held"]["spec"]["ports"].as_array().unwrap().len(), ports);
    }
}

#[test]
fn a_large_schema_judges_each_release_as_it_does_the_first() {
    let schema = |more: Value| {
        let mut properties: Value = (0..2000).map(|at| (format!("idle{at}"), json!({"type": "string"}))).collect();
        properties["replicaCount"] = json!({"type": "integer"});
        properties["other"] = more;
        json!({"properties": properties}).to_string()
    };
    let repo = Repo::with("web: {chart: chart, values: {replicaCount: 2}}");
    repo.chart("chart", "1.0.0").write("chart/values.schema.json", schema(json!({"required": ["absent"]})));
    repo.render(&[]).finds(&[]);
    repo.edit("hullwright.yaml", "replicaCount: 2", "replicaCount: 3, idle7: text");
    assert_eq!(repo.render(&[]).finds(&[]).objects("web")[0]["spec"]["replicas"], 3);
    for (old, new, words) in [("idle7: text", "idle7: 7", "idle7"), ("idle7: 7", "other: {}", "absent")] {
        repo.edit("hullwright.yaml", old, new);
        repo.render(&[]).finds(&["error helm-template hullwright.yaml:4"]).says(words);
    }

    // helm refuses a schema for a part that no value comes near.
    repo.edit("hullwright.yaml", ", other: {}", "")
        .write("chart/values.schema.json", schema(json!({"pattern": "(?=a)"})));
    for _ in 0..2 {
        assert_eq!(repo.render(&[]).unit("web")["status"], "not-checked");
    }
}

#[test]
fn finds_values_that_the_chart_cannot_read() {
    let repo = Repo::with(
        "web:\n    chart: chart\n    values:\n      image: {tag: next, tga: next}\n      replicas: 2\n      idle: \
         {size: 1}",
    );
    repo.chart("chart", "1.0.0")
        .write("chart/templates/idle.yaml", "{{ if .Values.wanted }}{{ .Values.idle.size }}{{ end }}");
    let unused = block_on(render::unused_values(&repo.units()[0], &repo.programs())).unwrap();
    let unused: Vec<_> =
        unused.iter().map(|(path, location)| format!("{} {location}", yaml::display_path(path))).collect();
    assert_eq!(unused, ["image.tga hullwright.yaml:7", "replicas hullwright.yaml:8"]);
}
