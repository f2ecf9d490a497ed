//! What the tests of stacks and playbooks share.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use api::Server;
use programs::{KubernetesPart, Program, Programs};
use project::DEFAULT_KUBERNETES;
use serde_json::Value;

use crate::support::{Run, Sandbox};

pub fn block_on<T>(work: impl AsyncFnOnce(Programs) -> anyhow::Result<T>) -> T {
    programs::install_tls_provider();
    tokio::runtime::Runtime::new().unwrap().block_on(work(Programs::from_env().unwrap())).unwrap()
}

/// A real API server on loopback.
pub struct Cluster(Server);

impl Cluster {
    pub fn start() -> Self {
        Self(block_on(async |programs| Server::start(&programs, &DEFAULT_KUBERNETES, "10.96.0.0/16").await))
    }

    pub fn kubeconfig(&self) -> String {
        fs_err::read_to_string(self.0.kubeconfig()).unwrap()
    }

    pub fn kubectl(&self, args: &[&str]) -> Run {
        let kubectl = Program::Kubernetes(KubernetesPart::Kubectl, DEFAULT_KUBERNETES);
        let mut command = Command::new(block_on(async |programs| programs.path(kubectl).await));
        Run::of(
            command
                .env("KUBECONFIG", self.0.kubeconfig())
                .env("HOME", self.0.kubeconfig().with_file_name(""))
                .args(args),
        )
    }
}

pub fn project(body: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("hullwright.yaml", format!("version: 1\nname: lab\n{body}"));
    sandbox
}

pub fn copy_of(folder: &Path) -> Sandbox {
    let sandbox = Sandbox::new();
    Run::of(Command::new("cp").arg("-r").arg(folder.join(".")).arg(sandbox.root())).exits(0);
    sandbox
}

pub fn example(name: &str) -> Sandbox {
    copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name))
}

#[track_caller]
pub fn json(sandbox: &Sandbox, args: &[&str], code: i32) -> Value {
    sandbox.run(&[args, &["--format", "json"]].concat()).exits(code).json()
}

/// Each step that does something, as `action`, or `action outcome` once it has been applied.
pub fn outline(document: &Value) -> BTreeMap<&str, String> {
    let steps = document["steps"].as_array().unwrap().iter().filter(|step| step["action"] != "none");
    let words =
        |step: &Value| Vec::from_iter(["action", "outcome"].iter().filter_map(|key| step[key].as_str())).join(" ");
    steps.map(|step| (step["id"].as_str().unwrap(), words(step))).collect()
}

#[track_caller]
pub fn expect<const N: usize>(document: &Value, steps: [(&str, &str); N]) {
    assert_eq!(outline(document), steps.map(|(id, words)| (id, words.to_owned())).into(), "{document:#}");
}

/// The step or unit `id`.
#[track_caller]
pub fn entry<'a>(document: &'a Value, id: &str) -> &'a Value {
    let entries = ["steps", "units"].iter().filter_map(|key| document[key].as_array()).flatten();
    entries.into_iter().find(|entry| entry["id"] == id).unwrap_or_else(|| panic!("no {id} in {document:#}"))
}

/// Each finding as `severity file:line message (hint)`.
pub fn findings(document: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        let text = |key: &str| finding[key].as_str().unwrap_or_default().to_owned();
        format!("{} {}:{} {} ({})", text("severity"), text("file"), finding["line"], text("message"), text("hint"))
    };
    document["findings"].as_array().unwrap().iter().map(line).collect()
}
