//! Where hullwright and a record disagree, and `differences.txt`, which must list exactly that.

use std::collections::{BTreeMap, BTreeSet};

use crate::batch::Batch;
use crate::cases::{self, Case};
use crate::data;
use crate::seal::announce;

const LIST: &str = "differences.txt";

/// Each line, with details that the list does not keep.
#[derive(Default)]
pub struct Differences(BTreeMap<String, String>);

impl Differences {
    pub fn add(&mut self, case: &Case, what: String, details: impl ToString) {
        self.0.insert(format!("{}: {what}", case.id()), details.to_string());
    }

    /// Those that the list lacks, and those that it has for these cases in vain.
    pub fn against_the_list(self, batch: &Batch) -> Vec<String> {
        let is_of_batch = |line: &&str| batch.cases.iter().any(|case| case.id() == id_in(line));
        let text = fs_err::read_to_string(data::path(LIST)).unwrap();
        let listed: BTreeSet<_> = text.lines().filter(is_of_batch).collect();
        let new = self.0.iter().filter(|(line, _)| !listed.contains(line.as_str()));
        let gone = listed.iter().filter(|line| !self.0.contains_key(**line)).map(|line| format!("gone  {line}"));
        let surprises = new.map(|(line, details)| format!("new   {line}\n        {details}")).chain(gone).collect();
        if !data::is_updating() {
            return surprises;
        }
        surprises.iter().for_each(|line| announce(line));
        data::rewrite(LIST, |text| {
            let others = text.lines().filter(|line| !is_of_batch(line));
            let lines: BTreeSet<_> = others.chain(self.0.keys().map(String::as_str)).collect();
            lines.into_iter().map(|line| format!("{line}\n")).collect()
        });
        Vec::new()
    }
}

fn id_in(line: &str) -> &str {
    line.split(": ").next().unwrap()
}

#[test]
fn every_known_difference_names_a_case() {
    let ids: BTreeSet<_> = cases::all().iter().map(Case::id).collect();
    let text = fs_err::read_to_string(data::path(LIST)).unwrap();
    assert_eq!(Vec::from_iter(text.lines().filter(|line| !ids.contains(id_in(line)))), [""; 0]);
}
