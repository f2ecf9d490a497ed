//! Data that applying a unit would delete, although no object leaves it.

use std::collections::HashSet;

use anyhow::Result;
use api::Cluster;
use model::deletions::may_hold_data;
use model::json::Fields;
use model::{Loss, ObjectRef, ObservedUnits, Unit, deletions};
use serde_json::Value;

use crate::appliers::Owner;
use crate::appliers::helm::{History, would_send};
use crate::{appliers, ignored, owners};

/// What is recreated, what a chart drops once it sees the cluster, and the PVCs of what shrinks.
pub async fn hidden_losses(cluster: &Cluster, observed: &ObservedUnits, unit: &Unit) -> Result<Vec<Loss>> {
    let mut lost = Vec::new();
    let mut next: Vec<Value> =
        unit.members().into_iter().filter(|one| may_shed(observed, unit, one)).cloned().collect();
    match unit.release_id().map(|release| observed.record_of_release(&release)) {
        None => {
            let is_suspect = |object: &&Value| {
                may_hold_data(object) || observed.entry(unit, object).is_some_and(|one| observed.holds_data(one))
            };
            let mut recreated = Vec::new();
            for object in unit.members().into_iter().filter(is_suspect).collect::<Vec<_>>() {
                recreated.extend(appliers::would_recreate(cluster, unit, object).await?.then_some(object));
            }
            lost = owners::among(&observed.owners, cluster, unit, recreated).await?;
        }
        Some(None) => {}
        Some(Some(record)) => {
            let known = [observed.spared(record, Some(unit)), observed.deleted(&unit.id)].concat();
            let known: HashSet<_> = known.into_iter().map(|entry| &entry.key).collect();
            let data = record.objects.iter().filter(|entry| observed.holds_data(entry) && !known.contains(&entry.key));
            let data: Vec<_> = data.filter(|entry| !observed.objects[&entry.key].marks.helm).collect();
            if !(data.is_empty() && next.is_empty())
                && let Ok(sent) = would_send(cluster, unit).await?
            {
                let kept: HashSet<_> = sent.iter().flat_map(|object| unit.possible_keys(object)).collect();
                lost.extend(data.iter().map(|entry| &entry.key).filter(|key| !kept.contains(key)).cloned());
                next = sent.into_iter().filter(|one| may_shed(observed, unit, one)).collect();
            }
        }
    }
    lost.extend(of_hooks(cluster, observed, unit).await?);
    let mut lost: Vec<_> = lost.into_iter().map(Loss::Object).collect();
    for object in &next {
        lost.extend(of_shrinking(cluster, observed, unit, object).await?);
    }
    Ok(lost)
}

async fn of_hooks(cluster: &Cluster, observed: &ObservedUnits, unit: &Unit) -> Result<Vec<ObjectRef>> {
    let has_any = unit.objects().iter().any(|object| object.hook && may_hold_data(&object.value));
    let Some(release) = unit.release_id().filter(|_| has_any) else { return Ok(Vec::new()) };
    let hooks = deletions::recreated_hooks(unit, History::read(cluster, &release).await?.is_installed());
    owners::among(&observed.owners, cluster, unit, hooks.map(|hook| &hook.value).collect()).await
}

fn may_shed(observed: &ObservedUnits, unit: &Unit, object: &Value) -> bool {
    let owns_claims =
        |key: &ObjectRef| observed.objects.get(key).is_none_or(|seen| observed.owners.sheds_claims(key, &seen.uid));
    let is_operators = may_hold_data(object) && unit.possible_keys(object).iter().all(owns_claims);
    (object["kind"] == "StatefulSet" || is_operators) && !appliers::is_left_alone(unit, object)
}

async fn of_shrinking(cluster: &Cluster, observed: &ObservedUnits, unit: &Unit, object: &Value) -> Result<Vec<Loss>> {
    let Some((address, stored)) = cluster.stored(object, &unit.namespace).await? else { return Ok(Vec::new()) };
    if observed.owners.sheds_claims(&address.key, stored.text_at("/metadata/uid")) {
        // Only the server knows what becomes of a field that is left out.
        let owner = Owner { manager: appliers::field_manager(unit), forces: true };
        let next = appliers::dry_run(cluster, unit, object, owner).await?.and_then(Result::ok);
        let mut merged = stored.clone();
        json_patch::merge(&mut merged, object);
        let shrinks = deletions::scaled_down(&stored["spec"], &next.unwrap_or(merged)["spec"]);
        return Ok(Vec::from_iter(shrinks.then_some(Loss::ClaimsOf(address.key))));
    }
    // A count that is no longer sent falls back to one. One that never was sent is somebody else's, and stays.
    let was_never_sent = observed
        .entry(unit, object)
        .is_some_and(|entry| entry.shape.is_object() && entry.shape["spec"]["replicas"].is_null());
    let replicas = stored.number("/spec/replicas").filter(|_| was_never_sent).unwrap_or(1);
    let object = ignored::as_sent(cluster, unit, object).await?;
    Ok(deletions::shed_claims(&address.key, &stored, &object, replicas).into_iter().map(Loss::Object).collect())
}
