//! The fields that the server's words are about.

use std::sync::LazyLock;

use model::json::{Fields, differences};
use model::shorten;
use regex::Regex;
use serde_json::Value;
use yaml::Segment;

use crate::merge_keys::merge_key;

const PATH: &str = r#"\.?[A-Za-z][\w-]*(?:\.[\w/-]+|\[[^\]\n]*\])*"#;
const LONGEST_MESSAGE: usize = 900;

static CAUSE: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = "Invalid value|Required value|Forbidden|Duplicate value|Unsupported value|Too long|Too many|Not found|\
                 field not declared|duplicate entries|expected |associative list|element ";
    Regex::new(&format!(r"(?:^|: \[?|, |\n\* |\n +)({PATH}): (?:{kinds})")).expect("valid")
});
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r#"(?:unknown|duplicate) field "({PATH})"|^({PATH}): "#)).expect("valid"));
static STEP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[([^\]]*)\]|([^.\[]+)").expect("valid"));
static REPEATED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"duplicate entries for key (\[[^\]]*\])").expect("valid"));
/// The server quotes the whole of an immutable structure.
static LONG_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"Invalid value: [\w.]*[{\[].{200,}[}\]]: ").expect("valid"));

/// One reason for a refusal.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Reason {
    pub words: String,
    /// As the server writes it.
    pub field: Option<String>,
}

/// The reasons in `words`, of which the server may give several at once.
pub(super) fn reasons(words: &str) -> Vec<Reason> {
    let starts: Vec<_> = CAUSE.captures_iter(words).filter_map(|found| found.get(1)).collect();
    let tidy = |words: &str| shorten(&LONG_VALUE.replace(words.trim(), "Invalid value: {…}: "), LONGEST_MESSAGE);
    if starts.is_empty() {
        let field = MENTION.captures(words).and_then(|found| found.get(1).or(found.get(2)));
        let field =
            field.map(|field| field.as_str()).filter(|field| field.contains('.') || words.contains(" field \""));
        return vec![Reason { words: tidy(words), field: field.map(str::to_owned) }];
    }
    let bracketed = words[..starts[0].start()].ends_with('[');
    let whole = words.strip_suffix(']').filter(|_| bracketed).unwrap_or(words);
    let ends = starts.iter().skip(1).map(regex::Match::start).chain([whole.len()]);
    let reason = |(field, end): (&regex::Match, usize)| {
        let words = whole[field.start()..end].trim_end_matches([',', ' ', '*', '\n']);
        let entry = REPEATED.captures(words).map(|found| found[1].to_owned()).unwrap_or_default();
        Reason { words: tidy(words), field: Some(format!("{}{entry}", field.as_str().trim_start_matches('.'))) }
    };
    starts.iter().zip(ends).map(reason).collect()
}

/// The path in `object` that `field` means, as far as it exists, and whether all of it does.
///
/// Where entries of a list share their merge key, it leads to the last: that is the one which was meant to override.
pub(super) fn resolve(object: &Value, field: &str) -> (Vec<Segment>, bool) {
    let (mut path, mut here) = (Vec::new(), object);
    for step in STEP.captures_iter(field) {
        let text = step.get(1).or(step.get(2)).map_or("", |step| step.as_str());
        let next = match here {
            Value::Array(items) => entry(&path, items, text).map(|index| (index.into(), &items[index])),
            _ => here.get(text).map(|value| (text.into(), value)),
        };
        let Some((segment, value)) = next else { return (path, false) };
        path.push(segment);
        here = value;
    }
    (path, true)
}

/// `selector` is a position, or fields as in `name="web",port=80`.
fn entry(list: &[Segment], items: &[Value], selector: &str) -> Option<usize> {
    if let Ok(index) = selector.parse::<usize>() {
        let key = merge_key(list, items.get(index)?).filter(|(key, _)| !key.ends_with("ort"));
        return items.iter().rposition(|item| key.is_some() && merge_key(list, item) == key).or(Some(index));
    }
    let wanted: Vec<_> = selector.split(',').filter_map(|pair| pair.split_once('=')).collect();
    let fits = |item: &Value| {
        wanted.iter().all(|(name, value)| {
            item.get(name).is_none_or(|own| serde_json::from_str::<Value>(value).is_ok_and(|value| *own == value))
        })
    };
    items.iter().rposition(fits).filter(|_| !wanted.is_empty())
}

/// `path`, led on to the first thing below it that differs from the `base` object: that is where the change is.
pub(super) fn narrow(mut path: Vec<Segment>, object: &Value, base: Option<&Value>) -> Vec<Segment> {
    if let (Some(old), Some(new)) = (base.and_then(|base| base.at(&path)), object.at(&path)) {
        let mut changes = differences(old, new);
        // A new chart version changes labels everywhere, and they are seldom the cause.
        changes.sort_by_key(|change| change.contains(&"metadata".into()));
        path.extend(changes.into_iter().next().unwrap_or_default());
    }
    path
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn fields(words: &str) -> Vec<String> {
        reasons(words).into_iter().filter_map(|reason| reason.field).collect()
    }

    #[test]
    fn finds_each_field_in_every_dialect() {
        let several =
            r#"Service "a" is invalid: [spec.ports[0].name: Required value, data[a.b]: Invalid value: "x": bad]"#;
        assert_eq!(fields(several), ["spec.ports[0].name", "data[a.b]"]);
        assert_eq!(reasons(several)[1].words, r#"data[a.b]: Invalid value: "x": bad"#);
        assert_eq!(
            fields("The Job \"a\" is invalid: \n* spec.a: Forbidden: no\n* spec.b: Too long"),
            ["spec.a", "spec.b"]
        );
        assert_eq!(fields(r#"strict decoding error: unknown field "spec.x[0].y""#), ["spec.x[0].y"]);
        let typed =
            r#"failed (a/b; v1, Kind=Pod): .spec.containers[name="m"].env: duplicate entries for key [name="A"]"#;
        assert_eq!(fields(typed), [r#"spec.containers[name="m"].env[name="A"]"#]);
    }

    #[test]
    fn leads_to_the_overriding_entry() {
        let object = json!({"env": [{"name": "A", "valueFrom": {}}, {"name": "B"}, {"name": "A", "value": "x"}]});
        let entry = yaml::path!["env", 2].to_vec();
        assert_eq!(resolve(&object, "env[0].valueFrom"), (entry.clone(), false));
        assert_eq!(resolve(&object, r#"env[name="A"]"#), (entry, true));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_words_lead_to_a_path_that_exists(words in r#"(a|b|é|\.|\[|\]|0|9|: |, |="|Forbidden|\n\* ){0,24}"#) {
            let object = json!({"a": [{"b": 1}], "b": {"a": null}});
            let reasons = reasons(&words);
            prop_assert!(!reasons.is_empty());
            for field in reasons.into_iter().filter_map(|reason| reason.field).chain([words]) {
                prop_assert!(object.at(&resolve(&object, &field).0).is_some());
            }
        }
    }
}
