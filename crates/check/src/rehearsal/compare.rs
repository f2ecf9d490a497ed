//! What an upgrade stored, against what was meant.

use model::json::{Fields, below};
use model::shorten;
use serde_json::Value;
use yaml::{Segment, display_path};

use super::incident::Cause;
use crate::merge_keys::identity;

/// Labels and annotations that the appliers and the server keep for themselves.
const BOOKKEEPING: [&str; 9] = [
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "resourceset.fluxcd.controlplane.io/name",
    "kubectl.kubernetes.io/last-applied-configuration",
    "meta.helm.sh/",
    "app.kubernetes.io/managed-by",
    "deprecated.daemonset.template.generation",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
];

/// Where `stored`, which a merge made, differs from `fresh`, which the server made of `sent` alone.
///
/// Both have been through the server's defaults and conversions, so any difference is the merge's doing.
pub(super) fn with_fresh(sent: &Value, fresh: &Value, stored: &Value) -> Vec<(Cause, String)> {
    let mut found = Vec::new();
    walk(&[], &essence(fresh), &essence(stored), &mut found);
    let show = |value: &Value| shown(sent, value);
    let describe = |(path, meant, got): Difference| {
        let field = display_path(&path);
        match (meant, got) {
            // A default that the server derives only once. A Secret's `data` may be sent as `stringData`.
            (Some(meant), None) if sent.at(&path).is_none() && sent["kind"] != "Secret" => {
                (Cause::LeftBehind(path), format!("{field} stays unset, where a fresh install has {}", show(&meant)))
            }
            (Some(meant), None) => {
                (Cause::NotStored(path), format!("{field} is dropped: {} is sent, and not stored", show(&meant)))
            }
            (Some(meant), Some(got)) if sent.at(&path).is_some() => (
                Cause::NotStored(path),
                format!("{field} is dropped: {} is sent, but {} is stored", show(&meant), show(&got)),
            ),
            (meant, got) => {
                let (got, fresh) = (got.as_ref().map(show).unwrap_or_default(), meant.as_ref().map(show));
                let fresh = fresh.unwrap_or_else(|| "none".to_owned());
                (Cause::LeftBehind(path), format!("{field} stays {got}, where a fresh install has {fresh}"))
            }
        }
    };
    found.into_iter().map(describe).collect()
}

/// A path, what a fresh install has there, and what is stored.
type Difference = (Vec<Segment>, Option<Value>, Option<Value>);

fn walk(path: &[Segment], fresh: &Value, stored: &Value, found: &mut Vec<Difference>) {
    let mut descend = |step: Segment, fresh: Option<&Value>, stored: Option<&Value>| match (fresh, stored) {
        (Some(fresh), Some(stored)) => walk(&below(path, step), fresh, stored, found),
        (Some(only), None) | (None, Some(only)) if is_empty(only) => {}
        _ => found.push((below(path, step), fresh.cloned(), stored.cloned())),
    };
    match (fresh, stored) {
        _ if fresh == stored => {}
        (Value::Object(fresh), Value::Object(stored)) => {
            // Nothing reads the settings of a strategy that is no longer the chosen one.
            let is_inert = |key: &str| key == "rollingUpdate" && stored.get("type").is_some_and(|it| it == "OnDelete");
            for key in fresh.keys().chain(stored.keys().filter(|key| !fresh.contains_key(*key) && !is_inert(key))) {
                descend(key.into(), fresh.get(key), stored.get(key));
            }
        }
        (Value::Array(fresh), Value::Array(stored)) => {
            // A merge may reorder a list, which is no damage.
            let mut spare: Vec<_> = stored.iter().enumerate().collect();
            let mut take = |wanted: &dyn Fn(&Value) -> bool| {
                spare.iter().position(|(_, item)| wanted(item)).map(|position| spare.remove(position).1)
            };
            let unmatched: Vec<_> =
                fresh.iter().enumerate().filter(|(_, item)| take(&|other| other == *item).is_none()).collect();
            for (index, item) in unmatched.into_iter().rev() {
                let key = identity(path, item);
                let partner = take(&|other| identity(path, other) == key);
                // Of two variables with one name, a container sees only the last.
                let shadowed = path.last() == Some(&"env".into())
                    && fresh[index + 1..].iter().any(|later| identity(path, later) == key);
                if partner.is_some() || !shadowed {
                    descend(index.into(), Some(item), partner);
                }
            }
            for (index, item) in spare {
                descend(index.into(), None, Some(item));
            }
        }
        _ => found.push((path.to_vec(), Some(fresh.clone()), Some(stored.clone()))),
    }
}

