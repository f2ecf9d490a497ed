//! The client-side three-way merge, made by the real kubectl: no imitation merges repeated keys as it does.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use api::Cluster;
use model::{ObjectRef, Unit};
use programs::Output;
use serde_json::Value;

use super::treatment::Treatment;
use super::{Refused, messages, no_such_kind};

pub(super) async fn apply(cluster: &Cluster, unit: &Unit, objects: &[&Value]) -> Result<Vec<Refused>> {
    let mut refusals = Vec::new();
    let mut calls = BTreeMap::<_, Vec<&Value>>::new();
    for &object in objects {
        match cluster.address_of(object, &unit.namespace).await? {
            Some(address) => {
                let namespace = address.key.namespace.unwrap_or_else(|| unit.namespace.clone());
                calls.entry((namespace, Treatment::of(unit, object).strict)).or_default().push(object);
            }
            None => refusals.push(Refused::new(object, no_such_kind(object))),
        }
    }
    for ((namespace, _), objects) in calls {
        let flags = ["--output=name"];
        let output = kubectl(cluster, unit, &namespace, &objects, &flags).await?;
        if output.success() {
            continue;
        }
        // kubectl goes on after a refusal, but not all of its messages name their object.
        let taken: HashSet<_> = output.stdout.lines().collect();
        let left: Vec<_> =
            objects.into_iter().filter(|object| !taken.contains(printed_name(object).as_str())).collect();
        for &object in &left {
            let output = if left.len() == 1 {
                output.clone()
            } else {
                kubectl(cluster, unit, &namespace, &[object], &flags).await?
            };
            if !output.success() {
                refusals.push(Refused::new(object, messages::complaint(&output)));
            }
        }
    }
    Ok(refusals)
}

pub(super) async fn dry_run(cluster: &Cluster, unit: &Unit, object: &Value) -> Result<Result<Value, String>> {
    let namespace = ObjectRef::of(object).namespace.unwrap_or_else(|| unit.namespace.clone());
    let output = kubectl(cluster, unit, &namespace, &[object], &["--dry-run=server", "--output=json"]).await?;
    Ok(if output.success() { Ok(serde_json::from_str(&output.stdout)?) } else { Err(messages::complaint(&output)) })
}

/// One call takes one default namespace, and one kind of validation.
async fn kubectl(
    cluster: &Cluster,
    unit: &Unit,
    namespace: &str,
    objects: &[&Value],
    flags: &[&str],
) -> Result<Output> {
    let stream: String = objects.iter().map(|object| format!("{object}\n")).collect();
    let options = [
        format!("--namespace={namespace}"),
        format!("--field-manager={}", unit.applier.field_manager),
        format!("--validate={}", Treatment::of(unit, objects[0]).strict),
    ];
    let call = || async {
        let kubectl = cluster.kubectl().await?.args(["apply", "--filename=-"]).args(flags);
        kubectl.args(&options).stdin(stream.clone()).output().await
    };
    cluster.repeatable(call).await
}

/// As `--output=name` has it: `deployment.apps/web`.
fn printed_name(object: &Value) -> String {
    let key = ObjectRef::of(object);
    let dot = if key.group.is_empty() { "" } else { "." };
    format!("{}{dot}{}/{}", key.kind.to_lowercase(), key.group, key.name)
}
