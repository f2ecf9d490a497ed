//! The part of a stored object that is compared. It is short enough to read, and the same in every run.

use std::sync::LazyLock;

use model::json::Fields;
use serde_json::{Value, json};

use super::snapshot::{is_gitops, key};

/// Fields that the server or the played node fill in, and the appliers' bookkeeping.
const UNSTEADY: [&str; 19] = [
    "clusterIPs",
    "nodePort",
    "volumeName",
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "job-name",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubernetes.io/metadata.name",
    "kubectl.kubernetes.io/last-applied-configuration",
    "argocd.argoproj.io/tracking-id",
    "kustomize.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/namespace",
    "helm.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/namespace",
    "meta.helm.sh/release-namespace",
    "app.kubernetes.io/managed-by",
    "creationTimestamp",
];

/// Left out where they have these values.
static DEFAULTS: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        "imagePullPolicy": "IfNotPresent", "restartPolicy": "Always", "terminationGracePeriodSeconds": 30,
        "dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler", "revisionHistoryLimit": 10,
        "progressDeadlineSeconds": 600, "protocol": "TCP", "sessionAffinity": "None", "ipFamilies": ["IPv4"],
        "ipFamilyPolicy": "SingleStack", "internalTrafficPolicy": "Cluster", "volumeMode": "Filesystem",
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}},
        "parallelism": 1, "completions": 1, "completionMode": "NonIndexed", "manualSelector": false,
        "suspend": false, "podReplacementPolicy": "TerminatingOrFailed", "finalizers": ["kubernetes"],
    })
});

const LONGEST: usize = 1500;

/// For Flux's and Argo CD's own objects it is empty: what they mean shows in the others.
pub fn content(object: &Value) -> Value {
    if is_gitops(&key(object)) {
        return json!({});
    }
    let marks = object["metadata"].entries().filter(|(key, _)| ["labels", "annotations"].contains(&key.as_str()));
    let frame = ["apiVersion", "kind", "metadata", "status", "path"];
    let body = object.entries().filter(|(key, _)| !frame.contains(&key.as_str()));
    let mut content = Value::Object(marks.chain(body).map(|(key, value)| (key.clone(), value.clone())).collect());
    trim(&mut content);
    content.sort_all_objects();
    for part in content.as_object_mut().unwrap().values_mut().filter(|part| part.to_string().len() > LONGEST) {
        *part = format!("sha256:{}", &engine::sha256(part.to_string())[..12]).into();
    }
    content
}

fn trim(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(trim),
        Value::Object(fields) => fields.retain(|key, field| {
            let is_usual = DEFAULTS.get(key) == Some(field) || (key == "clusterIP" && field != "None");
            trim(field);
            !is_usual && !UNSTEADY.contains(&key.as_str()) && (*field != json!({}) || key == "emptyDir")
        }),
        _ => {}
    }
}