/// A Service that stays headless. The server carries its address over even a replacement, as if it had allocated it.
pub(super) fn stays_headless(sent: &Value, stored: &Value) -> Option<(Cause, String)> {
    let asks = !sent.text_at("/spec/clusterIP").is_empty() || !sent.items_at("/spec/clusterIPs").is_empty();
    (sent["kind"] == "Service" && !asks && stored["spec"]["clusterIP"] == "None").then(|| {
        let words = "spec.clusterIP stays \"None\", where a fresh install has an address";
        (Cause::LeftBehind(yaml::path!["spec", "clusterIP"].to_vec()), words.to_owned())
    })
}

/// What `sent` sets and `stored` lacks. The server drops the fields of a disabled feature without a word.
pub(super) fn discarded(sent: &Value, stored: &Value) -> Vec<(Cause, String)> {
    let (mut meant, mut found) = (essence(sent), Vec::new());
    if sent["kind"] == "Secret" {
        for key in meant["stringData"].as_object().into_iter().flat_map(|entries| entries.keys()) {
            if sent["data"].get(key).is_some_and(|value| *value != stored["data"][key]) {
                found.push(yaml::path!["data", key].to_vec());
            }
        }
        json_patch::merge(&mut meant, &serde_json::json!({"stringData": null}));
    }
    find_absent(&[], &meant, stored, &mut found);
    let describe = |path: Vec<Segment>| {
        let words = format!("the server discards {}", display_path(&path));
        (Cause::Discarded(path), words)
    };
    found.into_iter().map(describe).collect()
}

fn find_absent(path: &[Segment], sent: &Value, stored: &Value, found: &mut Vec<Vec<Segment>>) {
    match (sent, stored) {
        (_, Value::Null) if !is_zero(sent) => found.push(path.to_vec()),
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().for_each(|(key, field)| find_absent(&below(path, key), field, &stored[key], found));
        }
        (Value::Array(sent), Value::Array(stored)) if sent.len() == stored.len() => {
            for (index, (sent, stored)) in sent.iter().zip(stored).enumerate() {
                find_absent(&below(path, index), sent, stored, found);
            }
        }
        _ => {}
    }
}

/// Whether the server may leave `value` out only because it says nothing.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_zero),
        Value::Array(items) => items.is_empty(),
        other => other.is_null() || *other == false || *other == 0 || *other == "",
    }
}

/// The single values that the change stops sending, and that the server then fills in with something else.
///
/// Each side is what was sent, and what was stored.
pub(super) fn fallbacks(old: (&Value, &Value), new: (&Value, &Value)) -> Vec<(Cause, String)> {
    let mut found = Vec::new();
    find_fallbacks(&[], [&essence(old.0), old.1, new.0, new.1], &mut found);
    let describe = |(path, was, is): (Vec<Segment>, Value, Value)| {
        let (field, was, is) = (display_path(&path), shown(new.0, &was), shown(new.0, &is));
        (Cause::FellBack(path), format!("{field} is no longer set, so it goes from {was} to its default, {is}"))
    };
    found.into_iter().map(describe).collect()
}

