//! The rules that others report under: the rehearsal and the rest of this crate, then the other stages.

use super::Rule;

macro_rules! rules {
    (own { $($constant:ident $name:literal $summary:literal)* } others { $($other:literal $about:literal)* }) => {
        $(pub(crate) const $constant: &str = $name;)*

        pub(super) const REPORTED: &[Rule] = &[
            $(Rule { name: $name, summary: $summary, find: |_| Vec::new() },)*
            $(Rule { name: $other, summary: $about, find: |_| Vec::new() },)*
        ];
    };
}

rules! {
    own {
        REFUSED "refused" "The API server or Helm refuses an object"
        MISSING_KIND "missing-kind" "Nothing serves an object's kind at its API version"
        MISSING_NAMESPACE "missing-namespace" "Nothing makes an object's namespace"
        PODS_REFUSED "pods-refused" "A workload is accepted, but its pods are refused"
        REFUSED_WHEN_NEW "refused-when-new" "An object can stay, but could not be created again"
        NOT_STORED "not-stored" "An upgrade drops something that it sends"
        LEFT_BEHIND "left-behind" "An upgrade keeps something that a fresh install would not have"
        FALLS_BACK "falls-back-to-default" "A removed field falls back to a different default"
        REPEATED_FIELD "repeated-field" "A manifest gives a field twice, and the first is lost"
        UNKNOWN_FIELD "unknown-field" "The API server drops a field that it does not know"
        SERVER_WARNING "server-warning" "The API server accepts an object with a warning"
        UNUSED_VALUE "unused-value" "A Helm value has no effect on what the chart renders"
        DELETES_WHAT_IS_USED "deletes-what-is-used" "The change deletes a ConfigMap, Secret or PVC that pods still need"
        MISSING_IMAGE "missing-image" "A new image is not in its registry, or not for the nodes' architecture"
        NOT_DEPLOYED "not-deployed" "A new manifest is in no unit, or a new Application has no objects"
        UNENCRYPTED "unencrypted-secret" "A Secret is in the clear where .sops.yaml says to encrypt it"
        INVALID "invalid-declaration" "A manifest, Kustomization, HelmRelease or Application cannot be used as written"
        CHANGE_NOT_CHECKED "change-not-checked" "The change touches a unit, and nothing has judged the result"
        UNPUSHED "unpushed" "A GitOps controller cannot apply what has not been pushed"
        UNSERVED "unserved" "Nothing in the cluster serves a LoadBalancer Service, an Ingress or a claim"
        UNCHECKED "unchecked" "A plan cannot tell what the cluster will say to an object"
        UNKNOWN_RULE "unknown-rule" "A silenced rule does not exist"
        BAD_CRDS "check-crds" "An entry of check.crds cannot be used"
        NO_BASE "base-revision" "The base revision cannot be had"
    }
    others {
        "assumed" "Something had to be guessed in order to render a unit"
        "dependency-cycle" "Units wait for each other"
        "duplicate-unit" "One unit is declared twice"
        "encrypted" "A SOPS file was not opened, or cannot be"
        "helm-template" "Helm cannot render a chart"
        "invalid-yaml" "A file is not valid YAML"
        "kustomize-build" "Kustomize cannot build a folder"
        "lock-file" "hullwright.lock cannot be read, or a source does not match it"
        "missing-dependency" "A unit depends on one that is not declared"
        "missing-file" "A file or folder that is referred to does not exist"
        "missing-source" "A chart or source that is referred to does not exist"
        "not-rendered" "A unit cannot be rendered with the means at hand"
        "render-failed" "A unit does not render, for another reason"
        "too-large" "A file, archive or expansion is beyond the limits"
        "undefined-variable" "A substitution names a variable that nothing defines"
        "unknown-values" "Values or variables come from somewhere that only the cluster can read"
        "unsafe-reference" "A path, link or URL leads outside the repository"
        "project-file" "The project file is wrong"
        "userdata" "A cloud-init file is wrong"
        "playbook" "A playbook cannot be run as written"
        "stack" "A stack's folder is no module, or an output that it needs is gone"
        "tofu" "OpenTofu objects to a module"
        "cache" "The cache cannot be written"
        "missing-program" "A program that hullwright drives cannot be had"
    }
}
