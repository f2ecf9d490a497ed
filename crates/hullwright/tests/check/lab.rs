//! A change to check: a project in `before` and in `after`, with a cache and a temporary folder of its own.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use programs::{KubernetesPart, Program, Programs};
use project::DEFAULT_KUBERNETES;
use serde_json::Value;

use crate::support::{Run, Sandbox};

/// Fetches the pinned programs once, since the runs themselves are `--offline`, and returns their folder.
fn pinned_programs() -> &'static PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        programs::install_tls_provider();
        let programs = Programs::from_env().unwrap();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let parts = [KubernetesPart::ApiServer, KubernetesPart::Kubectl];
        let kubernetes = parts.map(|part| Program::Kubernetes(part, DEFAULT_KUBERNETES));
        for program in [Program::Etcd, Program::Helm3, Program::Helm4, Program::Kustomize].into_iter().chain(kubernetes)
        {
            runtime.block_on(programs.path(program)).unwrap();
        }
        programs.cache().join("programs")
    })
}

pub struct Lab {
    pub files: Sandbox,
}

impl Lab {
    pub fn new() -> Self {
        let files = Sandbox::new();
        for folder in ["before", "after", "cache", "tmp"] {
            fs_err::create_dir(files.path(folder)).unwrap();
        }
        std::os::unix::fs::symlink(pinned_programs(), files.path("cache/programs")).unwrap();
        Self { files }
    }

    /// A project file on both sides, with `rest` after its name.
    pub fn project(rest: &str) -> Self {
        let lab = Self::new();
        lab.both("hullwright.yaml", &format!("version: 1\nname: lab\n{rest}\n"));
        lab
    }

    pub fn before(&self, file: &str, text: &str) -> &Self {
        self.files.write(&format!("before/{file}"), text);
        self
    }

    pub fn after(&self, file: &str, text: &str) -> &Self {
        self.files.write(&format!("after/{file}"), text);
        self
    }

    pub fn both(&self, file: &str, text: &str) -> &Self {
        self.before(file, text).after(file, text)
    }

    /// Replaces text in `after` alone.
    pub fn change(&self, file: &str, old: &str, new: &str) -> &Self {
        self.files.edit(&format!("after/{file}"), old, new);
        self
    }

    /// A chart on both sides, with one template.
    pub fn chart(&self, name: &str, template: &str) -> &Self {
        self.both(&format!("{name}/Chart.yaml"), &format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
        self.both(&format!("{name}/templates/all.yaml"), template)
    }

    /// hullwright with these arguments, offline.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.files.command(&[&["--offline"], args].concat());
        command.env("HULLWRIGHT_CACHE_DIR", self.files.path("cache")).env("TMPDIR", self.files.path("tmp"));
        command
    }

    /// A Flux repository on both sides, whose entry point `cluster` has the Kustomization of the folder `app`.
    pub fn flux() -> Self {
        let lab = Self::new();
        lab.both("cluster/app.yaml", &kustomization("app", ""));
        lab
    }

    /// Runs it, and asserts that it leaves nothing behind.
    pub fn run(&self, args: &[&str]) -> Run {
        let run = Run::of(&mut self.command(args));
        assert_eq!(self.leftovers(), Vec::<PathBuf>::new(), "{run:?}");
        run
    }

