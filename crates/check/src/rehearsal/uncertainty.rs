//! Refusals that may be the rehearsal's own doing. They make an object unchecked, and are never errors.

use deploy::appliers::{lacks_kind, no_such_kind};
use model::json::Fields;
use model::{EntryKind, ObjectRef, kinds};
use yaml::Segment;

use super::fields::Reason;
use super::hints::last_cause;
use super::incident::{Cause, Incident};
use super::release::CONFIRMED;
use super::verdict::Judge;
use crate::change::Change;
use crate::masking;
use crate::revision::{Member, group_kind};

/// In refusals that depend on the server's Service ranges.
const ADDRESS_SIGNS: [&str; 3] =
    ["provided IP is not in the valid range", "not configured on this cluster", "not configured for dual-stack"];

/// In refusals that a feature gate lifts. The last is HPAScaleToZero, which the server does not name.
const GATE_SIGNS: [&str; 4] = ["feature gate", "feature-gate", "feature flag", "spec.minReplicas: Invalid value: 0:"];

impl Judge<'_> {
    /// Why the real cluster may well decide otherwise.
    pub(super) fn uncertainty(
        &self,
        incident: &Incident,
        member: Option<&Member>,
        reason: &Reason,
        path: Option<&Vec<Segment>>,
    ) -> Option<String> {
        let words = reason.words.as_str();
        match &incident.cause {
            Cause::Webhook { .. } => return Some(format!("the webhook {words} would judge it, and cannot run here")),
            Cause::MissingNamespace(name) => return self.namespace_uncertainty(name),
            Cause::Discarded(_) if !self.certainty.gates && member?.key.kind != "Secret" => {
                return Some(format!("{words}; it may need a feature gate, and the cluster's gates are not known"));
            }
            Cause::Refused | Cause::PodRefused | Cause::RefusedWhenNew => {}
            _ => return None,
        }
        let field = member.zip(path).and_then(|(member, path)| member.value().at(path));
        // With no field to go by, the words must show the placeholder, unless they are about its type.
        let suspect = field.filter(|_| reason.field.is_some() || words.contains("cannot "));
        if masking::has_placeholder(&words.into()) || suspect.is_some_and(masking::has_placeholder) {
            return Some(format!("a value is not known here, and the server refuses its placeholder: {words}"));
        }
        if lacks_kind(words) {
            return match member {
                Some(member) => self.kind_uncertainty(member, words),
                None => Some(format!("the chart needs an API that is not known here: {words}")),
            };
        }
        let lacks_referent = ["error looking up service account", "no PriorityClass with name", "RuntimeClass \""];
        if lacks_referent.iter().any(|sign| words.contains(sign)) {
            let had_gap = self.hints.base_causes.contains(last_cause(words));
            return self.gap(had_gap).map(|why| format!("{words}, but {why}"));
        }
        let member = member?;
        let mutated =
            self.after.about(incident.object.as_ref()).any(|other| other.cause == Cause::Webhook { mutating: true });
        let class_is_declared = match member.value().text_at("/spec/storageClassName") {
            "" => !self.hints.storage_classes.is_empty(),
            class => self.hints.storage_classes.contains(class),
        };
        let why = if words.contains("conversion webhook") {
            "its conversion webhook cannot run here"
        } else if mutated && words.contains("Required value") {
            "a mutating webhook, which cannot run here, may fill in what is missing"
        } else if words.contains("only dynamically provisioned pvc can be resized") && !class_is_declared {
            "its StorageClass is not in the repository, so whether it can grow is not known"
        } else if !self.certainty.settings && ADDRESS_SIGNS.iter().any(|sign| words.contains(sign)) {
            "the cluster's Service addresses are not known"
        } else if !self.certainty.gates && GATE_SIGNS.iter().any(|sign| words.contains(sign)) {
            "it needs a feature gate that is off by default, and the cluster's gates are not known"
        } else {
            return None;
        };
        Some(why.to_owned())
    }

    /// Why something that no unit brings may be in the cluster all the same.
    fn gap(&self, base_had_it: bool) -> Option<&'static str> {
        if base_had_it {
            Some("the base does without it too, so it may come from elsewhere")
        } else {
            (!self.change.head.all_rendered()).then_some("a unit that did not render may bring it")
        }
    }

    fn namespace_uncertainty(&self, name: &str) -> Option<String> {
        let Change { base, head, has_base, .. } = self.change;
        let had_gap = !base.has_namespace(name) && self.hints.base_namespaces.contains(name);
        // Whoever pointed a controller at the entry point had to make the namespace for what it declares.
        let bootstrapped = match name {
            "flux-system" => head.has_entry_point(EntryKind::Flux),
            "argocd" => head.has_entry_point(EntryKind::ArgoCd),
            _ => false,
        } || (!has_base && self.hints.entry_namespaces.contains(name));
        let why = self.gap(had_gap).or(bootstrapped.then_some("it is assumed to come with the GitOps controller"))?;
        Some(format!("no unit makes its namespace {name}; {why}"))
    }

    fn kind_uncertainty(&self, member: &Member, words: &str) -> Option<String> {
        let (head, group) = (&self.change.head, member.key.group.as_str());
        let (kind, api_version) = (group_kind(&member.key), member.value().text_at("/apiVersion"));
        let name = format!("{} in {api_version}", member.key.kind);
        let missing = no_such_kind(member.value());
        let was_missing = self.before.about(Some(&member.key)).any(|old| old.words.contains(&missing));
        if kinds::is_built_in(group) {
            let why = if self.certainty.version {
                self.gap(true).filter(|_| was_missing && !self.change.changes_version)?
            } else {
                "the cluster's version may"
            };
            return Some(format!("this Kubernetes version does not serve {name}; {why}"));
        }
        if let Some(crd) = head.crd(&kind) {
            let is_refused = self.after.about(Some(&ObjectRef::of(crd))).any(|one| one.cause == Cause::Refused);
            let version = api_version.rsplit('/').next().unwrap_or_default();
            let serves =
                crd.items_at("/spec/versions").iter().any(|one| one["name"] == version && one["served"] == true);
            let from_chart = member.unit.content.as_ref().is_ok_and(|content| !content.charts.is_empty());
            if from_chart && !serves && !words.contains(CONFIRMED) {
                return Some(format!(
                    "{name} is not served, but its chart may choose the version by what a cluster serves"
                ));
            }
            let unusable = is_refused || crd.text_at("/spec/conversion/strategy") == "Webhook";
            return (was_missing || (serves && unusable))
                .then(|| format!("the CRD at hand does not serve {name} here"));
        }
        if self.hints.aggregated_groups.contains(group) {
            return Some(format!("the server behind an APIService judges {name}, and cannot run here"));
        }
        // An operator that was installed from elsewhere brings its whole group.
        let from_elsewhere = self.hints.foreign_groups.contains(group);
        let controller = kinds::controller_of(&member.key).is_some_and(|controller| head.presumes(controller));
        let why = controller.then_some("it comes with the GitOps controller").or(self.gap(from_elsewhere))?;
        Some(format!("no unit defines {name}; {why}"))
    }
}
