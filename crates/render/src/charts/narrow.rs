//! A chart's large schemas, less what cannot apply to given values.
//!
//! helm compiles a whole schema on each run, which may take twice as long as the templates. What a schema says of a
//! property has no bearing on values in which no key has that name.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use model::json::{Fields, walk};
use programs::Scratch;
use regex::regex;
use serde_json::Value;
use sources::{Files, Outcome};
use yaml::Segment;

/// A smaller one is compiled in less time than its copy takes.
const SMALLEST: usize = 32 << 10;

#[derive(Debug)]
pub(crate) struct LargeSchemas {
    by_file: BTreeMap<PathBuf, Value>,
    /// Each key that helm may add to the user's values.
    own_keys: HashSet<String>,
}

impl LargeSchemas {
    /// Those that helm compiles whatever the values, so that one run shows that they compile.
    pub(super) fn of(files: &Files) -> Option<Self> {
        let named =
            |names: &'static [&str]| files.iter().filter(|(file, _)| names.iter().any(|one| file.ends_with(one)));
        let large = || named(&["values.schema.json"]).filter(|(_, bytes)| bytes.len() >= SMALLEST);
        large().next()?;
        let parse = |bytes: &[u8]| yaml::parse_all(yaml::as_text(bytes).ok()?).ok();
        let (mut own_keys, mut has_optional) = (HashSet::from(["global".to_owned()]), false);
        for (_, bytes) in named(&["values.yaml"]) {
            parse(bytes)?.iter().for_each(|node| add_keys(&node.to_json(), &mut own_keys));
        }
        for (_, bytes) in named(&["Chart.yaml", "requirements.yaml"]) {
            for metadata in parse(bytes)?.iter().map(yaml::Node::to_json) {
                // A subchart's name or alias is a key, and so is each part of a path in `import-values`.
                walk(&metadata, &mut |_, value| {
                    // Go reads keys in any case.
                    has_optional |= value.entries().any(|(key, _)| regex!("(?i)^(condition|tags)$").is_match(key));
                    own_keys.extend(
                        value.scalar().iter().flat_map(|text| text.split('.').chain([&**text])).map(str::to_owned),
                    );
                });
            }
        }
        let schemas = large().filter(|(file, _)| !has_optional || !file.starts_with("charts"));
        let parsed = schemas.filter_map(|(file, bytes)| Some((file.clone(), serde_json::from_slice(bytes).ok()?)));
        let by_file: BTreeMap<_, _> = parsed.filter(|(_, schema)| refers_only_to_definitions(schema)).collect();
        (!by_file.is_empty()).then_some(Self { by_file, own_keys })
    }

    /// A folder that is `chart` to helm, but for the schemas, which are narrowed to `values`.
    pub fn stage(&self, chart: &Path, values: &Value) -> Outcome<Scratch> {
        let (scratch, mut keys) = (Scratch::new("chart")?, self.own_keys.clone());
        add_keys(values, &mut keys);
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            for entry in fs_err::read_dir(chart.join(&folder))? {
                let file = folder.join(entry?.file_name());
                let copy = scratch.path().join(&file);
                if let Some(schema) = self.by_file.get(&file) {
                    fs_err::write(copy, narrowed(schema, &keys).to_string())?;
                } else if self.by_file.keys().any(|schema| schema.starts_with(&file)) {
                    fs_err::create_dir(copy)?;
                    pending.push(file);
                } else {
                    fs_err::os::unix::fs::symlink(chart.join(file), copy)?;
                }
            }
        }
        Ok(scratch)
    }
}

fn add_keys(values: &Value, keys: &mut HashSet<String>) {
    walk(values, &mut |_, value| keys.extend(value.entries().map(|(key, _)| key.clone())));
}

/// Any other reference may lead into what is left out.
fn refers_only_to_definitions(schema: &Value) -> bool {
    let mut only = true;
    walk(schema, &mut |path, value| {
        if let (Some(Segment::Key(key)), Some(target)) = (path.last(), value.as_str())
            && ["$ref", "$dynamicRef", "$recursiveRef"].contains(&&**key)
        {
            only &= regex!(r"^#/(\$defs|definitions)/[\w.-]+$").is_match(target);
        }
    });
    only
}

/// `schema` without the properties that are not among `keys`.
fn narrowed(schema: &Value, keys: &HashSet<String>) -> Value {
    let each = |named: &Value, is_kept: &dyn Fn(&String) -> bool| -> Value {
        named
            .entries()
            .filter(|(name, _)| is_kept(name))
            .map(|(name, part)| (name.clone(), narrowed(part, keys)))
            .collect()
    };
    let part = |keyword: &str, part: &Value| match keyword {
        "properties" if part.is_object() => each(part, &|name| keys.contains(name)),
        "patternProperties" | "$defs" | "definitions" if part.is_object() => each(part, &|_| true),
        "allOf" | "anyOf" | "oneOf" | "items" | "additionalProperties" | "not" | "if" | "then" | "else" => {
            narrowed(part, keys)
        }
        // Data, such as an `enum`, or a keyword that is too rare to be worth it.
        _ => part.clone(),
    };
    match schema {
        Value::Object(keywords) => {
            keywords.iter().map(|(keyword, value)| (keyword.clone(), part(keyword, value))).collect()
        }
        Value::Array(schemas) => schemas.iter().map(|one| narrowed(one, keys)).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chart(schema: &Value, dependency: &str) -> Files {
        let schema = format!("{schema}{}", " ".repeat(SMALLEST));
        let files = [
            ("Chart.yaml", format!("{{name: top, dependencies: [{{name: sub, {dependency}}}]}}")),
            ("values.yaml", "a: [{b: 1}]\n---\nc: 1 # d: 2".to_owned()),
            ("values.schema.json", schema.clone()),
            ("charts/sub/values.schema.json", schema),
        ];
        files.into_iter().map(|(file, text)| (file.into(), text.into_bytes())).collect()
    }

    #[test]
    fn only_properties_that_no_key_names_are_left_out() {
        let files = chart(&json!({}), "alias: e, import-values: [{child: f, parent: g.h}]");
        let keys = LargeSchemas::of(&files).unwrap().own_keys;
        assert_eq!(
            ["a", "b", "c", "d", "e", "g", "h", "sub"]
                .into_iter()
                .filter(|key| !keys.contains(*key))
                .collect::<String>(),
            "d"
        );

        let (all, kept) = (json!({"properties": {"a": true, "d": false}}), json!({"properties": {"a": true}}));
        let schema =
            |inner: &Value| json!({"required": ["d"], "enum": [all], "oneOf": [inner], "$defs": {"d": {"not": inner}}});
        assert_eq!(narrowed(&schema(&all), &keys), schema(&kept));
    }

    #[test]
    fn a_schema_that_helm_may_skip_or_that_refers_elsewhere_stays_whole() {
        let count = |target, dependency| {
            LargeSchemas::of(&chart(&json!({"not": {"$ref": target}}), dependency)).map(|large| large.by_file.len())
        };
        assert_eq!([count("#/$defs/a", ""), count("#/$defs/a", "Condition: on.off")], [Some(2), Some(1)]);
        assert_eq!([count("#/properties/d", ""), count("#anchor", ""), count("other.json", "")], [None; 3]);
    }
}