    pub fn leftovers(&self) -> Vec<PathBuf> {
        fs_err::read_dir(self.files.path("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// Checks `before` → `after`.
    pub fn check_with(&self, args: &[&str]) -> Run {
        self.run(&[&["-C", "after", "check", "--base-dir", "before"], args].concat())
    }

    /// The same, as JSON, asserting the exit status.
    #[track_caller]
    pub fn check(&self, status: i32) -> Report {
        Report(self.check_with(&["--format", "json"]).exits(status).json())
    }

    /// Checks `after` as a first install.
    #[track_caller]
    pub fn install(&self, status: i32) -> Report {
        Report(self.run(&["-C", "after", "check", "--format", "json"]).exits(status).json())
    }
}

pub struct Report(pub Value);

impl Report {
    pub fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }

    /// Each finding as `rule Kind/name`, sorted.
    pub fn found(&self) -> Vec<String> {
        let name =
            |finding: &Value| format!("{} {}", text(&finding["rule"]), text(&finding["object"])).trim().to_owned();
        let mut found: Vec<_> = self.list("findings").iter().map(name).collect();
        found.sort();
        found
    }

    /// The first finding of `rule`.
    #[track_caller]
    pub fn finding(&self, rule: &str) -> &Value {
        let finding = self.list("findings").iter().find(|finding| finding["rule"] == rule);
        finding.unwrap_or_else(|| panic!("no {rule} in {:#}", self.0["findings"]))
    }

    #[track_caller]
    pub fn unit(&self, id: &str) -> &Value {
        let unit = self.list("units").iter().find(|unit| unit["id"] == id);
        unit.unwrap_or_else(|| panic!("no {id} in {:#}", self.0["units"]))
    }

    /// Why `object` is unchecked.
    #[track_caller]
    pub fn unchecked(&self, object: &str) -> &str {
        let mut all = self.list("units").iter().flat_map(|unit| unit["unchecked"].as_array().unwrap());
        let entry = all.find(|entry| entry["object"] == object);
        text(&entry.unwrap_or_else(|| panic!("{object} is not unchecked in {:#}", self.0))["reason"])
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `file:line` of a finding.
pub fn place(finding: &Value) -> String {
    format!("{}:{}", text(&finding["file"]), finding["line"])
}

/// One YAML document: `rest` follows its name, and may go on with more of `metadata`.
pub fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n{rest}\n")
}

pub fn config_map(name: &str, rest: &str) -> String {
    object("v1", "ConfigMap", name, rest)
}

/// A Deployment whose pod's `spec` goes on with `pod`, in flow style.
pub fn deployment(name: &str, metadata: &str, pod: &str) -> String {
    let spec = format!(
        "{metadata}\nspec:\n  selector: {{matchLabels: {{app: {name}}}}}\n  template:\n    \
         metadata: {{labels: {{app: {name}}}}}\n    spec: {{containers: [{{name: main, image: \"app:1\"}}], {pod}}}"
    );
    object("apps/v1", "Deployment", name, &spec)
}

pub fn claim(name: &str) -> String {
    let spec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    object("v1", "PersistentVolumeClaim", name, spec)
}

/// The CRD of `Queue` in `lab.example/v1`, whose `spec.size` is at most 9.
pub fn queue_crd() -> String {
    let spec = "spec:
  group: lab.example
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {size: {type: integer, maximum: 9}}}";
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "queues.lab.example", spec)
}

pub fn queue(name: &str, size: u32) -> String {
    object("lab.example/v1", "Queue", name, &format!("spec:\n  size: {size}"))
}

/// A Flux Kustomization of the folder `name`, whose `spec` goes on with `more`, in flow style.
pub fn kustomization(name: &str, more: &str) -> String {
    let source = "sourceRef: {kind: GitRepository, name: flux-system}";
    let spec = format!("  namespace: flux-system\nspec: {{interval: 1h, prune: true, path: {name}, {source}, {more}}}");
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, &spec)
}

/// A HelmRelease in `namespace` whose chart cannot be had.
pub fn unrendered_release(namespace: &str) -> String {
    let spec = format!("  namespace: {namespace}\nspec: {{interval: 1h, url: 'oci://charts.invalid/remote'}}");
    let release =
        format!("  namespace: {namespace}\nspec: {{interval: 1h, chartRef: {{kind: OCIRepository, name: remote}}}}");
    object("source.toolkit.fluxcd.io/v1", "OCIRepository", "remote", &spec)
        + &object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "remote", &release)
}