fn find_fallbacks(path: &[Segment], sides: [&Value; 4], found: &mut Vec<(Vec<Segment>, Value, Value)>) {
    let [old_sent, old_stored, new_sent, new_stored] = sides;
    match old_sent {
        _ if new_stored.is_null() || old_sent.is_null() || old_sent == new_sent => {}
        Value::Object(fields) => {
            fields.keys().for_each(|key| find_fallbacks(&below(path, key), sides.map(|side| &side[key]), found));
        }
        Value::Array(items) => {
            for item in items.iter().filter(|item| item.is_object()) {
                let same =
                    |other: &Value| identity(path, other).is_some() && identity(path, other) == identity(path, item);
                let position = |list: &Value| list.as_array()?.iter().rposition(same);
                if let (Some(was), Some(index), Some(is)) =
                    (position(old_stored), position(new_sent), position(new_stored))
                {
                    find_fallbacks(
                        &below(path, index),
                        [item, &old_stored[was], &new_sent[index], &new_stored[is]],
                        found,
                    );
                }
            }
        }
        _ if new_sent.is_null() && !old_stored.is_null() && old_stored != new_stored => {
            found.push((path.to_vec(), old_stored.clone(), new_stored.clone()));
        }
        _ => {}
    }
}

/// `object` without what its manifest has no say in.
fn essence(object: &Value) -> Value {
    let mut essence = object.clone();
    let Some(fields) = essence.as_object_mut() else { return essence };
    fields.shift_remove("status");
    let own = |name: &str| -> Value {
        let entries = object["metadata"][name].entries();
        let entries = entries.filter(|(key, _)| !BOOKKEEPING.iter().any(|prefix| key.starts_with(prefix)));
        entries.map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    fields.insert("metadata".into(), serde_json::json!({"labels": own("labels"), "annotations": own("annotations")}));
    essence
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}

fn shown(object: &Value, value: &Value) -> String {
    if object["kind"] == "Secret" { engine::secrets::MASK.to_owned() } else { shorten(&value.to_string(), 160) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn with_env(entries: &[(u8, u8)]) -> Value {
        let env: Vec<_> =
            entries.iter().map(|(name, value)| json!({"name": format!("N{name}"), "value": value})).collect();
        json!({"spec": {"env": env}})
    }

    #[test]
    fn a_lost_override_counts_and_a_lost_shadowed_entry_does_not() {
        let sent = with_env(&[(1, 1), (1, 2)]);
        let found = with_fresh(&sent, &sent, &with_env(&[(1, 1)]));
        assert_eq!(found.len(), 1);
        assert_eq!(found[0].0, Cause::NotStored(yaml::path!["spec", "env", 1].to_vec()));
        assert_eq!(with_fresh(&sent, &sent, &with_env(&[(1, 2)])), []);
    }

    #[test]
    fn a_default_that_is_not_derived_again_is_not_called_sent() {
        let types = |types: Value| json!({"spec": {"policyTypes": types}});
        let found = with_fresh(&json!({"spec": {}}), &types(json!(["Ingress", "Egress"])), &types(json!(["Ingress"])));
        assert_eq!(found[0].1, r#"spec.policyTypes[1] stays unset, where a fresh install has "Egress""#);
    }

    #[test]
    fn only_a_different_default_is_a_fallback() {
        let replicas = |count: u8| json!({"spec": {"replicas": count}});
        let unset = json!({"spec": {}});
        assert_eq!(fallbacks((&replicas(1), &replicas(1)), (&unset, &replicas(1))), []);
        assert_eq!(fallbacks((&replicas(4), &replicas(4)), (&unset, &unset)), []);
        assert_eq!(fallbacks((&replicas(4), &replicas(4)), (&unset, &replicas(1))).len(), 1);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

        #[test]
        fn order_is_no_damage_and_a_missing_entry_is(values in prop::collection::vec(0..3u8, 1..8), turn in 0..8usize) {
            let entries: Vec<_> = (0..).zip(values).collect();
            let mut stored = entries.clone();
            stored.rotate_left(turn % entries.len());
            let sent = with_env(&entries);
            prop_assert_eq!(with_fresh(&sent, &sent, &with_env(&stored)), []);
            stored.pop();
            prop_assert_eq!(with_fresh(&sent, &sent, &with_env(&stored)).len(), 1);
        }
    }
}
