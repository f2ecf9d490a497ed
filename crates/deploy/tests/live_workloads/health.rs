//! Healthy means that it stays so. The test plays the kubelet.

use serde_json::{Value, json};

use crate::bench::Bench;
use crate::controllers::Controllers;

const WEB: &str =
    "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: none}]}}}}";

/// A pod with the Deployment's labels, of the `owner` with this name.
async fn pod(bench: &Bench, name: &str, owner: &str, container: Value) {
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": "0"});
    let metadata =
        json!({"name": name, "labels": {"app": "web", "pod-template-hash": "abc"}, "ownerReferences": [owner]});
    let spec = json!({"containers": [{"name": "main", "image": "none"}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    bench.feed("apply --filename=-", &pod.to_string()).await;
    let mut status = json!({"name": "main", "image": "none", "imageID": "", "ready": true, "restartCount": 0});
    json_patch::merge(&mut status, &container);
    let patch = json!({"status": {"phase": "Running", "containerStatuses": [status]}});
    bench.kubectl(&format!("patch pod {name} --subresource=status --type=merge --patch={patch}")).await;
}

fn running(since: &str, restarts: u32) -> Value {
    json!({"restartCount": restarts, "state": {"running": {"startedAt": since}}})
}

fn backing_off(restarts: u32) -> Value {
    json!({"restartCount": restarts, "ready": false, "state": {"waiting": {"reason": "CrashLoopBackOff"}}})
}

/// The error of an apply, during which `meanwhile` is called with rising numbers.
async fn failure(bench: &Bench, meanwhile: impl AsyncFn(u32)) -> String {
    let kubelet = async {
        for turn in 1.. {
            meanwhile(turn).await;
        }
    };
    tokio::select! {
        ended = bench.try_apply() => format!("{:#}", ended.unwrap_err()),
        () = kubelet => unreachable!(),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_container_that_does_not_stay_up_fails_the_step() {
    let bench = Bench::new().await;
    bench.kubectl("create serviceaccount default").await;
    bench.files.write("web.yaml", WEB).workloads("{web: {path: web.yaml}}");
    let error = failure(&bench, async |turn| pod(&bench, "one", "web-abc", backing_off(turn)).await).await;
    assert!(error.starts_with("Deployment/web: container main of Pod/one is in CrashLoopBackOff"), "{error}");

    let _controllers = Controllers::start(&bench.server).await;
    // By a clock that is far ahead, it has always just started.
    let just_started = async |turn| pod(&bench, "one", "web-abc", running("2999-01-01T00:00:00Z", turn)).await;
    just_started(0).await;
    let error = failure(&bench, just_started).await;
    assert!(error.starts_with("Deployment/web does not stay healthy: a container has restarted"), "{error}");

    pod(&bench, "one", "web-abc", running("2020-01-01T00:00:00Z", 7)).await;
    pod(&bench, "other", "migration", backing_off(3)).await;
    bench.apply().await;
}
