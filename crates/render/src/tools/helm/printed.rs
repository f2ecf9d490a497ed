//! Reading a document that helm has printed.
//!
//! Every check meets the same megabytes of CRDs. So large documents are also kept as JSON, which is read four times as
//! fast as YAML.

use std::path::PathBuf;
use std::sync::LazyLock;

use programs::Programs;
use serde_json::Value;
use yaml::Segment;

use crate::documents::manifests;
use crate::tools::command;

const SMALLEST_KEPT: usize = 16 << 10;

/// Another build may read YAML in another way.
static BUILD: LazyLock<Option<String>> = LazyLock::new(|| {
    let found = std::env::current_exe().and_then(|file| file.metadata()).ok()?;
    Some(format!("{} {:?}", found.len(), found.modified().ok()?))
});

#[derive(Debug, PartialEq)]
pub(super) struct Printed {
    pub objects: Vec<Value>,
    /// The first key that stands twice, outside the annotations: kustomize may write those anew before it notices.
    pub repeated: Option<Vec<Segment>>,
}

/// With `cache`, the text may be kept on disk.
pub(super) fn read(text: &str, cache: Option<&Programs>) -> Result<Printed, yaml::Error> {
    let cache = cache.zip(BUILD.as_deref()).filter(|_| text.len() >= SMALLEST_KEPT);
    read_by_way_of(text, cache.map(|(programs, build)| command::entry(programs, &engine::digest([build, text]))))
}

fn read_by_way_of(text: &str, entry: Option<PathBuf>) -> Result<Printed, yaml::Error> {
    let Some(entry) = entry else { return parse(text) };
    if let Some(objects) = programs::cache::read(&entry).and_then(|json| serde_json::from_str(&json).ok()) {
        sources::cache::touch(&entry);
        return Ok(Printed { objects, repeated: None });
    }
    let printed = parse(text)?;
    if printed.repeated.is_none()
        && printed.objects.iter().all(is_exact)
        && let Ok(json) = serde_json::to_string(&printed.objects)
    {
        programs::cache::write(&entry, &json);
    }
    Ok(printed)
}

fn parse(text: &str) -> Result<Printed, yaml::Error> {
    let documents = yaml::parse_all(text)?;
    let mut repeated = documents.iter().flat_map(manifests::repeated_keys).map(|(path, _)| path);
    let repeated = repeated.find(|path| !path.starts_with(&yaml::path!["metadata", "annotations"]));
    Ok(Printed { objects: manifests::values_of(&documents), repeated })
}

/// Whether `value` reads back the same from JSON. The last bit of a fraction may not.
fn is_exact(value: &Value) -> bool {
    match value {
        Value::Number(number) if number.is_f64() => {
            serde_json::from_str::<Value>(&number.to_string()).is_ok_and(|read| read == *value)
        }
        Value::Array(items) => items.iter().all(is_exact),
        Value::Object(entries) => entries.values().all(is_exact),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kept_document_reads_as_it_did_at_first() {
        let scratch = programs::Scratch::new("test").unwrap();
        for (name, text, is_kept) in
            [("a", "z: 1\nb: [yes, 0644, 1.10, ~, '1']\n", true), ("b", "a: {k: 1, k: 2}", false)]
        {
            let entry = scratch.path().join(name);
            let [first, second] = [(); 2].map(|()| format!("{:?}", read_by_way_of(text, Some(entry.clone())).unwrap()));
            assert_eq!((entry.exists(), &first, &second), (is_kept, &second, &format!("{:?}", parse(text).unwrap())));
        }
    }
}
