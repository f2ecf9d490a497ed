//! The folder in `HULLWRIGHT_TEST_CONTROLLERS`, and the programs that run from it.

use std::path::{Path, PathBuf};
use std::process::Command;

use programs::Scratch;
use serde_json::Value;

use crate::cases::Controller;
use crate::hosting::await_listener;
use crate::record::Versions;

pub fn folder(controller: Controller) -> PathBuf {
    let all = std::env::var_os("HULLWRIGHT_TEST_CONTROLLERS").expect("HULLWRIGHT_TEST_CONTROLLERS names a folder");
    Path::new(&all).join(controller.name())
}

pub fn documents(text: &str) -> Vec<Value> {
    yaml::parse_all(text).unwrap().iter().map(yaml::Node::to_json).filter(Value::is_object).collect()
}

/// The controller's CRDs and settings.
pub fn manifests(controller: Controller) -> Vec<Value> {
    let files = fs_err::read_dir(folder(controller).join("manifests")).unwrap();
    files.flat_map(|file| documents(&fs_err::read_to_string(file.unwrap().path()).unwrap())).collect()
}

/// Flux's programs cannot tell their own.
pub fn versions(controller: Controller) -> Versions {
    let text = fs_err::read_to_string(folder(controller).join("versions.yaml")).unwrap();
    let mut versions: Versions = serde_json::from_value(documents(&text).remove(0)).unwrap();
    versions.insert("kubernetes".to_owned(), project::DEFAULT_KUBERNETES.to_string());
    versions
}

/// Programs that see one cluster and nothing of the user's. They end when this is dropped.
pub struct Running {
    scratch: Scratch,
    kubeconfig: PathBuf,
    names: Vec<String>,
}

impl Running {
    pub fn new(kubeconfig: PathBuf) -> Self {
        let scratch = Scratch::new("controllers").unwrap();
        for name in ["bin", "tmp"] {
            fs_err::create_dir(scratch.path().join(name)).unwrap();
        }
        Self { scratch, kubeconfig, names: Vec::new() }
    }

    /// Their `HOME`. Its `bin` is first in their `PATH`.
    pub fn home(&self) -> &Path {
        self.scratch.path()
    }

    pub fn start(&mut self, name: &str, program: &Path, flags: &str, variables: &[(&str, &str)]) {
        let mut command = Command::new(program);
        command.args(flags.split_whitespace()).env_clear().env("GOGC", "400");
        command.env("PATH", format!("{}:{}", self.home().join("bin").display(), std::env::var("PATH").unwrap()));
        command.env("HOME", self.home()).env("TMPDIR", self.home().join("tmp")).env("KUBECONFIG", &self.kubeconfig);
        self.scratch.spawn(command.envs(variables.iter().copied()), &format!("{name}.log")).unwrap();
        self.names.push(name.to_owned());
    }

    pub fn await_port(&mut self, port: u16) {
        await_listener(&format!("127.0.0.1:{port}"), || self.assert_alive());
    }

    pub fn assert_alive(&mut self) {
        if let Some(name) = self.scratch.ended().map(|index| &self.names[index]) {
            let log = fs_err::read_to_string(self.home().join(format!("{name}.log"))).unwrap();
            let lines: Vec<_> = log.lines().collect();
            panic!("{name} ended:\n{}", lines[lines.len().saturating_sub(80)..].join("\n"));
        }
    }
}
