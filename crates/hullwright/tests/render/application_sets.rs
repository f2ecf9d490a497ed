//! The generators and templates of ApplicationSets.

use serde_json::json;

use crate::repo::*;

/// The names of the Applications that one generator makes, less its template's `app-`.
fn generated(repo: &Repo, is_go: bool, generator: &str, name: &str) -> Vec<String> {
    let template = format!("{{metadata: {{name: 'app-{name}'}}, spec: {{{HOME}, source: {{{HERE}, path: empty}}}}}}");
    let head = "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: set}";
    repo.write(
        "root/set.yaml",
        format!(
            "{head}\nspec:\n  goTemplate: {is_go}\n  goTemplateOptions: \
     [missingkey=error]\n  generators: [{generator}]\n  template: {template}\n"
        ),
    );
    repo.write("empty/none", "");
    let report = repo.render(&["--offline"]);
    let names = report.units().iter().filter_map(|unit| unit["id"].as_str()?.strip_prefix("Application/argocd/app-"));
    names
        .map(str::to_owned)
        .chain(report.findings().iter().map(|finding| finding["rule"].as_str().unwrap().to_owned()))
        .collect()
}

#[test]
fn runs_every_generator_in_both_template_styles() {
    let repo = Repo::with("apps: {argocd: root}");
    let cluster = "{apiVersion: v1, kind: Secret, metadata: {name: edge, labels: {argocd.argoproj.io/secret-type: \
     cluster, tier: far}}, stringData: {name: edge, server: 'https://edge.example.com'}}";
    repo.write("root/cluster.yaml", cluster).write("apps/a/config.json", r#"{"team": {"name": "red"}}"#);
    repo.write("apps/B_b/x", "").write("apps/off/x", "").write("apps/.hidden/x", "");
    let folders = format!("{{git: {{{HERE}, directories: [{{path: apps/*}}, {{path: apps/off, exclude: true}}]}}}}");
    let list = "{list: {elements: [{id: a, size: s}, {id: b, size: s}]}}";
    let merge = format!(
        "{{merge: {{mergeKeys: [id], generators: [{list}, {{list: {{elements: [{{id: b, size: l}}, {{id: c}}]}}}}]}}}}"
    );
    for (is_go, dot) in [(false, ""), (true, ".")] {
        let run = |generator: &str, name: &str| {
            generated(&repo, is_go, &generator.replace('@', dot), &name.replace('@', dot))
        };
        let files = format!("{{git: {{{HERE}, files: [{{path: 'apps/{{{{@id}}}}/*.json'}}]}}}}");
        assert_eq!(run(&folders, "{{ @path.basenameNormalized }}"), ["b-b", "a"]);
        assert_eq!(run(&merge, "{{@id}}{{@size}}"), ["as", "bl"]);
        assert_eq!(run(&format!("{{matrix: {{generators: [{list}, {files}]}}}}"), "{{@id}}-{{@team.name}}"), ["a-red"]);
        assert_eq!(run("{clusters: {}}", "{{@name}}"), ["in-cluster", "edge"]);
        assert_eq!(
            run("{clusters: {selector: {matchLabels: {tier: far}}, values: {v: 'x{{@name}}'}}}", "{{@values.v}}"),
            ["xedge"]
        );
    }
    let one = "{list: {elements: [{id: One Two_Three}]}}";
    assert_eq!(
        generated(&repo, true, one, "{{ .id | normalize }}.{{ slugify 5 .id }}.{{ len .id | add1 }}"),
        ["one-two-three.one.14"]
    );
    assert_eq!(generated(&repo, true, one, "{{ .typo }}"), ["undefined-variable"]);
    assert_eq!(generated(&repo, true, "{pullRequest: {}}", "x"), ["not-rendered"]);
}

/// What each of `templates` gives with `option`, or else the rule that refuses them.
fn filled(repo: &Repo, generator: &str, option: &str, templates: &[&str]) -> Vec<String> {
    let info: Vec<_> = templates.iter().map(|template| json!({"name": "n", "value": template})).collect();
    let set = application_set(generator, "app").replace("spec: {dest", &format!("spec: {{info: {}, dest", json!(info)));
    repo.write("root/set.yaml", format!("{set}  goTemplateOptions: [{option}]\n")).write("app/none", "");
    let project = checkout::load_or_empty(repo.root(), &Default::default()).unwrap();
    let rendered = block_on(render::render(&project, &repo.programs(), &Default::default())).unwrap();
    let made =
        rendered.units.iter().filter(|unit| unit.id.starts_with("Application/")).flat_map(|unit| &unit.declaration);
    let values = made.flat_map(|application| application.value["spec"]["info"].as_array().unwrap());
    let values = values.map(|entry| entry["value"].as_str().unwrap().to_owned());
    values.chain(rendered.findings.into_iter().map(|finding| finding.rule)).collect()
}

#[test]
fn a_missing_key_does_what_the_option_says() {
    let repo = Repo::with("apps: {argocd: root}");
    let run = |option, templates: &[&str]| {
        filled(&repo, "{list: {elements: [{name: a, m: {k: 0, e: null}}]}}", option, templates)
    };
    let missing =
        ["{{ .x.y.z | default `d` }}", "{{ .x }}", "{{ if $.m.x.y }}a{{ else if (.m).x.y }}b{{ else }}c{{ end }}"];
    assert_eq!(run("", &missing), ["d", "<no value>", "c"]);
    assert_eq!(run("missingkey=zero", &missing[..1]), ["invalid-declaration"]);
    for template in ["{{ .x | default `d` }}", "{{ if .m.x }}{{ end }}", "{{ with $m := .m }}{{ ($m).x }}{{ end }}"] {
        assert_eq!(run("missingkey=error", &[template]), ["undefined-variable"], "{template}");
    }
    let present = [
        "{{ .m.k }} {{ .m.e | default 1.5 }} {{ index . `x` }} {{ dig `m` `x` `d` . }} {{ if false }}{{ .x }}{{ end }}",
        "{{- range $key, $value := .m }} {{ $key -}} {{ end }}{{/* .x }} */}}{{ \"}}.x\\\"\" }}{{ (split `-` `p-q`)._1 }}",
        "{{ define `t` }}{{ .k }}{{ end }}{{ template `t` .m }} {{ (toDate `2006` `2020`).Format `06` }}",
    ];
    assert_eq!(run("missingkey=error", &present), ["0 1.5 <no value> d ", " e k}}.x\"q", "0 20"]);
}

#[test]
fn has_the_functions_of_argo_cd_and_not_those_of_helm() {
    let repo = Repo::with("apps: {argocd: root}");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a, labels: {argocd.argoproj.io/secret-type: cluster}}, \
                  stringData: {name: a, server: 'https://kubernetes.default.svc'}}";
    repo.write("root/cluster.yaml", secret);
    let run = |templates: &[&str]| {
        filled(&repo, "{clusters: {values: {v: Feat/New_cart.v2}}}", "missingkey=error", templates)
    };
    let names = [
        "{{ slugify .values.v }}",
        "{{ .values.v | slugify (add 5 5 | int) }}",
        "{{ slugify 7 false .values.v | upper }}",
    ];
    assert_eq!(run(&names), ["feat-new-cart-v2", "feat-new", "FEAT-NE"]);
    assert_eq!(
        run(&["[{{ index .metadata.labels `x` }}{{ index .values `x` }}]", "{{ normalize `_A.b!` }}"]),
        ["[]", "a.b"]
    );
    for template in ["{{ required `x` .name }}", "{{ .name", "{{ end }}", "{{ nothing }}"] {
        assert_eq!(run(&[template]), ["invalid-declaration"], "{template}");
    }
}

