//! Runs hullwright on the repository of a batch.

use programs::Programs;
use serde_json::{Value, json};

use crate::batch::{Batch, write};
use crate::cases::{Controller, Files, REPOSITORY, Side};
use crate::cluster::Cluster;
use crate::hosting::{Hosting, on_loopback};
use crate::support::{Run, Sandbox};

pub struct Lab {
    pub hosting: Hosting,
    /// An empty one, left by the last batch.
    pub spare: Option<Cluster>,
    files: Sandbox,
}

impl Lab {
    pub async fn start() -> Self {
        let files = Sandbox::new();
        fs_err::create_dir(files.path("cache")).unwrap();
        let programs = Programs::from_env().unwrap().cache().join("programs");
        std::os::unix::fs::symlink(programs, files.path("cache/programs")).unwrap();
        Self { hosting: Hosting::start().await, spare: None, files }
    }

    /// Writes `files` to `folder`, with a project file that names the controller of this side.
    pub fn write(&self, folder: &str, files: &Files, batch: &Batch, side: Side, cluster: Option<&Cluster>) {
        write(files, &self.files.path(folder));
        self.hosting.publish(files);
        let workload = match batch.controller(side) {
            Controller::ArgoCd => json!({"argocd": batch.entry()}),
            flux => json!({"flux": batch.entry(), "fluxVersion": flux.name().trim_start_matches("flux-")}),
        };
        let workloads = if files.is_empty() { json!({}) } else { json!({"root": workload}) };
        let mut project =
            json!({"version": 2, "name": "lab", "repository": on_loopback(REPOSITORY), "workloads": workloads});
        if let Some(cluster) = cluster {
            self.files.write(&format!("{folder}/kubeconfig"), fs_err::read(cluster.kubeconfig()).unwrap());
            project["kubernetes"] = json!({"kubeconfig": {"file": "kubeconfig"}});
        }
        self.files.write(&format!("{folder}/hullwright.yaml"), format!("{project:#}"));
    }

    /// Whether the command passed, and its report.
    pub fn run(&self, words: &str) -> (bool, Value) {
        let mut command = self.files.command(&["--format=json"]);
        command.args(words.split(' ')).env("HULLWRIGHT_CACHE_DIR", self.files.path("cache"));
        let run = Run::of(command.env("HOME", self.files.root()));
        assert!(matches!(run.code, Some(0 | 1)), "{run:?}");
        (run.code == Some(0), run.json())
    }
}
