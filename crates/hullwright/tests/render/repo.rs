//! A repository to render, with a cache of its own, and the real programs to compare with.

use crate::servers::Registry;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use programs::{Program, Programs, Settings};
use project::Selection;
use serde_json::Value;

use crate::support::{Run, Sandbox};

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Runtime::new().unwrap().block_on(work)
}

pub fn program(program: Program) -> PathBuf {
    block_on(Programs::from_env().unwrap().path(program)).unwrap()
}

pub fn documents(text: &str) -> Vec<Value> {
    yaml::parse_all(text).unwrap().iter().map(yaml::Node::to_json).collect()
}

/// `objects` in a fixed order, and without the labels by which Flux knows them.
pub fn comparable(mut objects: Vec<Value>) -> Vec<Value> {
    for metadata in objects.iter_mut().filter_map(|object| object["metadata"].as_object_mut()) {
        if let Some(labels) = metadata.get_mut("labels").and_then(Value::as_object_mut) {
            labels.retain(|name, _| !name.contains(".toolkit.fluxcd.io/name"));
        }
        metadata.retain(|key, value| key != "labels" || value.as_object().is_some_and(|labels| !labels.is_empty()));
    }
    objects.sort_by_key(model::ObjectRef::of);
    objects
}

pub fn config_map(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  {data}\n")
}

/// A Flux Kustomization of this checkout. `more` goes on its ninth line.
pub fn kustomization(name: &str, path: &str, more: &str) -> String {
    format!(
        "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n\
         metadata: {{name: {name}, namespace: flux-system}}\nspec:\n  path: {path}\n  prune: true\n  \
         sourceRef: {{kind: GitRepository, name: flux-system}}\n  {more}\n"
    )
}

/// A HelmRelease of the chart in `chart`. `more` goes on its seventh line.
pub fn release(name: &str, more: &str) -> String {
    format!(
        "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}, namespace: flux-system}}\n\
         spec:\n  chart: {{spec: {{chart: chart, sourceRef: {{kind: GitRepository, name: flux-system}}}}}}\n  {more}\n"
    )
}

pub const HERE: &str = "repoURL: 'https://git.example.com/lab.git'";
pub const HOME: &str = "destination: {server: 'https://kubernetes.default.svc', namespace: shop}";

pub fn application(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, namespace: argocd}}\n\
         spec:\n  {HOME}\n  {spec}\n"
    )
}

/// An ApplicationSet with Go templates, whose Applications are called after the parameter `name`.
pub fn application_set(generator: &str, path: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {{name: set}}\nspec:\n  goTemplate: true\n  \
         generators: [{generator}]\n  template:\n    metadata: {{name: '{{{{ .name }}}}'}}\n    \
         spec: {{{HOME}, source: {{{HERE}, path: '{path}'}}}}\n"
    )
}

/// A FluxInstance on one line, with these feature gates for its controllers.
pub fn flux_instance(version: &str, gates: &str) -> String {
    format!(
        "---\n{{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {{name: flux}}, spec: {{distribution: \
         {{version: {version}}}, kustomize: {{patches: [{{patch: '[{{op: add, value: \"--feature-gates={gates}\"}}]'}}]}}}}}}\n"
    )
}

/// A Flux source called `far`.
pub fn source(kind: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: {kind}\nmetadata: {{name: far, namespace: flux-system}}\n\
         spec: {spec}\n"
    )
}

/// `declaration` with that source in place of this checkout.
pub fn of_far(declaration: String, kind: &str) -> String {
    declaration.replace("GitRepository, name: flux-system", &format!("{kind}, name: far"))
}

const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.replicaCount }}
  template:
    spec:
      restartPolicy: Always
      containers:
        - name: web
          image: {{ .Values.image.name }}:{{ .Values.image.tag }}
          args: [{{ .Chart.Version | quote }}]
          env: {{ toJson .Values.env }}
";

pub struct Repo {
    files: Sandbox,
    /// Stands for the home folder and the cache.
    pub home: Sandbox,
}

impl Deref for Repo {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.files
    }
}

impl Repo {
    pub fn new() -> Self {
        for needed in [Program::Helm3, Program::Helm4, Program::Kustomize, Program::Sops] {
            program(needed);
        }
        let home = Sandbox::new();
        let programs = Programs::from_env().unwrap().cache().join("programs");
        std::os::unix::fs::symlink(programs, home.path("programs")).unwrap();
        Self { files: Sandbox::new(), home }
    }

    /// One whose project file has these workloads, from its fourth line on.
    pub fn with(workloads: &str) -> Self {
        let repo = Self::new();
        repo.write("hullwright.yaml", format!("version: 1\nname: test\nworkloads:\n  {workloads}\n"));
        repo
    }

