//! Runs the real binary on a project in a scratch folder.
#![allow(dead_code, reason = "each suite uses its own part of this")]

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

/// A scratch folder that is removed when the test ends.
pub struct Sandbox {
    folder: tempfile::TempDir,
    /// The `TMPDIR` of its programs, as one that is killed cannot clean up.
    temp: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let [folder, temp] = [(); 2].map(|()| tempfile::Builder::new().prefix("hullwright-test-").tempdir().unwrap());
        Self { folder, temp }
    }

    pub fn temp(&self) -> &Path {
        self.temp.path()
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root().join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        fs_err::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs_err::write(self.path(file), content).unwrap();
        self
    }

    pub fn read(&self, file: &str) -> String {
        fs_err::read_to_string(self.path(file)).unwrap()
    }

    /// Replaces text that must be there.
    pub fn edit(&self, file: &str, old: &str, new: &str) -> &Self {
        let text = self.read(file);
        assert!(text.contains(old), "{file} lacks {old:?}");
        self.write(file, text.replace(old, new))
    }

    /// Unpacks one of the [fixtures](fixture) here.
    pub fn unpack(&self, archive: &str) -> &Self {
        Run::of(Command::new("tar").arg("--no-same-owner").arg("-xf").arg(fixture(archive)).current_dir(self.root()))
            .exits(0);
        self
    }

    /// A call of `program` in this folder, which cannot see the user's kubeconfig.
    pub fn call(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root()).stdin(Stdio::null());
        command.env("KUBECONFIG", self.path("no-kubeconfig")).env("NO_COLOR", "1");
        // A play on localhost would work in the user's home.
        command.env("TMPDIR", self.temp()).env("ANSIBLE_REMOTE_TMP", self.temp());
        command
    }

    /// Such a call of hullwright.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.call(env!("CARGO_BIN_EXE_hullwright"));
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }
}

/// How a program ended.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that `text` is on either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in\n{}\n{}", self.stdout, self.stderr))
    }
}

/// The folder of other people's charts and repositories, for the ignored `shared_` tests.
pub fn shared() -> PathBuf {
    std::env::var_os("HULLWRIGHT_TEST_SHARED").expect("HULLWRIGHT_TEST_SHARED names the shared folder").into()
}

/// Compares `text` with the file `name` in `tests/snapshots`. `UPDATE_EXPECT=1` writes that instead.
#[track_caller]
pub fn snapshot(name: &str, text: &str) {
    expect_test::expect_file![snapshot_file(name)].assert_eq(text);
}

pub fn snapshot_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots").join(name)
}

/// A plan as it is printed, and then each step of its JSON form with what it needs.
pub fn plan_with_edges(text: &str, document: &Value) -> String {
    let line = |step: &Value| format!("{} {} needs {}\n", step["action"], step["id"], step["needs"]).replace('"', "");
    format!("{text}\n{}", document["steps"].as_array().unwrap().iter().map(line).collect::<String>())
}

/// A file that commit 559002f wrote.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/559002f").join(name)
}
