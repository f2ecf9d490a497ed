//! The lists of Kubernetes' own kinds that a patch merges entry by entry, and the field that tells entries apart.

use serde_json::Value;
use yaml::Segment;

/// From the `patchMergeKey` tags of the API types.
const MERGE_KEYS: [(&str, &str); 17] = [
    ("containers", "name"),
    ("env", "name"),
    ("ephemeralContainers", "name"),
    ("hostAliases", "ip"),
    ("imagePullSecrets", "name"),
    ("initContainers", "name"),
    ("matchConditions", "name"),
    ("ports", "containerPort"),
    ("ports", "port"),
    ("resourceClaims", "name"),
    ("schedulingGates", "name"),
    ("secrets", "name"),
    ("topologySpreadConstraints", "topologyKey"),
    ("volumeDevices", "devicePath"),
    ("volumeMounts", "mountPath"),
    ("volumes", "name"),
    ("webhooks", "name"),
];

/// The merge key of `entry` in the list at `list`, and its value.
pub(crate) fn merge_key<'a>(list: &[Segment], entry: &'a Value) -> Option<(&'static str, &'a Value)> {
    let Some(Segment::Key(name)) = list.last() else { return None };
    // Only a Service merges its `ports` by `port`. Those of policies and endpoints are replaced whole.
    let applies = |key: &str| key != "port" || list == yaml::path!["spec", "ports"];
    MERGE_KEYS
        .iter()
        .filter(|(list, key)| list == name && applies(key))
        .find_map(|(_, key)| Some((*key, entry.get(key)?)))
}

/// What makes `entry` the same entry in another version of its list: its merge key, or else its name.
pub(crate) fn identity<'a>(list: &[Segment], entry: &'a Value) -> Option<&'a Value> {
    merge_key(list, entry).map(|(_, value)| value).or(entry.get("name"))
}
