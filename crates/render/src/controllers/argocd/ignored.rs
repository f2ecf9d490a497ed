//! The differences that an ApplicationSet or an Application ignores, or `argocd-cm` for all of them.

use engine::Finding;
use model::IgnoredFields;
use model::json::Fields;
use serde_json::Value;

use super::jq;
use crate::documents::Document;
use crate::rule;
use crate::state::Finished;

/// The fields of `application` that the ApplicationSet with `spec` does not update. An expression that is not evaluated
/// may mean any.
pub(crate) fn ignored_by_set(spec: &Value, application: &Value) -> Vec<String> {
    let is_meant = |rule: &&Value| rule["name"].text().is_none_or(|name| name == application.text_at("/metadata/name"));
    let mut fields = Vec::new();
    for rule in spec["ignoreApplicationDifferences"].items().iter().filter(is_meant) {
        fields.extend(rule["jsonPointers"].items().iter().filter_map(Fields::scalar));
        for expression in rule["jqPathExpressions"].items().iter().filter_map(Fields::text) {
            fields.extend(jq::pointers(expression, &[application]).map_or(vec!["/spec".into()], |all| all.concat()));
        }
    }
    fields
}

/// Adds the fields that the `jqPathExpressions` of `rule` select, as far as the unit's manifests have them.
pub(super) fn add_selected(application: &mut Finished, rule: &Document) {
    for expression in rule.get("jqPathExpressions").items() {
        let unit = &mut application.unit;
        let Ok(content) = &unit.content else { return };
        let identity = |object: &Value| {
            let key = model::ObjectRef::of(object);
            [key.group, key.kind, key.namespace.unwrap_or_else(|| unit.namespace.clone()), key.name]
        };
        let is_meant = |object: &&Value| {
            let wanted = ["group", "kind", "namespace", "name"].map(|part| rule.value[part].text());
            wanted.iter().zip(identity(object)).all(|(wanted, own)| wanted.is_none_or(|is| is == "*" || is == own))
        };
        let objects: Vec<_> = content.objects.iter().map(|object| &object.value).filter(is_meant).collect();
        let Some(text) = expression.value.text().filter(|_| !objects.is_empty()) else { continue };
        match jq::pointers(text, &objects) {
            Ok(all) => {
                let fields = |(object, pointers)| IgnoredFields { selector: identity(object).map(Some), pointers };
                let fields: Vec<_> = objects.into_iter().zip(all).map(fields).collect();
                unit.settings.ignored.extend(fields);
            }
            Err(cause) => {
                let message = format!("what this entry of `jqPathExpressions` selects is not known: {cause}");
                let finding = |rule| Finding::warning(rule, &message).at(expression.place.here());
                // Only then does it change what is applied.
                match unit.settings.sync_options.respects_ignored() {
                    true => application.fail(finding(rule::NOT_RENDERED)),
                    false => application.findings.push(finding(rule::ASSUMED)),
                }
                return;
            }
        }
    }
}
