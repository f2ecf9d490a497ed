//! Whether a stored object has become what it asks for, by the conventions that `kstatus` follows.

use Readiness::{Failed, Ready, Waiting};
use model::json::Fields;
use model::{ObjectRef, Readiness};
use serde_json::Value;

/// Judges `object`, as read from the server, by its status.
pub(crate) fn readiness(object: &Value) -> Readiness {
    if !object.text_at("/metadata/deletionTimestamp").is_empty() {
        return Waiting("it is being deleted".into());
    }
    let key = ObjectRef::of(object);
    let must_report = key.group == "apps" && key.kind != "ControllerRevision";
    let observed = object.number("/status/observedGeneration").or(must_report.then_some(0));
    if observed.is_some_and(|observed| Some(observed) < object.number("/metadata/generation")) {
        return Waiting("its controller has not seen the change yet".into());
    }
    let count = |field: &str| object.number(&format!("/status/{field}")).unwrap_or(0);
    let wanted = object.number("/spec/replicas").unwrap_or(1);
    let on_delete = object.text_at("/spec/updateStrategy/type") == "OnDelete";
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment") => match object.condition("Progressing") {
            Some(progress) if progress["reason"] == "ProgressDeadlineExceeded" => Failed(explain(progress)),
            _ if object["spec"]["paused"] == true => Ready,
            _ if count("updatedReplicas") >= wanted && count("replicas") > count("updatedReplicas") => {
                Waiting("old pods are still running".into())
            }
            _ => pods(&[
                ("updated", count("updatedReplicas"), wanted),
                ("available", count("availableReplicas"), wanted),
            ]),
        },
        ("apps", "StatefulSet") => {
            let held_back = object.number("/spec/updateStrategy/rollingUpdate/partition").unwrap_or(0);
            let to_update = if on_delete { 0 } else { wanted - held_back };
            pods(&[("updated", count("updatedReplicas"), to_update), ("ready", count("readyReplicas"), wanted)])
        }
        ("apps", "DaemonSet") => {
            let wanted = count("desiredNumberScheduled");
            let to_update = if on_delete { 0 } else { wanted };
            pods(&[
                ("updated", count("updatedNumberScheduled"), to_update),
                ("available", count("numberAvailable"), wanted),
            ])
        }
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            pods(&[("available", count("availableReplicas"), wanted)])
        }
        ("batch", "Job") => match object.condition("Failed") {
            Some(failure) if object.holds("Failed") => Failed(explain(failure)),
            _ => until(object.holds("Complete") || object["spec"]["suspend"] == true, "it has not completed"),
        },
        ("", "Pod") => match object.text_at("/status/phase") {
            "Failed" => Failed("it has failed".into()),
            phase => until(phase == "Succeeded" || object.holds("Ready"), "it is not ready"),
        },
        ("", "PersistentVolumeClaim") => until(object.text_at("/status/phase") == "Bound", "it is not bound"),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => match object.condition("NamesAccepted") {
            Some(names) if names["status"] == "False" => Failed(explain(names)),
            _ => until(object.holds("Established"), "it is not established"),
        },
        ("apiregistration.k8s.io", "APIService") => until(object.holds("Available"), "it is not available"),
        _ => by_conditions(object),
    }
}

fn by_conditions(object: &Value) -> Readiness {
    let when = |name, status: bool| object.condition(name).filter(|_| object.holds(name) == status).map(explain);
    when("Stalled", true)
        .map(Failed)
        .or(when("Reconciling", true).or(when("Ready", false)).map(Waiting))
        .unwrap_or(Ready)
}

fn pods(counts: &[(&str, i64, i64)]) -> Readiness {
    let short = counts.iter().find(|(_, have, wanted)| have < wanted);
    short.map_or(Ready, |(state, have, wanted)| Waiting(format!("{have} of {wanted} pods are {state}")))
}

fn until(done: bool, otherwise: &str) -> Readiness {
    if done { Ready } else { Waiting(otherwise.into()) }
}

fn explain(condition: &Value) -> String {
    match (condition.text_at("/message"), condition.text_at("/reason")) {
        ("", "") => format!("{} is {}", condition.text_at("/type"), condition.text_at("/status")),
        ("", words) | (words, _) => words.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judge(api_version: &str, kind: &str, spec: Value, status: Value) -> Readiness {
        readiness(&json!({
            "apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status,
        }))
    }

    #[test]
    fn a_deployment_is_ready_only_once_its_new_pods_are() {
        let deployment = |observed, all, updated, available| {
            let status = json!({
                "observedGeneration": observed, "replicas": all, "updatedReplicas": updated, "availableReplicas": available,
            });
            judge("apps/v1", "Deployment", json!({"replicas": 2}), status)
        };
        assert_eq!(deployment(2, 2, 2, 2), Ready);
        assert_eq!(deployment(1, 2, 2, 2).reason(), Some("its controller has not seen the change yet"));
        assert_eq!(deployment(2, 3, 1, 2).reason(), Some("1 of 2 pods are updated"));
        assert_eq!(deployment(2, 3, 2, 2).reason(), Some("old pods are still running"));
        assert_eq!(deployment(2, 2, 2, 1).reason(), Some("1 of 2 pods are available"));
    }

    #[test]
    fn a_daemon_set_without_status_is_not_ready() {
        assert!(matches!(judge("apps/v1", "DaemonSet", json!({}), json!({})), Waiting(_)));
    }

    #[test]
    fn a_partition_holds_pods_back() {
        let spec = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
        let status = json!({"observedGeneration": 2, "updatedReplicas": 1, "readyReplicas": 3});
        assert_eq!(judge("apps/v1", "StatefulSet", spec, status), Ready);
    }

    #[test]
    fn conditions_decide_for_jobs_and_custom_kinds() {
        let with = |name, status| json!({"conditions": [{"type": name, "status": status, "message": "why"}]});
        assert_eq!(judge("batch/v1", "Job", json!({}), with("Failed", "True")), Failed("why".into()));
        assert_eq!(judge("batch/v1", "Job", json!({}), with("Complete", "True")), Ready);
        assert_eq!(judge("a.example/v1", "Job", json!({}), json!({})), Ready);
        assert_eq!(judge("a.example/v1", "Queue", json!({}), with("Ready", "False")), Waiting("why".into()));
        assert_eq!(judge("a.example/v1", "Queue", json!({}), with("Stalled", "True")), Failed("why".into()));
    }
}
