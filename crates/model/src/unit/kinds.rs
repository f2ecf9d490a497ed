//! What is special about some of Kubernetes' own kinds.

use crate::{EntryKind, ObjectRef};

/// Whether `key` names a CustomResourceDefinition.
pub fn is_crd(key: &ObjectRef) -> bool {
    key.group == "apiextensions.k8s.io" && key.kind == "CustomResourceDefinition"
}

/// Whether `key` names an object of this kind in the core group.
pub fn is_core(key: &ObjectRef, kind: &str) -> bool {
    key.group.is_empty() && key.kind == kind
}

/// Whether `key` names an admission policy or its binding.
pub fn is_policy(key: &ObjectRef) -> bool {
    key.group == "admissionregistration.k8s.io" && key.kind.contains("AdmissionPolicy")
}

/// Whether deleting the object loses more than its manifest can bring back.
pub fn holds_data(key: &ObjectRef) -> bool {
    is_crd(key) || ["PersistentVolumeClaim", "PersistentVolume", "Namespace"].iter().any(|kind| is_core(key, kind))
}

/// Whether the server consults the object when it admits others.
pub fn governs_admission(key: &ObjectRef) -> bool {
    is_policy(key)
        || ["ServiceAccount", "LimitRange", "ResourceQuota"].iter().any(|kind| is_core(key, kind))
        || (key.kind.ends_with("Class") && key.group.ends_with(".k8s.io"))
}

/// Objects are sent in rising stages: what others live in, what judges them, the rest, and webhooks last.
pub fn stage(key: &ObjectRef) -> u8 {
    if is_crd(key) || is_core(key, "Namespace") {
        0
    } else if governs_admission(key) {
        1
    } else if key.kind.ends_with("WebhookConfiguration") {
        3
    } else {
        2
    }
}

/// Whether Kubernetes itself defines this API group, so that no CRD can.
pub fn is_built_in(group: &str) -> bool {
    const DOTTED: [&str; 15] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
    ];
    !group.contains('.')
        || group.strip_suffix(".k8s.io").is_some_and(|name| name == "storage" || DOTTED.contains(&name))
}

/// Whether `key` is of a built-in kind that has no namespace.
pub fn is_cluster_wide(key: &ObjectRef) -> bool {
    const NAMED: [&str; 15] = [
        "CSIDriver",
        "CSINode",
        "CertificateSigningRequest",
        "ClusterRole",
        "ClusterRoleBinding",
        "ClusterTrustBundle",
        "IPAddress",
        "Namespace",
        "Node",
        "PersistentVolume",
        "PodSecurityPolicy",
        "ResourceSlice",
        "ServiceCIDR",
        "VolumeAttachment",
        "FlowSchema",
    ];
    let whole_group = ["admissionregistration", "apiextensions", "apiregistration", "flowcontrol"];
    is_built_in(&key.group)
        && (NAMED.contains(&key.kind.as_str())
            || key.kind.ends_with("Class")
            || whole_group.iter().any(|group| key.group.starts_with(group)))
}

/// The GitOps controller that this kind comes with. Argo CD shares its group with Argo Rollouts and Workflows.
pub fn controller_of(key: &ObjectRef) -> Option<EntryKind> {
    match (key.group.as_str(), key.kind.as_str()) {
        ("argoproj.io", "Application" | "ApplicationSet" | "AppProject") => Some(EntryKind::ArgoCd),
        (group, _) => (group.ends_with(".fluxcd.io") || group == "fluxcd.controlplane.io").then_some(EntryKind::Flux),
    }
}

/// The path of the pod template, for a kind whose controller makes pods.
pub fn pod_template(key: &ObjectRef) -> Option<&'static str> {
    match (key.group.as_str(), key.kind.as_str()) {
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet")
        | ("batch", "Job")
        | ("", "ReplicationController") => Some("/spec/template"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
        _ => None,
    }
}

/// The pod that `object` is or makes, and its path.
pub fn pod(object: &serde_json::Value) -> Option<(Vec<yaml::Segment>, &serde_json::Value)> {
    let key = ObjectRef::of(object);
    let pointer = pod_template(&key).or(is_core(&key, "Pod").then_some(""))?;
    Some((pointer.split('/').skip(1).map(Into::into).collect(), object.pointer(pointer)?))
}

/// Whether `object` tells a controller what to do. Without one it means nothing, and with one it would start a fight.
pub fn is_instruction(object: &serde_json::Value) -> bool {
    let key = ObjectRef::of(object);
    key.group.ends_with(".toolkit.fluxcd.io")
        || key.group == "fluxcd.controlplane.io"
        || (key.group == "argoproj.io" && matches!(key.kind.as_str(), "Application" | "ApplicationSet" | "AppProject"))
}
