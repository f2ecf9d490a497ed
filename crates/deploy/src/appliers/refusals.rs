//! Refusals, and what their words mean.

use std::collections::HashSet;

use model::ObjectRef;
use model::json::Fields;
use serde_json::Value;

/// In refusals of a change that a fresh object could have.
pub const IMMUTABILITY_SIGNS: &[&str] =
    &["immutable", "cannot change", "may not change", "updates to", "may not be changed"];

/// The refusal of an object that needs a namespace, where its controller has no default.
pub const NO_NAMESPACE: &str = "metadata.namespace: Required value: neither the object nor its unit names one";

/// An object that was not taken.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refused {
    /// As written in the object.
    pub key: ObjectRef,
    /// The server's or the program's own words.
    pub message: String,
}

impl Refused {
    /// That of `object`.
    pub fn new(object: &Value, message: impl Into<String>) -> Self {
        Self { key: ObjectRef::of(object), message: message.into() }
    }
}

/// Those of `objects` that `refusals` name, and the others.
pub fn split_refused<'a>(objects: &[&'a Value], refusals: &[Refused]) -> (Vec<&'a Value>, Vec<&'a Value>) {
    let refused: HashSet<_> = refusals.iter().map(|refused| &refused.key).collect();
    objects.iter().partition(|object| refused.contains(&ObjectRef::of(object)))
}

/// What is said of an object whose kind is not served, in the words that kubectl and Helm use.
pub fn no_such_kind(object: &Value) -> String {
    format!("no matches for kind {:?} in version {:?}", object.text_at("/kind"), object.text_at("/apiVersion"))
}

/// Whether `message` says that.
pub fn lacks_kind(message: &str) -> bool {
    message.contains("no matches for kind")
}

/// Whether a refusal is only because a namespace is so new that it has no default ServiceAccount yet.
pub fn lacks_default_account(message: &str) -> bool {
    message.contains(r#"serviceaccount "default" not found"#)
}

/// Whether a refusal is for want of another object, such as a namespace or a class.
pub fn lacks_object(message: &str) -> bool {
    message.contains("not found") || message.contains("was found")
}

/// Whether the server could not ask a webhook, as against the webhook saying no.
pub fn is_unanswered(words: &str) -> bool {
    !words.contains("denied the request")
        && (words.contains("failed calling webhook") || words.contains("conversion webhook for"))
}
