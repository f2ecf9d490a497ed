//! Reading what a cluster has of the project's units.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use api::{Cluster, PARALLEL_PROGRAMS, in_parallel};
use model::deletions::DataOwners;
use model::handover::Role;
use model::inventory::{Entry, Record, Stage};
use model::json::Fields;
use model::{KeepMarks, LiveObject, ObjectRef, ObservedUnits, ReleaseId, Unit};

use crate::appliers::helm::{self, History};
use crate::{drift, handover, health, inventory, owners};

/// These reads are nearly all that a run with nothing to do waits for, and no other work goes on beside them.
const PARALLEL_READS: usize = 48;

/// Reads the inventory, and every object and release that it names. `units` are all of the project's.
pub async fn observe(cluster: &Cluster, units: &[Unit]) -> Result<Arc<ObservedUnits>> {
    let of_releases = async {
        let controllers = handover::observe(cluster, units).await?;
        let roles = controllers.roles(units);
        let ours = units.iter().filter(|unit| roles[&unit.id] == Role::Ours);
        let ours: Vec<_> = ours.filter_map(|unit| Some((unit, unit.release_id()?))).collect();
        let releases = release_states(cluster, &ours).await?;
        Ok((controllers, ours, releases))
    };
    let (mut records, owners, (controllers, ours, releases)) =
        tokio::try_join!(inventory::read_all(cluster), owners::read(cluster), of_releases)?;
    let recorded: HashSet<_> = records.iter().map(|record| record.id.clone()).collect();
    let mut known: HashSet<_> = records.iter().filter_map(|record| record.release.clone()).collect();
    let mut foreign = Vec::new();
    for (unit, id) in ours {
        if releases.contains_key(&id) && !recorded.contains(&unit.id) && known.insert(id.clone()) {
            foreign.push(foreign_release(cluster, unit, id));
        }
    }
    records.extend(in_parallel(PARALLEL_PROGRAMS, foreign).await?);

    let entries: Vec<_> = records.iter().flat_map(|record| &record.objects).collect();
    cluster.learn_kinds(entries.iter().map(|entry| entry.api_version.as_str()).collect()).await?;
    let reads = entries.iter().map(|entry| look(cluster, &owners, entry));
    let objects = in_parallel(PARALLEL_READS, reads).await?.into_iter().flatten().collect();

    let mut observed = ObservedUnits::new(records, objects, units, controllers, owners);
    observed.releases = releases;
    cluster.expect_answers();
    Ok(Arc::new(observed))
}

/// The state of the latest revision of each of these releases that exists.
async fn release_states(cluster: &Cluster, wanted: &[(&Unit, ReleaseId)]) -> Result<HashMap<ReleaseId, String>> {
    let histories = History::read_all(cluster, wanted.iter().map(|(_, id)| id.namespace.as_str()).collect()).await?;
    Ok(wanted.iter().filter_map(|(_, id)| Some((id.clone(), histories.get(id)?.status()?.to_owned()))).collect())
}

async fn look(cluster: &Cluster, owners: &DataOwners, entry: &Entry) -> Result<Option<(ObjectRef, LiveObject)>> {
    let Some((_, stored)) = cluster.find(&entry.api_version, &entry.key, "").await? else { return Ok(None) };
    let (uid, edits) = (stored.text_at("/metadata/uid").to_owned(), drift::edits(&entry.shape, &stored));
    let (marks, holds_data) = (KeepMarks::of(&stored), owners.holds_data(&stored));
    let readiness = health::of(cluster, &stored).await;
    Ok(Some((entry.key.clone(), LiveObject { uid, readiness, marks, holds_data, edits })))
}

/// A record for a release that somebody else installed, so that the plan knows what its upgrade would delete.
async fn foreign_release(cluster: &Cluster, unit: &Unit, id: ReleaseId) -> Result<Record> {
    let mut objects = Vec::new();
    for object in helm::manifest(cluster, unit.applier.kind, &id, None).await? {
        if let Some(address) = cluster.address_of(&object, &unit.namespace).await? {
            let uid =
                cluster.get(&address.path()).await?.found()?.map(|stored| stored.text_at("/metadata/uid").to_owned());
            objects.push(Entry {
                uid,
                made: true,
                secrets: Some(Default::default()),
                ..Entry::new(unit, &object, address.key)
            });
        }
    }
    let record = Record::new(unit, String::new(), Stage::Healthy);
    Ok(Record { needs: Vec::new(), release_adopted: true, objects, ..record })
}
