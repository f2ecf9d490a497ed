//! A Flux repository with a release and a SOPS secret, for a cluster that has no controller.
#![allow(dead_code, reason = "each suite uses its own part of this")]

use std::process::Command;

use programs::{Program, Programs};

use crate::support::{Run, Sandbox};

pub const RELEASE: &str = "HelmRelease/shop/web";
pub const SECRET: &str = "planted-b4n4n4-value";

const PROJECT: &str = "repository: https://git.example.com/lab.git
sops: {ageKey: {file: age.key}}
workloads:
  home: {flux: clusters/home}
";
const KUSTOMIZATION: &str = "apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop, namespace: flux-system}
spec: {interval: 1h, path: ./shop, prune: true, decryption: {provider: sops}, sourceRef: {kind: GitRepository, name: flux-system}}
";
const SHOP: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: notes, namespace: shop}, data: {word: one}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: shop}
spec:
  chart: {spec: {chart: charts/web, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}
  interval: 1h
  timeout: 12s
  maxHistory: 3
  install: {crds: CreateReplace, remediation: {retries: 3}}
  upgrade: {crds: CreateReplace, cleanupOnFail: true, remediation: {retries: 3, strategy: uninstall}}
  postRenderers:
    - kustomize:
        patches:
          - target: {kind: Service}
            patch: '- {op: add, path: /metadata/annotations/patched, value: yes please}'
  valuesFrom: [{kind: Secret, name: login, valuesKey: password, targetPath: password}]
  values: {message: first, image: 'hullwright.invalid/missing:1', claim: false}
";
/// What makes a chart differ on each render, and between the plan and the cluster.
const UNSTEADY: &str = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "unsteady" }}
apiVersion: v1
kind: Secret
metadata: {name: unsteady}
data:
  kept: {{ if $old }}{{ $old.data.kept }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
  drawn: {{ randAlphaNum 16 | b64enc }}
  password: {{ .Values.password | toString | b64enc }}
{{- if .Values.claim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1Mi}}}
{{- end }}
"#;

pub fn program(program: Program) -> String {
    let fetch = async { Programs::from_env()?.path(program).await };
    tokio::runtime::Runtime::new().unwrap().block_on(fetch).unwrap().display().to_string()
}

pub struct Shop<'a> {
    files: &'a Sandbox,
    /// A call of a program that reaches the cluster.
    call: Box<dyn Fn(&str) -> Command + 'a>,
}

impl<'a> Shop<'a> {
    /// Adds it to the project in the folder `lab`, which has the chart of `init` and no workloads.
    pub fn open(files: &'a Sandbox, call: impl Fn(&str) -> Command + 'a) -> Self {
        files.write("lab/hullwright.yaml", files.read("lab/hullwright.yaml") + PROJECT);
        files.write("lab/clusters/home/shop.yaml", KUSTOMIZATION).write("lab/shop/shop.yaml", SHOP);
        files.write("lab/charts/web/templates/unsteady.yaml", UNSTEADY).edit(
            "lab/charts/web/templates/web.yaml",
            "  name: {{ .Release.Name }}\nspec:\n  type:",
            "  name: web\n  annotations: {own: own}\nspec:\n  type:",
        );
        let shop = Self { files, call: Box::new(call) };
        shop.plant_a_secret();
        shop
    }

    fn shell(&self, script: &str) -> String {
        Run::of((self.call)("bash").args(["-euo", "pipefail", "-c", script])).exits(0).stdout.trim().to_owned()
    }

    /// Encrypts a Secret with the real sops, and has every call of helm leave its arguments in a file.
    fn plant_a_secret(&self) {
        let files = self.files;
        files.write("lab/shop/login.yaml", format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: login, namespace: shop}}\nstringData: {{password: {SECRET}}}\n"));
        let encrypt =
            "encrypt --in-place --encrypted-regex ^stringData --age $(age-keygen -y lab/age.key) lab/shop/login.yaml";
        self.shell(&format!("age-keygen -o lab/age.key; {} {encrypt}", program(Program::Sops)));
        let (arguments, helm) = (files.path("arguments"), program(Program::Helm4));
        files.write("helm", format!("#!/bin/sh\necho \"$@\" >>{}\nexec {helm} \"$@\"\n", arguments.display()));
        self.shell("chmod +x helm; touch told");
    }

    /// Runs hullwright, and keeps all that it says.
    pub fn hullwright(&self, args: &[&str]) -> Run {
        let mut call = (self.call)(env!("CARGO_BIN_EXE_hullwright"));
        let run =
            Run::of(call.args(["--offline", "-C", "lab"]).args(args).env("HULLWRIGHT_HELM4", self.files.path("helm")));
        self.files.write("told", self.files.read("told") + &run.stdout + &run.stderr);
        run
    }

    #[track_caller]
    pub fn apply(&self, flags: &[&str]) {
        self.hullwright(&[&["apply", "--yes"], flags].concat()).exits(0);
        self.hullwright(&["plan", "--exit-code"]).exits(0);
    }

    /// Edits the Kustomization's objects, the HelmRelease among them.
    pub fn edit(&self, old: &str, new: &str) {
        self.files.edit("lab/shop/shop.yaml", old, new);
    }

    /// Searches all output, helm's arguments, the journal and the log, in which `landmark` must be.
    #[track_caller]
    pub fn has_kept_its_secret(&self, landmark: &str) {
        let seen = self.shell("cat told arguments lab/.hullwright/default/{journal.jsonl,hullwright.log}");
        assert!(
            seen.contains("--post-renderer") && seen.contains(landmark),
            "the search must have something to search"
        );
        for spelling in [SECRET, &self.shell(&format!("printf {SECRET} | base64"))] {
            assert!(!seen.contains(spelling));
        }
    }
}