#[test]
fn patterns_match_as_go_and_git_match_them() {
    let repo = Repo::with("apps: {argocd: root}");
    repo.write("envs/app.json", "{id: top}").write("envs/x/app.json", "{id: one}");
    repo.write("envs/x/y/app.json", "{id: two}").write(".hidden/z/none", "");
    std::os::unix::fs::symlink("x", repo.path("envs/link")).unwrap();
    let chosen = |key: &str, pattern: &str, name: &str| {
        generated(&repo, false, &format!("{{git: {{{HERE}, {key}: [{{path: '{pattern}'}}]}}}}"), name).join(" ")
    };
    for (pattern, expected) in
        [("envs/*", "x"), ("./envs/*", ""), ("envs/*/", ""), ("envs/{x,z}", ""), (".hidden/*", "")]
    {
        assert_eq!(chosen("directories", pattern, "{{path.basename}}"), expected, "{pattern}");
    }
    for (pattern, expected) in [("envs/**/app.json", "one two"), ("./envs/*/app.json", "one two"), ("envs/x/y", "two")]
    {
        assert_eq!(chosen("files", pattern, "{{id}}"), expected, "{pattern}");
    }
    let key = "applicationsetcontroller.enable.new.git.file.globbing";
    repo.write("root/settings.yaml", config_map("argocd-cmd-params-cm", &format!("{key}: 'true'")));
    assert_eq!(chosen("files", "envs/**/app.json", "{{id}}"), "top one two");
    assert_eq!(chosen("files", "envs/*/app.json", "{{id}}"), "one");
}

#[test]
fn refuses_the_parameters_that_argo_cd_refuses() {
    let repo = Repo::with("apps: {argocd: root}");
    repo.write("a.json", "{id: 12345678}").write("words.json", "plain words");
    let list = |element: &str| format!("{{list: {{elements: [{element}]}}}}");
    let files = |name: &str| format!("{{git: {{{HERE}, files: [{{path: {name}}}]}}}}");
    let both = format!("{{matrix: {{generators: [{}, {}]}}}}", list("{id: a}"), list("{id: b}"));
    assert_eq!(generated(&repo, false, &list("{values: {id: a}}"), "{{values.id}}"), ["a"]);
    assert_eq!(generated(&repo, true, &both, "{{ .id }}"), ["a"]);
    for generator in
        [list("{id: 1}"), list("{id: a, more: {k: v}}"), list("{id: A}"), both, files("a.json"), files("words.json")]
    {
        assert_eq!(generated(&repo, false, &generator, "{{id}}"), ["invalid-declaration"], "{generator}");
    }
    repo.render(&["--offline"]).finds(&["error invalid-declaration words.json:1"]);
}

#[test]
fn a_template_patch_adds_finalizers_and_removes_what_is_null() {
    let repo = Repo::with("apps: {argocd: root.yaml}");
    let patch = "  templatePatch: |\n    metadata: {finalizers: [own]}\n    spec: {project: other, destination: {namespace: null}}";
    repo.write("root.yaml", application_set("{list: {elements: [{name: a}]}}", "app") + patch).write("app/none", "");
    let application = repo.units().pop().unwrap().declaration.unwrap().value;
    assert_eq!(application["metadata"]["finalizers"], json!(["own", "resources-finalizer.argocd.argoproj.io"]));
    assert_eq!(application["spec"]["destination"], json!({"server": "https://kubernetes.default.svc"}));
    assert_eq!(application["spec"].get("project"), None);
}
