//! Starting Argo CD, asking it to refresh, and reading its status.

use std::path::Path;
use std::process::Command;

use model::json::Fields;
use programs::Program;
use serde_json::{Value, json};

use super::installation::{Running, folder};
use super::settle::Dialect;
use crate::cases::Controller;
use crate::cluster::key;
use crate::seal::program;
use crate::support::Run;

const REFRESH: &str = "argocd.argoproj.io/refresh";
const REFRESH_SET: &str = "argocd.argoproj.io/application-set-refresh";
/// Instead of five, which end the same way.
const RETRIES: u32 = 2;

pub const DIALECT: Dialect = Dialect {
    stages: &[&["/apis/argoproj.io/v1alpha1/applicationsets"], &["/apis/argoproj.io/v1alpha1/applications"]],
    is_first: |object| key(object) == "Application/argocd/root",
    request: |object| match object.text_at("/kind") {
        "ApplicationSet" => json!({"metadata": {"annotations": {REFRESH_SET: "true"}}}),
        _ => json!({"metadata": {"annotations": {REFRESH: "normal"}}}),
    },
    work,
    hurry,
    refusal,
};

pub async fn start(running: &mut Running) {
    for tool in [Program::Helm4, Program::Kustomize] {
        let link = running.home().join("bin").join(tool.name());
        std::os::unix::fs::symlink(program(tool).await, link).unwrap();
    }
    let script = "git-verify-wrapper.sh";
    std::os::unix::fs::symlink(folder(Controller::ArgoCd).join(script), running.home().join("bin").join(script))
        .unwrap();
    running.start("redis", Path::new("redis-server"), "--bind 127.0.0.1 --port 6379 --appendonly no", &[]);
    running.await_port(6379);
    let socket = running.home().join("askpass.sock");
    let mut start = |name: &str, flags: &str| {
        let variables = [
            ("ARGOCD_BINARY_NAME", name),
            ("ARGOCD_FAKE_IN_CLUSTER", "true"),
            ("ARGOCD_GPG_ENABLED", "false"),
            ("ARGOCD_ASK_PASS_SOCK", socket.to_str().unwrap()),
            ("ARGOCD_K8S_CLIENT_QPS", "1000"),
        ];
        running.start(name, &folder(Controller::ArgoCd).join("argocd"), flags, &variables);
    };
    let listeners = "--address=127.0.0.1 --metrics-address=127.0.0.1 --disable-tls --client-ca-path=";
    start("argocd-repo-server", &format!("{listeners} --redis=127.0.0.1:6379"));
    let common = "--namespace=argocd --repo-server-plaintext --repo-server-timeout-seconds=300";
    start(
        "argocd-application-controller",
        &format!("{common} --repo-server=127.0.0.1:8081 --redis=127.0.0.1:6379 --app-resync=0 --enable-k8s-event=none"),
    );
    let listeners = "--metrics-addr=127.0.0.1:8080 --probe-addr=127.0.0.1:8085 --webhook-addr=127.0.0.1:7000";
    start("argocd-applicationset-controller", &format!("{common} --argocd-repo-server=127.0.0.1:8081 {listeners}"));
    // The last is for the metrics of the application controller, which takes no address.
    [8080, 8081, 8082].into_iter().for_each(|port| running.await_port(port));
}

/// What Argo CD's API server, which does not run here, makes when it starts.
pub fn defaults() -> Vec<Value> {
    let metadata = |name| json!({"name": name, "namespace": "argocd"});
    let project = json!({
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    });
    let key = json!({"server.secretkey": "unused"});
    vec![
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata("argocd-secret"), "stringData": key}),
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": metadata("default"), "spec": project}),
    ]
}

/// Stands for the minutes after which the repo server looks at the branch again.
pub fn forget_revisions() {
    Run::of(Command::new("redis-cli").args(["-h", "127.0.0.1", "flushall"])).exits(0);
}

fn work(object: &Value, _: &[Value]) -> Option<String> {
    let is_current = match object.text_at("/kind") {
        // A set that cannot generate keeps the annotation.
        "ApplicationSet" => {
            object.holds("ErrorOccurred")
                || (object.annotation(REFRESH_SET).is_empty() && object.condition("ErrorOccurred").is_some())
        }
        _ => {
            object.annotation(REFRESH).is_empty()
                && object["operation"].is_null()
                && object["status"]["sync"]["status"].is_string()
        }
    };
    (!is_current).then(|| object.text_at("/status/operationState/message").to_owned())
}

/// Ends the pause before a failed sync is retried.
fn hurry(object: &Value) -> Option<Value> {
    let state = &object["status"]["operationState"];
    let sooner = json!({"finishedAt": "2000-01-01T00:00:00Z", "operation": {"retry": {"limit": RETRIES}}});
    let version = json!({"resourceVersion": object["metadata"]["resourceVersion"]});
    let is_pausing = state["phase"] == "Running" && state["finishedAt"].is_string();
    is_pausing.then(|| json!({"metadata": version, "status": {"operationState": sooner}}))
}

fn refusal(object: &Value) -> Option<String> {
    let state = &object["status"]["operationState"];
    if state["phase"] == "Failed" || state["phase"] == "Error" {
        let summary = state.text_at("/message");
        let failed = state.items_at("/syncResult/resources").iter().filter(|one| one["status"] == "SyncFailed");
        let reasons = failed.map(|one| one.text_at("/message")).filter(|reason| !summary.contains(reason));
        let said: Vec<_> = [summary].into_iter().chain(reasons).collect();
        return Some(format!("Sync{}: {}", state.text_at("/phase"), said.join(" | ")));
    }
    let is_error = |condition: &&Value| match condition.text_at("/type") {
        "ErrorOccurred" => condition["status"] == "True",
        other => other.ends_with("Error"),
    };
    let condition = object.items_at("/status/conditions").iter().find(is_error)?;
    Some(format!("{}: {}", condition.text_at("/type"), condition.text_at("/message")))
}
