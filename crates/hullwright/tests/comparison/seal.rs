//! A host of the test's own, on which fixed ports are free and from which nothing can be reached.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use programs::{KubernetesPart, Program, Programs};
use project::DEFAULT_KUBERNETES;

const SEALED: &str = "HULLWRIGHT_TEST_SEALED";

pub async fn program(program: Program) -> PathBuf {
    Programs::from_env().unwrap().path(program).await.unwrap()
}

/// Runs `test` in a copy of this process whose network is a loopback of its own, and whose children end with it.
pub fn sealed(test: impl Future<Output = ()>) {
    programs::install_tls_provider();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    if std::env::var_os(SEALED).is_some() {
        return runtime.block_on(test);
    }
    let parts = [KubernetesPart::ApiServer, KubernetesPart::ControllerManager, KubernetesPart::Kubectl];
    let kubernetes = parts.map(|part| Program::Kubernetes(part, DEFAULT_KUBERNETES));
    let others = [Program::Etcd, Program::Helm3, Program::Helm4, Program::Kustomize, Program::Sops];
    for needed in others.into_iter().chain(kubernetes) {
        runtime.block_on(program(needed));
    }
    let temporary = tempfile::Builder::new().prefix("hullwright-test-").tempdir().unwrap();
    let output = Command::new("setpriv")
        .args(["--pdeathsig=KILL", "unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
        .args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"))
        // Argo CD keeps manifests in /dev/shm.
        .args(["sh", "-ec", r#"ip link set lo up; mount -t tmpfs tmpfs /dev/shm; "$@" & wait $!"#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "--include-ignored", std::thread::current().name().unwrap()])
        .envs([(SEALED, "1"), ("NO_PROXY", "*"), ("no_proxy", "*")])
        .env("TMPDIR", temporary.path())
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains(" 1 passed"), "{text}");
}

/// Tells how far a long test has come, past the capture of its output.
pub fn announce(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}
