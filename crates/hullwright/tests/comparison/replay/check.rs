//! `check` must foresee each refusal, deletion and write of the record, and no refusal or deletion besides.

use std::collections::{BTreeMap, BTreeSet};

use model::json::Fields;
use project::DEFAULT_KUBERNETES;
use serde_json::Value;

use super::Records;
use super::differences::Differences;
use super::lab::Lab;
use crate::batch::Batch;
use crate::cases::{Case, Side};
use crate::cluster::is_gitops;
use crate::record::{Record, with_placeholder};

/// By case, the objects of which hullwright says that the controller may delete them, while `apply` keeps them.
pub type AtRisk = BTreeMap<String, BTreeSet<String>>;

fn holds_data(key: &str) -> bool {
    let kinds = ["PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"];
    kinds.contains(&key.split('/').next().unwrap())
}

/// Whether a finding is about what a controller applies without complaint, and that then does not work.
fn is_beyond_controllers(finding: &Value) -> bool {
    ["missing-reference", "selects-nothing"].contains(&finding.text_at("/rule"))
        && !is_gitops(finding.text_at("/object"))
}

pub fn compare(lab: &Lab, batch: &Batch, records: &Records, found: &mut Differences) -> AtRisk {
    for (folder, side) in [("before", Side::Before), ("after", Side::After)] {
        lab.write(folder, &batch.files(|_| Some(side)), batch, side, None);
    }
    let (_, report) = lab.run(&format!("-C after check --base-dir before --kubernetes-version {DEFAULT_KUBERNETES}"));
    let mut at_risk = AtRisk::new();
    for case in &batch.cases {
        // What names no case counts for all.
        let is_own = |entry: &&Value| {
            let text = entry.to_string();
            batch.concerns(case, &text) || !batch.cases.iter().any(|other| batch.concerns(other, &text))
        };
        let own = |list| report.items_at(list).iter().filter(is_own).map(|one| with_placeholder(one, case)).collect();
        let said = Said { case, record: &records[&case.id()], findings: own("/findings"), diff: own("/diff") };
        said.refusals(found);
        said.deletions(found);
        said.writes(found);
        for rule in case.warns.iter().filter(|rule| said.of_rule(rule).next().is_none()) {
            found.add(case, format!("check does not report {rule}"), "");
        }
        at_risk.insert(case.id(), said.changed(&["at-risk"]));
    }
    at_risk
}

/// The key of the object that a finding or an entry of the diff names.
fn key_in(entry: &Value) -> String {
    match (entry.text_at("/object").split_once('/'), entry["namespace"].as_str()) {
        (Some((kind, name)), Some(namespace)) => format!("{kind}/{namespace}/{name}"),
        _ => entry.text_at("/object").to_owned(),
    }
}

/// Whether the entry names the object of `key`. It may lack a namespace that only the server supplies.
fn names(entry: &Value, key: &str) -> bool {
    let parts: Vec<_> = key.split('/').collect();
    key_in(entry) == key || key_in(entry) == format!("{}/{}", parts[0], parts[parts.len() - 1])
}

/// What `check` said of one case.
struct Said<'a> {
    case: &'a Case,
    record: &'a Record,
    findings: Vec<Value>,
    diff: Vec<Value>,
}

