//! No value of a Secret reaches a report, and no random value a diff.

use crate::lab::{Lab, config_map, kustomization, object, text};
use crate::support::Run;

#[test]
fn no_output_and_no_cache_holds_a_secret() {
    let lab = Lab::project(
        "workloads:
  plain: {path: plain, applier: client}
  typed: {path: typed}
  app: {chart: ./app, applier: helm3, values: {token: '${secret.token}', adminPasword: planted-unused}}
secrets: {token: {env: PLANTED}}",
    );
    let secret = |name| object("v1", "Secret", name, "immutable: true\nstringData: {key: planted-old}");
    lab.both("plain/all.yaml", &secret("plain")).change("plain/all.yaml", "planted-old", "planted-new");
    lab.both("typed/all.yaml", &secret("typed")).change("typed/all.yaml", "planted-old", "86753091");
    lab.chart("app", &(secret("charted") + &config_map("echo", "data: {token: {{ .Values.token }}}")));
    lab.change("app/templates/all.yaml", "planted-old", "86753092");
    let mut command = lab.command(&["-C", "after", "check", "--base-dir", "before", "--trust"]);
    let run = Run::of(command.env("PLANTED", "planted-reference")).exits(1).says("key: \"*** (changed)\"");
    let run = run.says("Secret/plain").says("Secret/typed").says("Secret/charted").says("`adminPasword` has no effect");
    for planted in ["planted-", "8675309", "cGxhbnRlZC"] {
        assert!(!run.stdout.contains(planted) && !run.stderr.contains(planted), "{planted} in {}", run.stdout);
    }
    let mut grep = std::process::Command::new("grep");
    Run::of(grep.args(["-r", "planted-reference"]).arg(lab.files.path("cache"))).exits(1);
}

#[test]
fn the_diff_leaves_out_what_a_chart_draws_at_random() {
    let lab = Lab::project("workloads: {app: {chart: ./app, values: {colour: orange}}}");
    let drawn = config_map("drawn", "data: {id: {{ randAlpha 20 }}}");
    let mixed = config_map("mixed", "data: {id: {{ randAlpha 20 }}, colour: {{ .Values.colour }}}");
    let report = lab.chart("app", &(drawn + &mixed)).change("hullwright.yaml", "orange", "violet").check(0);
    let [diff] = report.list("diff") else { panic!("{:#}", report.0["diff"]) };
    let changed: Vec<_> = text(&diff["hunks"]).lines().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(changed, ["-  colour: orange", "+  colour: violet"]);
}

#[test]
fn a_secret_in_the_wrong_field_stays_out_of_the_diff() {
    let lab = Lab::project("workloads: {app: {path: app}}");
    let all = |rests: [&str; 3]| -> String {
        ["misspelt", "indented", "exported"]
            .iter()
            .zip(rests)
            .map(|(name, rest)| object("v1", "Secret", name, rest))
            .collect()
    };
    let copy = "  annotations: {kubectl.kubernetes.io/last-applied-configuration: planted-copy}";
    lab.before("app/all.yaml", &all(["", "", ""]));
    lab.after("app/all.yaml", &all(["stringdata: {key: planted-one}", "  stringData: {key: planted-two}", copy]));
    let run = lab.check_with(&["--format", "markdown"]).exits(1).says("+stringdata:").says("last-applied");
    assert!(!run.stdout.contains("planted-"), "{}", run.stdout);
}

#[test]
fn what_other_units_take_from_a_secret_stays_out_of_the_diff() {
    let lab = Lab::new();
    let secret =
        |name: &str, data: &str| object("v1", "Secret", name, &format!("  namespace: flux-system\nstringData: {data}"));
    let secrets = secret("variables", "{PIN: planted-one}") + &secret("values", "{values.yaml: 'word: planted-two'}");
    let from = "postBuild: {substituteFrom: [{kind: Secret, name: variables}]}";
    lab.both("cluster/app.yaml", &(kustomization("app", from) + &secrets)).before("app/README.md", "");
    let kept = object("v1", "Secret", "kept", "stringData: {key: {{ .Values.key }} }");
    lab.chart("chart", &(config_map("charted", "data: {word: {{ .Values.word }} }") + &kept));
    let release = "  namespace: flux-system
spec:
  interval: 1h
  chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: flux-system}}}
  valuesFrom: [{kind: Secret, name: values}]
  values: {key: planted-three}";
    let substituted = config_map("substituted", "  namespace: default\ndata: {pin: '${PIN}'}");
    lab.after("app/all.yaml", &(object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "app", release) + &substituted));
    let run = lab.check_with(&[]).exits(0).says("pin: ").says("word: ").says("key: ");
    assert!(!run.stdout.contains("planted-"), "{}", run.stdout);
}
