//! Our builds of a Kustomization, beside those of the real `flux build kustomization`.

use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use serde_json::Value;

use crate::repo::*;
use crate::support::Run;

const WEB: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, labels: {tier: '${TIER:=front}'}}\nspec:\n  \
                   replicas: ${COUNT:=1}\n  selector: {matchLabels: {app: web}}\n  template:\n    spec:\n      containers:\n      \
                   - {name: web, image: 'web:1', envFrom: [{configMapRef: {name: made}}]}\n";
/// Lines for the kustomization file, none of which excludes another.
const IN_FILE: [&str; 9] = [
    "namespace: own",
    "namePrefix: own-",
    "images: [{name: web, newName: mirror.example.com/web, newTag: 12345}]",
    "commonAnnotations: {count: 3, word: yes}",
    "labels: [{pairs: {a: b}, includeSelectors: true, unknown: 1}]",
    "configMapGenerator: [{name: made, literals: ['a=${TEXT}']}]",
    "replicas: [{name: web, count: 4}]",
    "unknown: [key]",
    "patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/paused, value: true}'}]",
];
const IN_SPEC: [&str; 8] = [
    "targetNamespace: shop",
    "namePrefix: p-",
    "nameSuffix: -s",
    "images: [{name: web, newTag: '2'}]",
    "components: [../extra, ../gone]\n  ignoreMissingComponents: true",
    "commonMetadata: {labels: {tier: common}, annotations: {note: '${TEXT}'}}",
    "patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/paused, value: false}'}]",
    "postBuild: {substitute: {COUNT: '2', TEXT: 'VALUE'}}",
];
const VALUES: [&str; 8] = ["a.b.c", "3.10", "yes", "010", "", "{a: b}", "\"7\"", "a #b"];
const TEXTS: [&str; 7] =
    ["${TEXT}", "'${TEXT}'", "x${TEXT%.*}", "$${TEXT} $TEXT", "|\n    ${TEXT^^}", "${GONE}", "0644"];

/// The objects that flux builds in `folder`; none if it fails.
fn by_flux(repo: &Repo, folder: &str) -> Option<Vec<Value>> {
    let mut flux = Command::new(Path::new(env!("CARGO_BIN_EXE_hullwright")).with_file_name("examples/tool"));
    flux.args(["flux", "build", "kustomization", folder, "--dry-run", "--kubeconfig=/dev/null"]);
    flux.args([format!("--path={folder}/app"), format!("--kustomization-file=cluster/{folder}.yaml")]);
    let run = Run::of(flux.current_dir(repo.root()).env("TMPDIR", repo.temp()).env("GOGC", "400"));
    (run.code == Some(0)).then(|| documents(&run.stdout))
}

/// Each case is the files below `app`, and more lines for the Kustomization. Returns how many Flux builds.
fn compare(cases: Vec<(Vec<(&str, String)>, String)>) -> usize {
    let repo = Repo::with("home: {flux: cluster, fluxVersion: 2.8}");
    let component = "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, commonAnnotations: {c: d}}";
    for (number, (files, spec)) in cases.iter().enumerate() {
        let name = format!("case{number}");
        repo.write(&format!("cluster/{name}.yaml"), kustomization(&name, &format!("{name}/app"), spec))
            .write(&format!("{name}/extra/kustomization.yaml"), component);
        for (file, text) in files {
            repo.write(&format!("{name}/app/{file}"), text);
        }
    }
    let report = repo.render(&[]);
    let sorted = |mut objects: Vec<Value>| {
        objects.sort_by_key(model::ObjectRef::of);
        objects
    };
    let builds = cases.iter().enumerate().filter(|(number, case)| {
        let name = format!("case{number}");
        let ours = (report.unit(&name)["status"] == "rendered").then(|| sorted(report.objects(&name)));
        assert_eq!(ours, by_flux(&repo, &name).map(sorted), "{case:#?}\n{}", report.unit(&name));
        ours.is_some()
    });
    builds.count()
}

#[test]
fn agrees_on_odd_kustomization_files() {
    let own = |text: &str| ("kustomization.yaml", text.to_owned());
    let nested = |text: &str| ("base/kustomization.yaml", text.to_owned());
    let map = ("a.yaml", config_map("a", "k: v"));
    let cases = [
        vec![own("")],
        vec![own("configMapGenerator: [{name: a, literals: [k=v]}]")],
        vec![own("Resources: [a.yaml]\nnamespace: a\nnamespace: b"), map.clone()],
        vec![own("resources: [base]"), nested("resources: []")],
        vec![own("resources: [base]"), nested("kind: Kustomization\nresources:\n# - a.yaml")],
        vec![own("resources: [base]"), nested("resources: []\nunknown: key")],
        vec![map.clone(), ("values.yaml", "no: object".to_owned())],
        vec![("a.yaml", config_map("a", "k: v\n  k: w"))],
    ];
    assert_eq!(compare(cases.map(|files| (files, String::new())).into()), 4);
}

#[test]
fn agrees_on_seeded_kustomizations() {
    let seed = std::env::var("HULLWRIGHT_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = Rng::with_seed(seed);
    let mut case = || {
        let mut some = |all: &[&'static str]| Vec::from_iter(all.iter().copied().filter(|_| random.bool()));
        let (in_file, in_spec) = (some(&IN_FILE).join("\n"), some(&IN_SPEC).join("\n  "));
        let data = format!("k: {}", random.choice(TEXTS).unwrap());
        let mut files = vec![("web.yaml", WEB.to_owned()), ("deep/map.yml", config_map("map", &data))];
        match random.u8(..4) {
            0 => {}
            1 => files.push(("deep/kustomization.yaml", "{resources: [map.yml], nameSuffix: -deep}".to_owned())),
            _ => files.push(("kustomization.yaml", format!("resources: [web.yaml, deep/map.yml]\n{in_file}"))),
        }
        (files, in_spec.replace("VALUE", random.choice(VALUES).unwrap()))
    };
    assert!(compare((0..16).map(|_| case()).collect()) >= 10);
}
