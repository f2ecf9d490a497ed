//! What became of a case, and the files in `data/records` that keep it.

use std::collections::{BTreeMap, BTreeSet};

use model::json::Fields;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::batch::Batch;
use crate::cases::{self, Case, PLACEHOLDER};
use crate::cluster::{Cluster, Snapshot};
use crate::data;

/// Messages by the key of the resource that reports them.
pub type Refusals = BTreeMap<String, String>;
/// Versions by program.
pub type Versions = BTreeMap<String, String>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Record {
    pub digest: String,
    pub refused_before: Refusals,
    pub refused: Refusals,
    pub created: BTreeMap<String, Value>,
    pub changed: BTreeMap<String, Value>,
    /// Deleted, and made again under the same name.
    pub recreated: BTreeMap<String, Value>,
    pub deleted: BTreeSet<String>,
    pub left: BTreeSet<String>,
}

impl Record {
    /// What happened to the objects of `case` between two snapshots.
    pub fn between(before: &Snapshot, after: &Snapshot, cluster: &Cluster, batch: &Batch, case: &Case) -> Self {
        let mut record = Self { digest: case.digest(), ..Self::default() };
        let keys: BTreeSet<_> = before.0.keys().chain(after.0.keys()).filter(|key| batch.concerns(case, key)).collect();
        for key in keys.into_iter().filter(|key| !is_root(key, case)) {
            let name = key.replace(&case.token(), PLACEHOLDER);
            let Some(new) = after.0.get(key) else {
                record.deleted.insert(name);
                continue;
            };
            let list = match before.0.get(key) {
                None => &mut record.created,
                Some(old) if old.uid != new.uid => &mut record.recreated,
                Some(old) if old.content != new.content => &mut record.changed,
                Some(_) => {
                    record.left.extend((!cluster.came_with(key)).then_some(name));
                    continue;
                }
            };
            list.insert(name, with_placeholder(&new.content, case));
        }
        record
    }

    /// The objects that were written, with their content.
    pub fn written(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.created.iter().chain(&self.changed).chain(&self.recreated)
    }

    /// Without the messages, which may name a different one of several faults in each run.
    pub fn without_messages(&self) -> Self {
        let mut record = self.clone();
        record.refused.values_mut().chain(record.refused_before.values_mut()).for_each(String::clear);
        record
    }
}

/// Whether the suite made the object, to point the controller at the repository.
fn is_root(key: &str, case: &Case) -> bool {
    key.ends_with("/flux-system/flux-system") || (case.entry.is_none() && key == "Application/argocd/root")
}

pub fn with_placeholder(value: &Value, case: &Case) -> Value {
    serde_json::from_str(&value.to_string().replace(&case.token(), PLACEHOLDER)).unwrap()
}

/// The records of one group with one controller.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Book {
    versions: Versions,
    cases: BTreeMap<String, Record>,
}

fn file_of(case: &Case) -> String {
    format!("records/{}/{}.json", case.controller.name(), case.group)
}

/// The records of those of `cases` that have one, by id.
pub fn read(cases: &[Case]) -> BTreeMap<String, Record> {
    let mut books = BTreeMap::new();
    let mut find = |case: &Case| {
        let book = books.entry(file_of(case)).or_insert_with_key(|file| {
            let text = fs_err::read_to_string(data::path(file));
            text.map_or_else(|_| Book::default(), |text| serde_json::from_str(&text).unwrap())
        });
        book.cases.remove(&case.name)
    };
    cases.iter().filter_map(|case| Some((case.id(), find(case)?))).collect()
}

/// Keeps the records of the group's other cases, unless other versions made them or `all` no longer has them.
pub fn write(case: &Case, record: Record, versions: &Versions, all: &[Case]) {
    data::rewrite(&file_of(case), |text| {
        let earlier = serde_json::from_str::<Book>(text).ok().filter(|book| book.versions == *versions);
        let mut cases = earlier.unwrap_or_default().cases;
        let is_neighbour = |other: &&Case| other.controller == case.controller && other.group == case.group;
        let names: BTreeSet<_> = all.iter().filter(is_neighbour).map(|other| &other.name).collect();
        cases.retain(|name, _| names.contains(name));
        cases.insert(case.name.clone(), record);
        let book = serde_json::to_value(Book { versions: versions.clone(), cases }).unwrap();
        in_lines(&book, 0) + "\n"
    });
}

/// JSON with one line for each object, and without empty lists.
fn in_lines(value: &Value, depth: usize) -> String {
    if depth == 4 || !value.is_object() {
        return value.to_string();
    }
    let is_empty = |field: &Value| !field.is_string() && field.entries().next().is_none() && field.items().is_empty();
    let indent = " ".repeat(depth);
    let line = |(key, field): (&String, _)| format!("{indent} {}: {}", Value::from(&**key), in_lines(field, depth + 1));
    let lines: Vec<_> = value.entries().filter(|(_, field)| depth != 2 || !is_empty(field)).map(line).collect();
    format!("{{\n{}\n{indent}}}", lines.join(",\n"))
}

#[test]
fn every_case_has_a_record_of_its_present_files() {
    let cases = cases::all();
    let records = read(&cases);
    let is_stale = |case: &&Case| records.get(&case.id()).is_none_or(|record| record.digest != case.digest());
    let stale: Vec<_> = cases.iter().filter(is_stale).map(Case::id).collect();
    assert!(stale.is_empty(), "record these with `UPDATE_EXPECT=1 scripts/test controllers`: {stale:#?}");
}
