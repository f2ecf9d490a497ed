//! `apply`, doing the controller's work, must refuse the same changes and leave the same objects.

use std::collections::{BTreeMap, BTreeSet};

use model::json::{Fields, differences};
use serde_json::Value;

use super::Records;
use super::check::AtRisk;
use super::differences::Differences;
use super::lab::Lab;
use crate::batch::Batch;
use crate::cases::{Case, Side};
use crate::cluster::{Cluster, is_gitops};
use crate::record::Record;

/// By case, what hullwright said when it failed.
type Failures = BTreeMap<String, String>;

pub async fn compare(lab: &mut Lab, batch: &Batch, records: &Records, at_risk: &AtRisk, found: &mut Differences) {
    let record = |case: &Case| &records[&case.id()];
    // `apply` does not start from a refused state, and would wait as long as the controller for what never comes.
    let is_endless = |message: &String| message.starts_with("NeverFinishes") || message.starts_with("FailedCreate");
    let can_run =
        |case: &&Case| record(case).refused_before.is_empty() && !record(case).refused.values().any(is_endless);
    let mut cases: Vec<_> = batch.cases.iter().filter(can_run).collect();
    if cases.is_empty() {
        return;
    }
    let cluster = match lab.spare.take() {
        Some(cluster) => cluster,
        None => Cluster::start(&[]).await,
    };
    let failures = advance(lab, &cluster, batch, &cases, Side::Before);
    for case in cases.extract_if(.., |case| failures.contains_key(&case.id())) {
        found.add(case, "apply fails on the base".to_owned(), &failures[&case.id()]);
    }
    let before = cluster.snapshot(batch).await;
    let failures = advance(lab, &cluster, batch, &cases, Side::After);
    let after = cluster.snapshot(batch).await;
    for case in cases {
        let record = record(case);
        match (failures.get(&case.id()), record.refused.iter().next()) {
            (Some(_), Some(_)) => {}
            (Some(said), None) => found.add(case, "apply fails on what is accepted".to_owned(), said),
            (None, Some((key, message))) if !message.contains("Skipping sync attempt") => {
                found.add(case, format!("apply misses the refusal of {key}"), message);
            }
            (None, _) => {
                let done = Record::between(&before, &after, &cluster, batch, case);
                compare_objects(case, record, &done, &at_risk[&case.id()], found);
            }
        }
    }
    if batch.cases.len() == 1 && cluster.wipe(batch).await {
        lab.spare = Some(cluster);
    }
}

/// Takes `cases` to `side`. One fault stops a whole run, so the cases that fail are held back and the rest run again.
fn advance(lab: &Lab, cluster: &Cluster, batch: &Batch, cases: &[&Case], side: Side) -> Failures {
    let mut failures = Failures::new();
    while failures.len() < cases.len() {
        let files = batch.files(|case| match cases.iter().any(|other| other.id() == case.id()) {
            true if !failures.contains_key(&case.id()) => Some(side),
            is_known => (is_known && side == Side::After).then_some(Side::Before),
        });
        if files.is_empty() {
            break;
        }
        lab.write("live", &files, batch, side, Some(cluster));
        let (passed, report) = lab.run("-C live apply --yes --allow-destroy");
        let errors = report.items_at("/findings").iter().filter(|finding| finding["severity"] == "error");
        let failed = report.items_at("/steps").iter().filter(|step| step["error"].is_string());
        let faults: Vec<_> = errors.chain(failed).map(Value::to_string).collect();
        let going: Vec<_> = cases.iter().filter(|case| !failures.contains_key(&case.id())).collect();
        let fault_of = |case: &Case| faults.iter().find(|fault| batch.concerns(case, fault)).cloned();
        let named: Failures = going.iter().filter_map(|case| Some((case.id(), fault_of(case)?))).collect();
        if passed {
            break;
        } else if named.is_empty() {
            // Only cases that were held back can have failed again, unless the fault is in what all share.
            let is_held_back = |fault: &String| batch.cases.iter().any(|case| batch.concerns(case, fault));
            assert!(!faults.is_empty() && faults.iter().all(is_held_back), "{}: {report:#}", batch.title());
            break;
        }
        failures.extend(named);
    }
    failures
}

fn compare_objects(case: &Case, record: &Record, done: &Record, at_risk: &BTreeSet<String>, found: &mut Differences) {
    let keys_of = |one: &Record| -> Vec<String> {
        one.written().map(|(key, _)| key).chain(&one.deleted).chain(&one.left).cloned().collect()
    };
    let keys: BTreeSet<_> = [keys_of(record), keys_of(done)].concat().into_iter().collect();
    // `apply` keeps by design what is only at risk, and with a namespace its contents.
    let is_spared = |key: &String| {
        let is_in = |namespace: &str| key.contains(&format!("/{namespace}/"));
        at_risk.iter().any(|risk| risk == key || risk.strip_prefix("Namespace/").is_some_and(is_in))
    };
    for key in keys.iter().filter(|key| !is_gitops(key) && !is_spared(key)) {
        let [theirs, ours] = [record, done].map(|one| fate(one, key));
        let [expected, stored] = [record, done].map(|one| one.written().find(|(other, _)| *other == key));
        if theirs != ours {
            let details =
                format!("{:?}, recorded {:?}", stored.map(|it| it.1.to_string()), expected.map(|it| it.1.to_string()));
            found.add(case, format!("after apply {key} is {ours}, not {theirs}"), details);
        } else if let Some(((_, expected), (_, stored))) = expected.zip(stored).filter(|(one, other)| one != other) {
            let paths: Vec<_> = differences(expected, stored).iter().map(|path| yaml::display_path(path)).collect();
            let details = format!("{stored}, recorded {expected}");
            found.add(case, format!("after apply {key} differs in {}", paths.join(", ")), details);
        }
    }
}

fn fate(record: &Record, key: &String) -> &'static str {
    match () {
        () if record.created.contains_key(key) => "created",
        () if record.recreated.contains_key(key) => "recreated",
        () if record.changed.contains_key(key) => "changed",
        () if record.deleted.contains(key) => "deleted",
        () if record.left.contains(key) => "left",
        () => "absent",
    }
}
