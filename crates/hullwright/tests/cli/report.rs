//! `--report`, as a browser shows it.

mod browser;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use self::browser::Browser;
use crate::stacks::bench::{Cluster, project};
use crate::support::Sandbox;

const MARKUP: &str = "</pre></title><img src=x onerror=alert(1)><script>alert(2)</script>&amp;";
const PAGE: &str = "report.html";

#[track_caller]
fn show(browser: &mut Browser, sandbox: &Sandbox, verdict: &str) {
    browser.open(&sandbox.path(PAGE));
    let shown = browser.texts(".verdict").concat();
    assert!(shown.starts_with(verdict), "{shown}");
    assert_eq!(browser.evaluate("document.querySelectorAll('img, script, u').length"), 0);
    let page = sandbox.read(PAGE);
    assert!(!page.contains("planted") && !page.contains("cGxhbnRlZ"), "{page}");
}

#[test]
fn a_refusal_is_reported_and_a_lost_report_is_a_failure() {
    let sandbox = project("workloadz: {}");
    sandbox.run(&["plan", "--report", PAGE]).exits(2);
    let page = sandbox.read(PAGE);
    assert!(
        ["Refused", "hullwright.yaml:3", "did you mean `workloads`?"].iter().all(|text| page.contains(text)),
        "{page}"
    );
    sandbox.run(&["check", "--format", "github"]).exits(2).says("::error file=hullwright.yaml,line=3,");
    sandbox.edit("hullwright.yaml", "workloadz", "workloads").run(&["check"]).exits(0);
    sandbox.run(&["check", "--report", "/dev/full"]).exits(1).says("the report is lost");
}

mod server {
    use super::*;

    #[test]
    fn a_check_keeps_markup_as_text_and_secrets_out() {
        let sandbox = Sandbox::new();
        for (side, label, password) in [("before", "front", "planted-old"), ("after", MARKUP, "planted-new")] {
            let workloads = "workloads: {base: {path: base}, app: {path: '<u>app', needs: [base]}}";
            sandbox.write(&format!("{side}/hullwright.yaml"), format!("version: 1\nname: lab\n{workloads}"));
            sandbox
                .write(&format!("{side}/base/all.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: base}}");
            let objects = format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: notes\n  labels:\n    tier: '{label}'\n---\n\
             {{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{password: {password}}}}}\n"
            );
            sandbox.write(&format!("{side}/<u>app/all.yaml"), objects);
        }
        sandbox.write(
            "after/<u>app/role.yaml",
            "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: '<u>'}}",
        );
        sandbox
            .run(&["-C", "after", "check", "--base-dir", "before", "--report", PAGE, "--summary", "summary.md"])
            .exits(1);
        assert!(sandbox.read("summary.md").contains("**Failed: 2 errors"));

        let mut browser = Browser::start();
        show(&mut browser, &sandbox, "Failed 2 errors");
        assert_eq!(browser.texts(".place"), ["<u>app/all.yaml:6"; 2]);
        assert_eq!(browser.texts(".finding pre")[0], format!("6 │     tier: '{MARKUP}'"));
        assert_eq!(browser.texts(".graph .update.faulty text"), ["workload: update, error", "app"]);
        assert_eq!(browser.texts(".graph .none text:not(.kind)"), ["base"]);
        assert_eq!(browser.texts("summary.object.create"), ["+ Role/<u> in default"]);
        let added = browser.texts(".diff .create").concat();
        assert!(added.contains(MARKUP) && added.contains("*** (changed)"), "{added}");
        browser.evaluate("document.querySelector('#changes summary').click()");
        assert_eq!(browser.texts(".diff"), [""; 0]);
        browser.evaluate("document.querySelector('.graph .faulty').dispatchEvent(new MouseEvent('click'))");
        assert_eq!(browser.texts(":target td a"), ["workload/base"]);

