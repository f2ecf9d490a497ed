//! The pod that a workload's controller would ask for.

use model::json::Fields;
use model::{ObjectRef, kinds};
use serde_json::{Value, json};

/// None for a kind that makes no pods.
pub(super) fn pod_of(workload: &Value) -> Option<Value> {
    let key = ObjectRef::of(workload);
    let mut pod = workload.pointer(kinds::pod_template(&key)?).filter(|template| template["spec"].is_object())?.clone();
    let name = format!("{}-0", key.name.trim_end_matches('-'));
    json_patch::merge(
        &mut pod,
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": null}}),
    );
    if key.kind == "StatefulSet" {
        // Its controller derives a host name and a label from the name, and both have a length limit.
        let revision = json!({"controller-revision-hash": format!("{}-0123456789", key.name)});
        let identity = json!({"hostname": name, "subdomain": workload["spec"]["serviceName"]});
        json_patch::merge(&mut pod, &json!({"metadata": {"labels": revision}, "spec": identity}));
        let claims: Vec<_> = workload
            .items_at("/spec/volumeClaimTemplates")
            .iter()
            .map(|claim| claim.text_at("/metadata/name"))
            .collect();
        let own =
            pod.items_at("/spec/volumes").iter().filter(|volume| !claims.contains(&volume.text_at("/name"))).cloned();
        let claimed = claims.iter().map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
        pod["spec"]["volumes"] = own.chain(claimed).collect();
    }
    Some(pod)
}

/// The PVCs that a StatefulSet's controller would ask for.
pub(super) fn claims_of(workload: &Value) -> Vec<Value> {
    let templates =
        if workload["kind"] == "StatefulSet" { workload.items_at("/spec/volumeClaimTemplates") } else { &[] };
    let claim = |template: &Value| {
        let name = format!("{}-{}-0", template.text_at("/metadata/name"), workload.text_at("/metadata/name"));
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": template["spec"]})
    };
    templates.iter().map(claim).collect()
}
