//! Which objects the repository's admission webhooks would have judged.

use model::json::Fields;
use serde_json::Value;

use crate::revision::{Member, Revision};

/// Whether any of the admission `rules` covers writing this resource.
pub(super) fn rules_match(rules: &[Value], group: &str, resource: &str) -> bool {
    rules.iter().any(|rule| {
        let lists = |field, wanted: &[&str]| rule.items_at(field).iter().any(|item| wanted.contains(&item.text_at("")));
        lists("/apiGroups", &["*", group])
            && lists("/resources", &["*", "*/*", resource])
            && lists("/operations", &["*", "CREATE", "UPDATE"])
    })
}

/// All admission webhooks of a revision, each with whether it mutates.
pub(super) struct Webhooks<'r>(Vec<(&'r Value, bool)>);

impl<'r> Webhooks<'r> {
    pub fn of(revision: &Revision<'r>) -> Self {
        let mut webhooks = Vec::new();
        for member in revision.all().filter(|member| member.key.kind.ends_with("WebhookConfiguration")) {
            let mutating = member.key.kind.starts_with("Mutating");
            webhooks.extend(member.value().items_at("/webhooks").iter().map(|webhook| (webhook, mutating)));
        }
        Self(webhooks)
    }

    /// The names of those that would see `member`, each with whether it mutates.
    pub fn judging(&self, revision: &Revision, member: &Member) -> Vec<(&'r str, bool)> {
        let key = &member.key;
        let resource = revision.plural(key);
        let in_scope = |webhook: &Value| {
            let Some(name) = key.namespace.as_ref().or((key.kind == "Namespace").then_some(&key.name)) else {
                return true;
            };
            let declared = revision.namespace_member(name).map_or(&Value::Null, Member::value);
            selects(&webhook["namespaceSelector"], |label| match label {
                "kubernetes.io/metadata.name" => Some(name),
                _ => declared["metadata"]["labels"][label].as_str(),
            })
        };
        let judges = |webhook: &Value| {
            key.group != "admissionregistration.k8s.io"
                && rules_match(webhook.items_at("/rules"), &key.group, &resource)
                && selects(&webhook["objectSelector"], |label| member.value()["metadata"]["labels"][label].as_str())
                && in_scope(webhook)
        };
        self.0
            .iter()
            .filter(|(webhook, _)| judges(webhook))
            .map(|(webhook, mutating)| (webhook.text_at("/name"), *mutating))
            .collect()
    }
}

fn selects<'a>(selector: &Value, label: impl Fn(&str) -> Option<&'a str>) -> bool {
    let mut equalities = selector["matchLabels"].entries();
    equalities.all(|(name, value)| label(name) == value.as_str())
        && selector.items_at("/matchExpressions").iter().all(|expression| {
            let value = label(expression.text_at("/key"));
            let listed = value.is_some_and(|value| expression.items_at("/values").iter().any(|item| item == value));
            match expression.text_at("/operator") {
                "In" => listed,
                "NotIn" => !listed,
                "Exists" => value.is_some(),
                _ => value.is_none(),
            }
        })
}
