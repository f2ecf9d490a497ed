//! Kinds that no cluster serves, because they are a slip for another.

use std::collections::BTreeSet;

use engine::is_slip;
use model::json::Fields;
use model::kinds;
use regex::regex;

use crate::change::Change;
use crate::revision::{Member, defined_by};

/// The kinds that any version of Kubernetes, Flux or Argo CD has had in a repository, by group.
const KINDS: [(&str, &str); 22] = [
    (
        "",
        "Binding ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
    ),
    ("apps", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"),
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("batch", "CronJob Job"),
    ("policy", "PodDisruptionBudget PodSecurityPolicy"),
    (
        "admissionregistration.k8s.io",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "APIService"),
    ("coordination.k8s.io", "Lease LeaseCandidate"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("flowcontrol.apiserver.k8s.io", "FlowSchema PriorityLevelConfiguration"),
    ("networking.k8s.io", "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR"),
    ("node.k8s.io", "RuntimeClass"),
    ("rbac.authorization.k8s.io", "ClusterRole ClusterRoleBinding Role RoleBinding"),
    ("resource.k8s.io", "DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate ResourceClass ResourceSlice"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("storage.k8s.io", "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass"),
    ("extensions", "DaemonSet Deployment Ingress NetworkPolicy PodSecurityPolicy ReplicaSet"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("source.toolkit.fluxcd.io", "Bucket ExternalArtifact GitRepository HelmChart HelmRepository OCIRepository"),
    ("argoproj.io", "AppProject Application ApplicationSet"),
];

/// The kinds that are known to exist: those, the ones with a CRD, and those that both sides of a change use.
pub(super) struct KnownKinds(BTreeSet<(String, String)>);

impl KnownKinds {
    pub fn of(Change { base, head, .. }: &Change) -> Self {
        let listed =
            KINDS.iter().flat_map(|(group, kinds)| kinds.split(' ').map(|kind| ((*group).to_owned(), kind.to_owned())));
        let defined = head.all().filter(|member| kinds::is_crd(&member.key)).map(|crd| defined_by(crd.value()));
        let used =
            head.all().filter(|member| !kinds::is_built_in(&member.key.group) && !base.holders(&member.key).is_empty());
        Self(listed.chain(defined).chain(used.map(|member| crate::revision::group_kind(&member.key))).collect())
    }

    /// What the kind or `apiVersion` of `member` is a slip for, if it is one.
    pub fn meant_by(&self, member: &Member) -> Option<String> {
        let (group, kind) = (member.key.group.as_str(), member.key.kind.as_str());
        let is_built_in = kinds::is_built_in(group);
        if self.0.contains(&(group.to_owned(), kind.to_owned())) {
            let version = member.value().text_at("/apiVersion").rsplit('/').next().unwrap_or_default();
            let may_exist = regex!(r"^v(1|[0-9]+(alpha|beta)[0-9]+)$").is_match(version)
                || (group, version) == ("autoscaling", "v2");
            return (is_built_in && !may_exist).then(|| "the version v1".to_owned());
        }
        let is_near = |one: &str, other: &str| engine::closest(one, [other]).is_some();
        let is_meant = |(own_group, own_kind): &&(String, String)| match (own_group == group, own_kind == kind) {
            (true, _) => is_slip(kind, own_kind) || (is_built_in && !group.contains('.') && is_near(kind, own_kind)),
            (false, true) if kinds::is_built_in(own_group) => {
                is_built_in || (group.ends_with(".k8s.io") && is_near(group, own_group)) || is_slip(group, own_group)
            }
            (false, true) => is_built_in || is_slip(group, own_group),
            (false, false) => false,
        };
        let (own_group, own_kind) = self
            .0
            .iter()
            .filter(is_meant)
            .min_by_key(|(own, own_kind)| (own == "extensions", !is_slip(kind, own_kind)))?;
        Some(match own_group.as_str() {
            _ if own_group == group => format!("the kind {own_kind}"),
            "" => "the apiVersion v1".to_owned(),
            _ => format!("the group {own_group}"),
        })
    }
}
