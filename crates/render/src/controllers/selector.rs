//! Label selectors.

use model::json::Fields;
use serde_json::Value;

/// Whether a label selector takes `labels`.
pub(crate) fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let label = labels[expression["key"].text().unwrap_or_default()].scalar();
        let is_listed = label.is_some() && expression["values"].items().iter().any(|value| value.scalar() == label);
        match expression["operator"].as_str() {
            Some("In") => is_listed,
            Some("NotIn") => !is_listed,
            Some("Exists") => label.is_some(),
            _ => label.is_none(),
        }
    };
    selector["matchLabels"].entries().all(|(key, value)| labels[key].scalar() == value.scalar())
        && selector["matchExpressions"].items().iter().all(holds)
}
