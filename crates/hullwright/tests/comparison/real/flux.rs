//! Starting Flux, asking it to reconcile, and reading its conditions.

use model::json::Fields;
use serde_json::{Value, json};

use super::installation::{Running, folder};
use super::settle::Dialect;
use crate::cases::{Controller, File, Files, REPOSITORY};
use crate::cluster::key;
use crate::hosting::on_loopback;

const REQUEST: &str = "reconcile.fluxcd.io/requestedAt";

pub const DIALECT: Dialect = Dialect {
    stages: &[
        &[
            "/apis/source.toolkit.fluxcd.io/v1/gitrepositories",
            "/apis/source.toolkit.fluxcd.io/v1/helmrepositories",
            "/apis/source.toolkit.fluxcd.io/v1/ocirepositories",
        ],
        &["/apis/source.toolkit.fluxcd.io/v1/helmcharts"],
        &["/apis/kustomize.toolkit.fluxcd.io/v1/kustomizations", "/apis/helm.toolkit.fluxcd.io/v2/helmreleases"],
    ],
    is_first: |object| object["kind"].as_str().is_some_and(|kind| kind.ends_with("Repository")),
    request: |_| json!({"metadata": {"annotations": {REQUEST: jiff::Timestamp::now().to_string()}}}),
    work,
    hurry: |_| None,
    refusal,
};

pub fn start(running: &mut Running, controller: Controller) {
    let storage = running.home().join("artifacts");
    fs_err::create_dir(&storage).unwrap();
    let source = format!("--storage-path={} --storage-addr=127.0.0.1:9090", storage.display());
    let programs = [
        ("source-controller", 9441, format!("{source} --storage-adv-addr=127.0.0.1:9090 --concurrent=8")),
        // Every unit of a batch has a worker, so that it starts at once, as it would in a small cluster.
        ("kustomize-controller", 9442, "--concurrent=100".to_owned()),
        ("helm-controller", 9443, "--concurrent=100".to_owned()),
    ];
    for (name, port, own) in &programs {
        let listeners = format!("--metrics-addr=0 --health-addr=127.0.0.1:{port}");
        let flags = format!("{own} {listeners} --requeue-dependency=2s --kube-api-qps=1000 --kube-api-burst=1000");
        running.start(name, &folder(controller).join(name), &flags, &[("RUNTIME_NAMESPACE", "flux-system")]);
    }
    programs.iter().for_each(|(_, port, _)| running.await_port(*port));
}

/// What `flux bootstrap` applies, as the entry point declares it if it does.
pub fn roots(entry: &str, files: &Files) -> Vec<Value> {
    let texts = files.iter().filter(|(path, _)| path.starts_with(entry)).filter_map(|(_, file)| match file {
        File::Text(text) => yaml::parse_all(text).ok(),
        _ => None,
    });
    let declared: Vec<_> = texts.flatten().map(|document| document.to_json()).collect();
    let as_declared = |root: Value| declared.iter().find(|own| key(own) == key(&root)).cloned().unwrap_or(root);
    usual_roots(entry).into_iter().map(as_declared).collect()
}

fn usual_roots(entry: &str) -> Vec<Value> {
    let metadata = json!({"name": "flux-system", "namespace": "flux-system"});
    let source = json!({"interval": "1h", "url": on_loopback(REPOSITORY), "ref": {"branch": "main"}});
    let reference = json!({"kind": "GitRepository", "name": "flux-system"});
    let sync = json!({"interval": "1h", "path": format!("./{entry}"), "prune": true, "sourceRef": reference});
    vec![
        json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": metadata, "spec": source}),
        json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata, "spec": sync}),
    ]
}

fn is_inert(object: &Value) -> bool {
    object["spec"]["suspend"] == true || (object["kind"] == "HelmRepository" && object["spec"]["type"] == "oci")
}

fn work(object: &Value, all: &[Value]) -> Option<String> {
    let ready = object.condition("Ready").unwrap_or(&Value::Null);
    let is_current = ready["observedGeneration"] == object["metadata"]["generation"]
        && ready["status"] != "Unknown"
        && object.annotation(REQUEST) == object.text_at("/status/lastHandledReconcileAt")
        && !(ready["status"] == "True" && lags(object, all))
        && !(ready["reason"] == "DependencyNotReady" && may_go_on(object, all));
    let doing = object.condition("Reconciling").unwrap_or(ready).text_at("/message");
    (!is_inert(object) && !is_current).then(|| doing.to_owned())
}

/// What `reference` in `object` names.
fn find<'a>(kind: &str, reference: &Value, object: &Value, all: &'a [Value]) -> Option<&'a Value> {
    let namespace = reference["namespace"].as_str().unwrap_or(object.text_at("/metadata/namespace"));
    let wanted = format!("{kind}/{namespace}/{}", reference.text_at("/name"));
    all.iter().find(|other| key(other) == wanted)
}

/// Whether its dependencies have become ready since it looked.
fn may_go_on(object: &Value, all: &[Value]) -> bool {
    object.items_at("/spec/dependsOn").iter().all(|reference| {
        let dependency = find(object.text_at("/kind"), reference, object, all);
        reference["readyExpr"].is_null() && dependency.is_some_and(|dependency| dependency.holds("Ready"))
    })
}

/// Whether a Kustomization has yet to see its source's revision.
fn lags(object: &Value, all: &[Value]) -> bool {
    let reference = &object["spec"]["sourceRef"];
    let offered = || find(reference.text_at("/kind"), reference, object, all)?.pointer("/status/artifact/revision");
    object["kind"] == "Kustomization" && offered().is_some_and(|new| *new != object["status"]["lastAttemptedRevision"])
}

fn refusal(object: &Value) -> Option<String> {
    let ready = object.condition("Ready").filter(|ready| ready["status"] == "False" && !is_inert(object))?;
    let stalled = object.condition("Stalled").filter(|stalled| stalled["status"] == "True");
    // After a remediation, only this one tells what went wrong.
    let released = object.condition("Released").filter(|released| released["status"] == "False");
    let conditions = [stalled, Some(ready), released].into_iter().flatten();
    let mut said: Vec<_> =
        conditions.map(|one| format!("{}: {}", one.text_at("/reason"), one.text_at("/message"))).collect();
    said.dedup();
    Some(said.join(" | "))
}
