//! What to do about the server's answers.

use deploy::appliers;
use model::{ObjectRef, kinds};
use serde_json::Value;
use yaml::Segment;

/// Signs in the server's words, and the way out that the first match calls for.
const REFUSALS: &[(&[&str], &str)] = &[
    (
        &["duplicate entries for key", "may not be specified when `value` is not empty"],
        "if two entries share this name, give it once: a merge folds them into one. Change the chart's own entry \
         through its values or with a patch, in place of adding a second",
    ),
    (
        &["when strategy `type` is 'Recreate'"],
        "the stored default stays under server-side apply: first apply `rollingUpdate` spelled out, then remove it \
         together with the change of `type`",
    ),
    (
        &[appliers::NO_NAMESPACE],
        "Flux and Argo CD have no default namespace: give it one, or set the unit's `targetNamespace` or \
         `destination.namespace`",
    ),
    (&["can not be less than"], "a PVC cannot shrink: keep its size, or copy the data to a new PVC"),
    (&["can be resized"], "set `allowVolumeExpansion: true` on its StorageClass, or copy the data to a new PVC"),
    (
        &["spec is immutable after creation"],
        "keep the PVC as it is, or make a new one under another name and copy the data",
    ),
    (
        &["updates to statefulset spec"],
        "keep those fields, or delete the StatefulSet with `--cascade=orphan` before this is applied: its pods and \
         PVCs stay",
    ),
    (&["immutable when `immutable` is set"], "give the new content a new name, and refer to that"),
    (
        &["storedVersions"],
        "keep the version in the CRD, with `served: false`, until its objects are migrated and it has left \
         `status.storedVersions`",
    ),
    (
        appliers::IMMUTABILITY_SIGNS,
        "keep the old value, give the object a new name, or delete it before this is applied",
    ),
    (
        &["invalid ownership metadata"],
        "the object exists outside this release: leave it out of the chart, or give it Helm's ownership label and \
         annotations first",
    ),
    (&["conflict with", "conflicts with"], "another manager owns the field: set it in one place only"),
    (
        &["metadata.annotations: Too long"],
        "a client-side apply copies the object into an annotation: apply it server-side (`applier: server`, or \
         `ServerSideApply=true` in Argo CD)",
    ),
    (&["already allocated"], "choose a free one, or leave it out so that the server chooses"),
    (
        &["unknown field", "field not declared"],
        "check the field's spelling and indentation, and that this version of the API has it",
    ),
    (
        &["to string", "expected string", "of type string"],
        "quote the value: YAML reads it as a number or a truth value",
    ),
    (
        &["violates PodSecurity"],
        "meet the standard, or relax the namespace's `pod-security.kubernetes.io/enforce` label",
    ),
    (&["AdmissionPolicy"], "meet the policy, or exempt the object in the policy's binding"),
    (&["error looking up service account"], "add the ServiceAccount to a unit, or correct its name"),
    (&["no PriorityClass", "RuntimeClass \""], "add the class to a unit, or correct its name"),
    (&["quota"], "set requests and limits that fit the namespace's ResourceQuota, or raise it"),
    (&["more than 1"], "keep one of the alternatives; if a chart sets the other, set that to null in the values"),
    (&["Too long", "must be no more than"], "shorten it"),
];

pub(crate) const NOT_STORED: &str = "the merge lost it, most often because two entries of the list share a key: give \
                                     each key once, or apply this unit server-side";

pub(crate) fn of_refusal(words: &str) -> &'static str {
    let known = REFUSALS.iter().find(|(signs, _)| signs.iter().any(|sign| words.contains(sign)));
    known.map_or("correct it as the message says; `hullwright render` shows what is sent", |(_, way_out)| way_out)
}

pub(crate) fn of_missing_kind(object: &Value) -> &'static str {
    if kinds::is_built_in(&ObjectRef::of(object).group) {
        "use a kind and an apiVersion that this Kubernetes version serves, or name the cluster's version in \
         `kubernetes.version`"
    } else {
        "use a version that its CRD serves, and install that CRD in an earlier unit; if an operator installs it, \
         list a copy under `check.crds`"
    }
}

pub(crate) fn of_discarded(object: &Value) -> &'static str {
    if object.get("stringData").is_some() {
        "`stringData` overrides `data`: give each key in one of them"
    } else {
        "most often the field needs a feature gate that is off in this Kubernetes version: do without it, or enable \
         the gate and silence this rule"
    }
}

pub(crate) fn of_leftover(object: &Value) -> &'static str {
    if object.get("stringData").is_some() {
        "a key that leaves `stringData` stays in `data`: write the Secret with `data`, or give it a new name"
    } else {
        "set the field to what it should be, or remove it from the live object by hand"
    }
}

pub(crate) fn of_fallback(field: &[Segment]) -> &'static str {
    if field.last() == Some(&"replicas".into()) {
        "the workload is scaled to the default at once, before any autoscaler acts: hand the field to the autoscaler \
         on the live object first, or accept the dip"
    } else {
        "set the field again, or spell out the default if that is what you mean"
    }
}