    /// Writes a chart called `web` with one Deployment.
    pub fn chart(&self, folder: &str, version: &str) -> &Self {
        self.write(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: web\nversion: {version}\n"))
            .write(&format!("{folder}/values.yaml"), "replicaCount: 1\nimage:\n  name: web\n  tag: stable\nenv: []\n")
            .write(&format!("{folder}/templates/web.yaml"), DEPLOYMENT);
        self
    }

    pub fn isolated<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.home.root()).env("HULLWRIGHT_CACHE_DIR", self.home.root())
    }

    pub fn hullwright(&self, args: &[&str]) -> Run {
        Run::of(self.isolated(&mut self.command(args)))
    }

    pub fn render(&self, args: &[&str]) -> Report {
        let run = self.hullwright(&[&["render", "--format=json"], args].concat());
        Report { json: run.json(), code: run.code }
    }

    /// What another program prints in this folder.
    pub fn tool(&self, program: impl AsRef<Path>, args: &[&str]) -> String {
        Run::of(self.isolated(Command::new(program.as_ref()).args(args).current_dir(self.root()))).exits(0).stdout
    }

    pub fn helm(&self, args: &[&str]) -> String {
        self.tool(program(Program::Helm4), args)
    }

    pub fn programs(&self) -> Programs {
        Programs::new(
            Settings { cache: self.home.root().to_owned(), ..Settings::from_env(true).unwrap() },
            Default::default(),
        )
    }

    /// The units of the project in `folder`, as other crates get them.
    pub fn units_of(&self, folder: &Path, options: &render::Options) -> Vec<model::Unit> {
        let project = checkout::load_or_empty(folder, &Selection::default()).unwrap();
        block_on(render::render(&project, &self.programs(), options)).unwrap().units
    }

    pub fn units(&self) -> Vec<model::Unit> {
        self.units_of(self.root(), &Default::default())
    }

    /// The files of the cache that hold `text`.
    pub fn cached(&self, text: &str) -> Vec<PathBuf> {
        let found = Run::of(Command::new("grep").args(["-rlF", text]).arg(self.home.path("sources")));
        found.stdout.lines().map(PathBuf::from).collect()
    }
}

pub struct Report {
    pub json: Value,
    pub code: Option<i32>,
}

impl Report {
    pub fn units(&self) -> &[Value] {
        self.json["units"].as_array().unwrap()
    }

    pub fn findings(&self) -> &[Value] {
        self.json["findings"].as_array().unwrap()
    }

    /// The unit whose id ends in `name`.
    #[track_caller]
    pub fn unit(&self, name: &str) -> &Value {
        let found = self.units().iter().find(|unit| unit["id"].as_str().unwrap().ends_with(&format!("/{name}")));
        found.unwrap_or_else(|| panic!("no unit {name} in {:#}", self.json))
    }

    #[track_caller]
    pub fn objects(&self, name: &str) -> Vec<Value> {
        assert_eq!(self.unit(name)["status"], "rendered", "{:#}", self.json["findings"]);
        self.unit(name)["manifests"].as_array().unwrap().clone()
    }

    /// The names of the unit's objects.
    #[track_caller]
    pub fn names(&self, name: &str) -> Vec<String> {
        self.objects(name).iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Asserts that the message or the hint of a finding has `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        let mut words = self.findings().iter().flat_map(|finding| [&finding["message"], &finding["hint"]]);
        assert!(words.any(|words| words.as_str().is_some_and(|all| all.contains(text))), "{:#}", self.json["findings"]);
        self
    }

    /// The first container of the unit's first object.
    #[track_caller]
    pub fn container(&self, name: &str) -> Value {
        self.objects(name)[0]["spec"]["template"]["spec"]["containers"][0].clone()
    }

    /// Asserts the findings, in any order, each as `SEVERITY RULE FILE:LINE`.
    #[track_caller]
    pub fn finds(&self, expected: &[&str]) -> &Self {
        let text = |finding: &Value| {
            format!("{} {} {}:{}", finding["severity"], finding["rule"], finding["file"], finding["line"])
                .replace('"', "")
        };
        let (mut found, mut expected): (Vec<_>, _) = (self.findings().iter().map(text).collect(), expected.to_vec());
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{:#}", self.json["findings"]);
        assert_eq!(self.code, Some(expected.iter().any(|finding| finding.starts_with("error")).into()));
        self
    }
}

impl Registry {
    /// One that the user of `repo` has logged in to, as `me` with `pass`.
    pub fn logged_in(repo: &Repo) -> Self {
        repo.chart("users", "1.0.0").write("users/templates/web.yaml", "line: {{ htpasswd \"me\" \"pass\" }}");
        let registry = Self::start(documents(&repo.helm(&["template", "users"]))[0]["line"].as_str());
        repo.helm(&["registry", "login", &registry.host, "--plain-http", "--username=me", "--password=pass"]);
        registry
    }
}