        let backgrounds = ["light", "dark"].map(|scheme| {
            browser.call(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            );
            browser.evaluate("getComputedStyle(document.body).backgroundColor")
        });
        assert_ne!(backgrounds[0], backgrounds[1]);
        let smuggle = "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'})); window.ran ?? 0";
        assert_eq!(browser.evaluate(smuggle), 0);

        let (flux, name) = (Sandbox::new(), "</text></svg><u>\"&lt;");
        let source = json!({"kind": "GitRepository", "name": "flux-system"});
        let sync = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
            "metadata": {"name": name, "namespace": "flux-system"},
            "spec": {"interval": "1h", "prune": true, "path": "./apps", "sourceRef": source},
        });
        flux.write("clusters/home/sync.yaml", sync.to_string())
            .write("apps/all.yaml", sandbox.read("after/base/all.yaml"));
        flux.run(&["check", "--base-dir", ".", "--report", PAGE]).exits(0).says("Nothing was rehearsed");
        show(&mut browser, &flux, "Succeeded 0 errors");
        assert_eq!(browser.texts(".graph text:not(.kind)")[1], format!("flux-system/{name}"));
    }

    #[test]
    fn an_apply_has_a_timeline_and_is_reported_when_interrupted() {
        let cluster = Cluster::start();
        let sandbox = project(
            "kubernetes: {kubeconfig: {file: kubeconfig}}
workloads:
  first: {chart: chart, values: {text: '${secret.text}'}}
  second: {chart: chart, values: {text: plain}, needs: [first]}
secrets: {text: {file: secret}}",
        );
        sandbox.write("kubeconfig", cluster.kubeconfig()).write("secret", "planted-<old>");
        sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}").write(
        "chart/templates/all.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  text: {{ .Values.text | quote }}\n",
    );
        sandbox.run(&["apply", "--yes", "--report", "missing/report.html"]).exits(2).says("missing/report.html");
        assert!(!sandbox.path(".hullwright").exists());

        let mut browser = Browser::start();
        sandbox.run(&["apply", "--yes", "--report", PAGE]).exits(0);
        show(&mut browser, &sandbox, "Succeeded Finished: 2 done.");
        assert_eq!(browser.texts(".timeline .critical a"), ["workload/first", "workload/second"]);

        sandbox.write("secret", "planted-<new>").edit("hullwright.yaml", "plain", &format!("'{MARKUP}'"));
        sandbox.run(&["plan", "--exit-code", "--report", PAGE]).exits(3);
        show(&mut browser, &sandbox, "Changes pending Plan: 2 update");
        let added = browser.texts(".diff .create");
        assert!(added[0].contains("***") && added[1].contains(MARKUP), "{added:?}");

        // No controller runs here, so this never becomes ready.
        let pod = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: stuck}, spec: {selector: {matchLabels: {a: b}}, \
        template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: none}]}}}}";
        let workloads =
            "workloads:\n  stuck: {path: stuck}\n  last: {chart: chart, values: {text: last}, needs: [stuck]}";
        sandbox.write("stuck/all.yaml", pod).edit("hullwright.yaml", "workloads:", workloads);
        let mut apply = sandbox.command(&["apply", "--yes", "--only", "workload/last", "--report", PAGE]);
        let mut apply = apply.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut progress = BufReader::new(apply.stderr.take().unwrap()).lines();
        assert!(progress.any(|line| line.unwrap() == "workload/stuck: create"));
        kill_process(Pid::from_child(&apply), Signal::INT).unwrap();
        assert_eq!(apply.wait().unwrap().code(), Some(1));
        show(&mut browser, &sandbox, "Failed Stopped: 1 failed, 1 skipped.");
        assert_eq!(browser.texts(".finding pre"), ["interrupted"]);
        assert_eq!(browser.texts(".timeline .faulty a"), ["workload/stuck"]);
        assert_eq!(browser.texts(".graph .skipped text:not(.kind)"), ["last"]);
    }
}