impl Said<'_> {
    fn of_rule(&self, rule: &str) -> impl Iterator<Item = &Value> {
        self.findings.iter().filter(move |finding| finding["rule"] == rule)
    }

    fn changed(&self, changes: &[&str]) -> BTreeSet<String> {
        self.diff.iter().filter(|entry| changes.contains(&entry.text_at("/change"))).map(key_in).collect()
    }

    fn refusals(&self, found: &mut Differences) {
        let is_error = |finding: &&Value| finding["severity"] == "error" && finding["rule"] != "deletes-data";
        let is_fresh = |finding: &&Value| finding["new"] == true || self.record.refused_before.is_empty();
        let errors: Vec<_> = self.findings.iter().filter(is_error).collect();
        for error in errors.iter().copied().filter(is_fresh) {
            if error["rule"] == "change-not-checked" && self.record.refused.is_empty() {
                found.add(self.case, format!("check does not judge {}", error.text_at("/unit")), &error["message"]);
            } else if self.record.refused.is_empty() && !is_beyond_controllers(error) {
                let what = format!("check reports {} {}", error.text_at("/rule"), error.text_at("/object"));
                found.add(self.case, format!("{}, which is accepted", what.trim()), &error["message"]);
            }
        }
        // One fault may show in several resources: a chart and its release, or a unit and those that wait for it.
        let is_foreseen =
            errors.iter().any(|error| error["rule"] != "change-not-checked" && !is_beyond_controllers(error));
        let is_skip = |message: &String| message.contains("Skipping sync attempt");
        let is_announced = self.of_rule("not-reconciled").next().is_some() && self.record.refused.values().all(is_skip);
        if let Some((key, message)) = self.record.refused.iter().next().filter(|_| !is_foreseen && !is_announced) {
            found.add(self.case, format!("check misses the refusal of {key}"), message);
        }
    }

    fn deletions(&self, found: &mut Differences) {
        let record = self.record;
        let warned: Vec<_> = self.of_rule("deletes-data").collect();
        let is_warned = |key: &String| {
            let is_of_set = |set: &str| key.starts_with("PersistentVolumeClaim/") && key.contains(&format!("-{set}-"));
            let takes_it = |finding: &Value| match finding.text_at("/object").split_once('/') {
                Some(("StatefulSet", set)) => is_of_set(set),
                Some(("Namespace", namespace)) => key.contains(&format!("/{namespace}/")),
                _ => false,
            };
            warned.iter().any(|finding| names(finding, key) || takes_it(finding))
        };
        let is_lost = |key: &&String| record.deleted.contains(*key) || record.recreated.contains_key(*key);
        let uninstalls = self.of_rule("remediation-uninstalls").next().is_some() && !record.refused.is_empty();
        for key in record.deleted.iter().chain(record.recreated.keys()) {
            if holds_data(key) && !is_warned(key) && !uninstalls {
                found.add(self.case, format!("check misses the loss of {key}"), "");
            }
        }
        // The diff shows what the change means to do, which a refusal cuts short.
        if !record.refused.is_empty() || !record.refused_before.is_empty() {
            return;
        }
        let going: Vec<_> =
            self.diff.iter().filter(|one| one["change"] == "deleted" || one["change"] == "at-risk").collect();
        let takes_contents =
            going.iter().any(|entry| entry.text_at("/object").starts_with("CustomResourceDefinition/"));
        for key in record.deleted.iter().filter(|key| !is_gitops(key)) {
            if !going.iter().any(|entry| names(entry, key)) && !is_warned(key) && !takes_contents {
                found.add(self.case, format!("check misses the deletion of {key}"), "");
            }
        }
        let may_go = |key: &String| self.diff.iter().any(|entry| entry["change"] == "at-risk" && names(entry, key));
        for key in record.left.iter().chain(record.changed.keys()).filter(|key| !is_lost(key) && !may_go(key)) {
            if going.iter().chain(&warned).any(|entry| names(entry, key)) {
                found.add(self.case, format!("check deletes {key}, which stays"), "");
            }
        }
    }

    fn writes(&self, found: &mut Differences) {
        if !self.record.refused.is_empty() || !self.record.refused_before.is_empty() {
            return;
        }
        // Controllers make these unasked: the namespace of a unit, and the claims of a StatefulSet.
        let is_implied = |key: &str| {
            key.starts_with("Namespace/") || (holds_data(key) && key.trim_end_matches(char::is_numeric).ends_with('-'))
        };
        let is_judged = self.findings.iter().all(|finding| finding["severity"] != "error");
        // A hook runs beside the change, and what a reinstalled release keeps gets only the new release's name.
        let is_reinstalled = self.of_rule("release-reinstalled").next().is_some();
        let is_aside = |content: &Value| {
            let marks = &content["annotations"];
            marks["helm.sh/hook"].is_string() || (is_reinstalled && marks["helm.sh/resource-policy"] == "keep")
        };
        for (key, _) in self.record.created.iter().chain(&self.record.changed).filter(|(_, content)| !is_aside(content))
        {
            if is_judged && !is_gitops(key) && !is_implied(key) && !self.diff.iter().any(|entry| names(entry, key)) {
                found.add(self.case, format!("check misses the write of {key}"), "");
            }
        }
    }
}
