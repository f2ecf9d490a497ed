//! A cloud-config file as cloud-init reads it. Its PyYAML differs from Kubernetes' tools: `y` and `1e3` are text to it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Number, Value};
use yaml::{Entry, Kind, Node};

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^(?x:{pattern})$")).expect("a valid pattern")
}

static INTEGER: LazyLock<Regex> =
    LazyLock::new(|| whole("[-+]? (0b[01_]+ | 0x[[:xdigit:]_]+ | 0[0-7_]* | [1-9][0-9_]* (:[0-5]?[0-9])*)"));
static FLOAT: LazyLock<Regex> =
    LazyLock::new(|| whole(r"([-+]?[0-9][0-9_]*\.[0-9_]* | \.[0-9][0-9_]*) ([eE][-+][0-9]+)?"));
/// Infinity, not-a-number, fractions in base 60, and dates with or without a time.
static BEYOND_JSON: LazyLock<Regex> = LazyLock::new(|| {
    whole(
        r"[-+]?\.(inf|Inf|INF) | \.(nan|NaN|NAN) | [-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]* | [0-9]{4}(-[0-9]{2}){2}
        | [0-9]{4}(-[0-9]{1,2}){2} ([Tt]|\s+) [0-9]{1,2}(:[0-9]{2}){2} (\.[0-9]*)? (\s*(Z|[-+][0-9]{1,2}(:[0-9]{2})?))?",
    )
});

/// The value of `node`. A bare scalar of a type that JSON lacks, such as a date, is left to `other`.
pub(super) fn load(node: &Node, other: fn(&str) -> Value) -> Value {
    match &node.kind {
        Kind::Scalar(scalar) if scalar.plain => resolve(&scalar.text).unwrap_or_else(|| other(&scalar.text)),
        Kind::Scalar(scalar) => scalar.text.as_str().into(),
        Kind::Sequence(items) => items.iter().map(|item| load(item, other)).collect(),
        Kind::Mapping(entries) => {
            // A mapping's own keys beat those of `<<`, wherever that stands.
            let (merged, own): (Vec<&Entry>, Vec<_>) = entries.iter().partition(|entry| entry.merged);
            merged.into_iter().chain(own).map(|entry| (entry.key.text.as_str(), load(&entry.value, other))).collect()
        }
    }
}

fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(true.into()),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Some(false.into()),
        _ if INTEGER.is_match(text) => integer(&text.replace('_', "")).map(Value::from),
        _ if FLOAT.is_match(text) => Number::from_f64(text.replace('_', "").parse().ok()?).map(Value::from),
        _ if BEYOND_JSON.is_match(text) => None,
        _ => Some(text.into()),
    }
}

fn integer(text: &str) -> Option<i64> {
    let digits = text.trim_start_matches(['+', '-']);
    let magnitude = match digits.as_bytes() {
        [b'0', b'b', ..] => i64::from_str_radix(&digits[2..], 2).ok(),
        [b'0', b'x', ..] => i64::from_str_radix(&digits[2..], 16).ok(),
        [b'0', ..] => i64::from_str_radix(digits, 8).ok(),
        _ => digits.split(':').try_fold(0i64, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?)),
    }?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use programs::Command;
    use proptest::prelude::*;
    use proptest::strategy::ValueTree;
    use proptest::test_runner::TestRunner;
    use serde_json::json;

    use super::*;

    /// Ansible brings PyYAML to the system's Python.
    const PYYAML: &str = "
import json, sys, yaml
def read(text):
    try:
        return json.loads(json.dumps(yaml.safe_load(text)['a'], allow_nan=False))
    except (TypeError, ValueError):
        return 'other'
json.dump([read(text) for text in json.load(sys.stdin)], sys.stdout)";

    #[tokio::test]
    async fn values_are_those_of_pyyaml() {
        let scalar = prop_oneof![
            "[-+]?(0|0x|0b|0o|1|9|\\.)[0189a_.]{0,3}(e[-+]?1)?",
            "[-+]?[019]{1,2}(:[056]{1,2}){1,2}",
            "[yYnN]|[yY]es|YES|yES|[oO]n|off|NO|[nN]ull|~|[-+]?\\.(inf|nan)|'(1|no)'",
            "2032-0?9-0?1([T ]1?0:00:00( ?Z|\\.5|-5)?)?",
        ];
        let mut runner = TestRunner::deterministic();
        let mut texts: Vec<_> =
            (0..1000).map(|_| format!("a: {}", scalar.new_tree(&mut runner).unwrap().current())).collect();
        texts.push("b: &b {c: 1, d: 1}\na: {c: 2, <<: [*b, {d: 3, e: 3}]}".to_owned());
        let python = Command::new("/usr/bin/python3").args(["-c", PYYAML]).stdin(json!(texts).to_string());
        let theirs: Vec<Value> = serde_json::from_str(&python.run().await.unwrap()).unwrap();
        for (text, theirs) in texts.iter().zip(theirs) {
            assert_eq!(load(&yaml::parse_one(text).unwrap(), |_| "other".into())["a"], theirs, "{text}");
        }
    }
}
