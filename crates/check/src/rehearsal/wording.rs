//! What an incident is called, what it means, and what to do about it.

use deploy::appliers::lacks_kind;
use deploy::secrets;
use engine::Finding;
use model::{ObjectRef, UnitKind};
use serde_json::Value;

use super::advice;
use super::incident::{Cause, Incident};
use crate::rules;
use crate::rules::deletes_data;

/// The finding for one reason of `incident`, in `words`, about `object`. None where there is nothing to add.
pub(super) fn finding(incident: &Incident, object: &Value, words: &str) -> Option<Finding> {
    let subject = incident.object.as_ref().map_or("the release".to_owned(), ObjectRef::to_string);
    let words = secrets::in_words(object, words);
    let refuses = format!("the API server refuses {subject}: {words}");
    let accepted = format!("the upgrade of {subject} is accepted, but {words}");
    let advice = advice::of_refusal(&words);
    Some(match &incident.cause {
        Cause::Refused if lacks_kind(&words) => {
            Finding::error(rules::MISSING_KIND, refuses).hint(advice::of_missing_kind(object))
        }
        Cause::Refused if incident.object.is_none() && incident.unit.kind() == UnitKind::Application => {
            Finding::error(rules::REFUSED, format!("the API server refuses its `managedNamespaceMetadata`: {words}"))
        }
        Cause::Refused if incident.object.is_none() || words.contains("invalid ownership metadata") => {
            Finding::error(rules::REFUSED, format!("Helm refuses {subject}: {words}")).hint(advice)
        }
        Cause::Refused => Finding::error(rules::REFUSED, refuses).hint(advice),
        Cause::MissingNamespace(name) => Finding::error(rules::MISSING_NAMESPACE, refuses)
            .hint(format!("add a Namespace named {name} to a unit, or correct the name")),
        Cause::PodRefused => {
            let message = format!("{subject} is accepted, but its pods are refused: {words}");
            // What a quota leaves depends on what else runs.
            let finding = if words.contains("quota") { Finding::warning } else { Finding::error };
            finding(rules::PODS_REFUSED, message).hint(advice)
        }
        Cause::RefusedWhenNew => {
            let message = format!("{subject} can stay, but could not be created again: {words}");
            Finding::warning(rules::REFUSED_WHEN_NEW, message).hint("correct it now, or a rebuild of the cluster fails")
        }
        // The rule for repeated merge keys says this, with the consequences.
        Cause::ServerWarning if words.contains("hides previous definition") => return None,
        Cause::ServerWarning if words.starts_with("unknown field") => {
            let message = format!("the API server drops a field of {subject}: {words}");
            Finding::warning(rules::UNKNOWN_FIELD, message).hint(advice)
        }
        Cause::ServerWarning => {
            Finding::warning(rules::SERVER_WARNING, format!("the API server warns of {subject}: {words}"))
        }
        Cause::NotStored(_) => Finding::warning(rules::NOT_STORED, accepted).hint(advice::NOT_STORED),
        Cause::Discarded(_) => Finding::warning(rules::NOT_STORED, format!("{subject} is accepted, but {words}"))
            .hint(advice::of_discarded(object)),
        Cause::LeftBehind(_) => Finding::warning(rules::LEFT_BEHIND, accepted).hint(advice::of_leftover(object)),
        Cause::FellBack(path) => {
            Finding::warning(rules::FALLS_BACK, format!("in {subject}, {words}")).hint(advice::of_fallback(path))
        }
        Cause::Deleted => {
            let hint = "keep it as it was, or give it a new name and copy the data";
            deletes_data::recreated(incident.object.as_ref()?, &words).hint(hint)
        }
        Cause::Webhook { .. } => return None,
    })
}
