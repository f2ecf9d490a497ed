//! A project in a scratch folder, and a server to apply it to.

use std::sync::{Arc, Mutex};

use api::{Cluster, Server};
use check::Preview;
use engine::{Action, Progress};
use model::{ObservedUnits, Operation, Plan, Step};
use programs::{Command, KubernetesPart, Program, Programs, Settings};
use project::{DEFAULT_KUBERNETES, Project, Selection};
use render::Rendered;

/// A project, with a cache of its own that shares only the pinned programs.
pub struct Folder {
    folder: tempfile::TempDir,
    pub programs: Programs,
}

impl Folder {
    pub fn new() -> Self {
        programs::install_tls_provider();
        let folder = tempfile::tempdir().unwrap();
        let (settings, cache) = (Settings::from_env(false).unwrap(), folder.path().join("cache"));
        fs_err::create_dir_all(settings.cache.join("programs")).unwrap();
        fs_err::create_dir(&cache).unwrap();
        std::os::unix::fs::symlink(settings.cache.join("programs"), cache.join("programs")).unwrap();
        Self { folder, programs: Programs::new(Settings { cache, ..settings }, Default::default()) }
    }

    pub fn write(&self, file: &str, text: &str) -> &Self {
        let path = self.folder.path().join("project").join(file);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, text).unwrap();
        self
    }

    /// Writes the project file, with these workloads and whatever follows them.
    pub fn workloads(&self, workloads: &str) -> &Self {
        self.write("hullwright.yaml", &format!("version: 1\nname: bench\nworkloads: {workloads}\n"))
    }

    pub fn chart(&self, template: &str) -> &Self {
        self.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
        self.write("chart/templates/all.yaml", template)
    }

    pub fn read(&self, file: &str) -> String {
        fs_err::read_to_string(self.folder.path().join("project").join(file)).unwrap()
    }

    /// Makes the project a Flux entry point with one HelmRelease of the chart, which has `more` in its spec.
    pub fn flux(&self, more: &str) -> &Self {
        let chart =
            "{spec: {chart: chart, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}";
        let head =
            "apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: app, namespace: default}";
        self.write("flux/app.yaml", &format!("{{{head}, spec: {{interval: 1h, chart: {chart}, {more}}}}}"))
            .workloads("{home: {flux: flux}}")
    }

    /// Makes the project a Flux entry point with one Kustomization of the folder `apps`, which has `more` in its spec.
    pub fn kustomization(&self, more: &str) -> &Self {
        let head = "apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps, namespace: flux-system}";
        let source = "sourceRef: {kind: GitRepository, name: flux-system}";
        self.write(
            "flux/app.yaml",
            &format!("{{{head}, spec: {{interval: 1h, path: apps, targetNamespace: default, {source}, {more}}}}}"),
        )
        .workloads("{home: {flux: flux}}")
    }

    pub fn root(&self) -> std::path::PathBuf {
        self.folder.path().join("project")
    }

    /// The output of a script in the project's folder, where git has a name to commit under.
    pub async fn shell(&self, script: &str) -> String {
        let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        let shell = names
            .iter()
            .fold(Command::new("sh"), |shell, name| shell.env(name, "test"))
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        shell.args(["-ec", script]).current_dir(self.root()).run().await.unwrap().trim().to_owned()
    }

    pub async fn render(&self) -> (Project, Rendered) {
        let project = checkout::load(&self.folder.path().join("project"), &Selection::default()).unwrap();
        let rendered = render::render(&project, &self.programs, &Default::default()).await.unwrap();
        (project, rendered)
    }
}

pub struct Bench {
    pub files: Folder,
    pub server: Server,
    /// What the last plan was made from.
    seen: Mutex<Arc<ObservedUnits>>,
}

impl Bench {
    pub async fn new() -> Self {
        let files = Folder::new();
        let server = Server::start(&files.programs, &DEFAULT_KUBERNETES, "10.96.0.0/16").await.unwrap();
        Self { files, server, seen: Mutex::default() }
    }

    pub async fn plan(&self) -> Vec<Step> {
        let units = self.files.render().await.1.units;
        let observation = deploy::observe(self.server.cluster(), &units).await.unwrap();
        *self.seen.lock().unwrap() = observation.clone();
        Plan::new(planner::plan_units(&units, Some(&observation))).unwrap().steps().to_vec()
    }

    /// The steps that do something, as `action id: reason`, with a `!` in front if they are destructive.
    pub async fn changes(&self) -> Vec<String> {
        let line = |step: Step| {
            format!("{}{} {}: {}", if step.is_destructive() { "!" } else { "" }, step.action, step.id, step.reason)
        };
        self.plan().await.into_iter().filter(|step| step.action != Action::None).map(line).collect()
    }

    pub async fn try_apply(&self) -> anyhow::Result<()> {
        for step in self.plan().await {
            self.run(&step).await?;
        }
        Ok(())
    }

    pub async fn run(&self, step: &Step) -> anyhow::Result<()> {
        let units = self.files.render().await.1.units;
        let seen = self.seen.lock().unwrap().clone();
        execute(self.server.cluster(), &seen, step, &units, step.is_destructive()).await
    }

    pub async fn preview(&self) -> Preview {
        let (project, Rendered { units, .. }) = self.files.render().await;
        let seen = deploy::observe(self.server.cluster(), &units).await.unwrap();
        check::preview(self.server.cluster(), &project, &units, &planner::plan_units(&units, Some(&seen)), &seen)
            .await
            .unwrap()
    }

    /// Applies, and asserts that nothing is left to do.
    pub async fn apply(&self) {
        self.try_apply().await.unwrap();
        assert_eq!(self.changes().await, Vec::<String>::new());
    }

    pub async fn status(&self) -> Vec<deploy::UnitStatus> {
        let units = self.files.render().await.1.units;
        deploy::status(&units, &deploy::observe(self.server.cluster(), &units).await.unwrap())
    }

    /// The real kubectl, with `input` on its standard input.
    pub async fn feed(&self, args: &str, input: &str) -> String {
        let kubectl = self.files.programs.path(Program::Kubernetes(KubernetesPart::Kubectl, DEFAULT_KUBERNETES));
        let command = Command::new(kubectl.await.unwrap()).env_clear().env("HOME", self.files.folder.path());
        command.env("KUBECONFIG", self.server.kubeconfig()).args(args.split(' ')).stdin(input).run().await.unwrap()
    }

    pub async fn kubectl(&self, args: &str) -> String {
        self.feed(args, "").await.trim().to_owned()
    }

    /// The names of the ConfigMaps in `default`.
    pub async fn config_maps(&self) -> String {
        self.kubectl("get configmaps --output=jsonpath={.items[*].metadata.name}").await
    }
}

pub fn config_map(name: &str, value: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: {value}\n")
}

pub const NAMESPACE: &str = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: data}}\n";

/// Runs a step as the orchestrator does.
pub async fn execute(
    cluster: &Cluster,
    seen: &ObservedUnits,
    step: &Step,
    units: &[model::Unit],
    may_destroy: bool,
) -> anyhow::Result<()> {
    let Some(Operation::Units(operations)) = &step.operation else { return Ok(()) };
    let operation = planner::confirm_unit(&operations[0], units, seen)?;
    deploy::execute(cluster, seen, units, &operation, may_destroy, &Progress::default()).await
}
