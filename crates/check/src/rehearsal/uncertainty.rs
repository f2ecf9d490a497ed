//! Refusals that may be the rehearsal's own doing. They make an object unchecked, and are never errors.

use deploy::appliers::{lacks_kind, no_such_kind};
use model::json::Fields;
use model::{EntryKind, ObjectRef, kinds};
use serde_json::Value;
use yaml::Segment;

use super::fields::Reason;
use super::hints::last_cause;
use super::incident::{Cause, Incident};
use super::release::CONFIRMED;
use super::verdict::Judge;
use crate::change::Change;
use crate::masking;
use crate::revision::{Member, group_kind};
use crate::unknowns::Doubt;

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
            let key = referent(words, member)?;
            return self.gap_for(&key, had_gap).map(|why| format!("{words}, but {why}"));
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
        } else if words.contains("violates PodSecurity") && self.has_unknown_labels(member) {
            "no unit makes its namespace, so its Pod Security level is not known"
        } else if !self.certainty.settings && ADDRESS_SIGNS.iter().any(|sign| words.contains(sign)) {
            "the cluster's Service addresses are not known"
        } else if !self.certainty.gates && GATE_SIGNS.iter().any(|sign| words.contains(sign)) {
            "it needs a feature gate that is off by default, and the cluster's gates are not known"
        } else {
            return None;
        };
        Some(why.to_owned())
    }

    fn has_unknown_labels(&self, member: &Member) -> bool {
        let is_made_elsewhere = member.key.namespace.as_ref().is_some_and(|name| !self.change.head.has_namespace(name));
        is_made_elsewhere && self.change.distribution.is_some()
    }

    /// Why something that no unit brings may be in the cluster all the same.
    fn gap(&self, base_had_it: bool) -> Option<&'static str> {
        if base_had_it {
            Some("the base does without it too, so it may come from elsewhere")
        } else {
            (!self.change.head.all_rendered()).then_some("a unit that did not render may bring it")
        }
    }

    /// The same for the object `key`, which only some units can bring.
    fn gap_for(&self, key: &ObjectRef, base_had_it: bool) -> Option<&'static str> {
        let doubt = if self.namesake(key).is_some() { Doubt::Slip } else { Doubt::None };
        self.gap(base_had_it).filter(|_| base_had_it || self.change.may_bring(key, doubt))
    }

    /// The name that that of `key` is a slip for.
    fn namesake(&self, key: &ObjectRef) -> Option<&str> {
        let Change { base, head, .. } = self.change;
        let declared = head.all().filter(|one| one.key.kind == key.kind && one.key.namespace == key.namespace);
        let lived_in = head.all().filter(|one| key.kind == "Namespace" && !base.holders(&one.key).is_empty());
        let created = head.units.iter().filter(|unit| key.kind == "Namespace" && unit.create_namespace);
        let names = declared.map(|one| &one.key.name).chain(lived_in.filter_map(|one| one.key.namespace.as_ref()));
        names
            .chain(created.map(|unit| &unit.namespace))
            .map(String::as_str)
            .find(|name| engine::is_slip(name, &key.name))
    }

    /// What the namespace or kind that `incident` lacks is a slip for.
    pub(super) fn meant(&self, incident: &Incident, member: Option<&Member>, words: &str) -> Option<String> {
        match &incident.cause {
            Cause::MissingNamespace(name) => self.namesake(&core_key("Namespace", None, name)).map(str::to_owned),
            _ => self.kinds.meant_by(member.filter(|_| lacks_kind(words))?),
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
        let why = self
            .gap_for(&core_key("Namespace", None, name), had_gap)
            .or(bootstrapped.then_some("it is assumed to come with the GitOps controller"))?;
        Some(format!("no unit makes its namespace {name}; {why}"))
    }

    fn kind_uncertainty(&self, member: &Member, words: &str) -> Option<String> {
        let (head, group) = (&self.change.head, member.key.group.as_str());
        let (kind, api_version) = (group_kind(&member.key), member.value().text_at("/apiVersion"));
        let name = format!("{} in {api_version}", member.key.kind);
        let missing = no_such_kind(member.value());
        let was_missing = self.before.about(Some(&member.key)).any(|old| old.words.contains(&missing));
        if self.kinds.meant_by(member).is_some() {
            return None;
        } else if kinds::is_built_in(group) {
            let why = if self.certainty.version {
                self.gap(true).filter(|_| was_missing && !self.change.changes_version)?
            } else {
                "the cluster's version may"
            };
            return Some(format!("this Kubernetes version does not serve {name}; {why}"));
        }
        if let Some(crd) = head.own_crd(&kind) {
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
        if let Some(distribution) = self.change.distribution.as_ref().filter(|one| one.serves(group)) {
            return Some(format!("no unit defines {name}; it comes with {}", distribution.name()));
        }
        // An operator that was installed from elsewhere brings its whole group.
        let from_elsewhere = self.hints.foreign_groups.contains(group);
        let controller = kinds::controller_of(&member.key).is_some_and(|controller| head.presumes(controller));
        let why = controller.then_some("it comes with the GitOps controller").or(self.gap(from_elsewhere))?;
        Some(format!("no unit defines {name}; {why}"))
    }
}

fn core_key(kind: &str, namespace: Option<String>, name: &str) -> ObjectRef {
    ObjectRef { group: String::new(), kind: kind.to_owned(), namespace, name: name.to_owned() }
}

/// The ServiceAccount or class that the server's `words` miss for the pods of `member`.
fn referent(words: &str, member: Option<&Member>) -> Option<ObjectRef> {
    let spec = member.and_then(|member| kinds::pod(member.value())).map_or(&Value::Null, |(_, pod)| &pod["spec"]);
    Some(match () {
        () if words.contains("PriorityClass") => core_key("PriorityClass", None, spec.text_at("/priorityClassName")),
        () if words.contains("RuntimeClass") => core_key("RuntimeClass", None, spec.text_at("/runtimeClassName")),
        () => core_key("ServiceAccount", member?.key.namespace.clone(), spec.text_at("/serviceAccountName")),
    })
}
