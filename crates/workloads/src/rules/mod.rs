//! The rules' stable names, and the rules that need nothing but the files.

mod collisions;
pub(crate) mod losses;
mod references;
mod remediation;
mod repeated_keys;
mod silence;
pub(crate) mod way_out;

use engine::Finding;

pub use silence::Overrides;
pub(crate) use silence::{Silencer, unknown_rules};

use crate::change::Change;

/// Something that hullwright can find.
#[derive(Debug, Clone, Copy)]
pub struct Rule {
    /// What findings and `check.ignore` call it. It never changes.
    pub name: &'static str,
    /// What it finds, in one line.
    pub summary: &'static str,
}

macro_rules! rules {
    (own { $($constant:ident $name:literal $summary:literal)* } others { $($other:literal $about:literal)* }) => {
        $(pub(crate) const $constant: &str = $name;)*

        /// Every rule that `check` can report. `docs/reference/rules.md` has a paragraph for each.
        pub const ALL: &[Rule] = &[
            $(Rule { name: $name, summary: $summary },)*
            $(Rule { name: $other, summary: $about },)*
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
        REPEATED_KEY "repeated-merge-key" "Two entries of a list share the key by which it is merged"
        REPEATED_FIELD "repeated-field" "A manifest gives a field twice, and the first is lost"
        UNKNOWN_FIELD "unknown-field" "The API server drops a field that it does not know"
        SERVER_WARNING "server-warning" "The API server accepts an object with a warning"
        DELETES_DATA "deletes-data" "The change deletes a claim, volume, namespace or CRD, or what owns a claim"
        NOT_RECONCILED "not-reconciled" "A controller does not carry the change out"
        STILL_USED "deletes-what-is-used" "The change deletes a ConfigMap, Secret or claim that pods still need"
        TWO_DEFAULTS "two-default-classes" "Two StorageClasses or IngressClasses are both the default"
        TWO_OWNERS "two-owners" "Two units apply the same object"
        REPEATED_OBJECT "repeated-object" "One unit has the same object twice"
        REINSTALL "release-reinstalled" "A changed name or namespace uninstalls a release"
        UNUSED_VALUE "unused-value" "A Helm value has no effect on what the chart renders"
        CAN_WEDGE "remediation-can-wedge" "A failed first install can leave a HelmRelease stalled"
        CAN_UNINSTALL "remediation-uninstalls" "A failed upgrade uninstalls storage, the network or data"
        CHANGE_NOT_CHECKED "change-not-checked" "The change touches a unit, and nothing has judged the result"
        UNPUSHED "unpushed" "A GitOps controller cannot apply what has not been pushed"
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
        "invalid-declaration" "A manifest, Kustomization, HelmRelease or Application cannot be used as written"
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

/// What the files alone show to be wrong with `change`.
pub(crate) fn examine(change: &Change) -> Vec<Finding> {
    let mut findings = repeated_keys::find(change);
    findings.extend(collisions::default_classes(change));
    findings.extend(collisions::shared_objects(change));
    findings.extend(collisions::repeated_objects(change));
    findings.extend(losses::reinstalls(change));
    findings.extend(losses::deleted_data(change));
    findings.extend(losses::stalls(change));
    findings.extend(references::broken(change));
    findings.extend(remediation::find(change));
    findings
}
