//! The ways objects reach a server. Nothing here waits for health, so the live run and the rehearsal share it all.

mod client;
mod crds;
pub mod helm;
mod messages;
mod namespace;
mod normalize;
mod refusals;
mod server;
mod treatment;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use api::{Address, Cluster, PARALLEL_REQUESTS, in_parallel};
use model::json::Fields;
use model::{ObjectRef, Unit, kinds};
use serde_json::Value;
use system::{Probe, wait_until};

use treatment::{Recreate, Treatment, Way};

pub use crds::await_crds;
pub use namespace::ensure_namespace;
pub use refusals::{
    IMMUTABILITY_SIGNS, NO_NAMESPACE, Refused, is_unanswered, lacks_default_account, lacks_kind, lacks_object,
    no_such_kind, split_refused,
};
pub use server::Owner;
pub use treatment::is_left_alone;

const DELETION_LIMIT: Duration = Duration::from_secs(120);

/// The manager that owns the fields of `unit` once it is applied. The helm program always goes by its own name.
pub fn field_manager(unit: &Unit) -> &str {
    if unit.applier.kind.is_helm() { "helm" } else { &unit.applier.field_manager }
}

/// `objects` in batches, each of which needs only those before it.
pub fn stages<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Vec<Vec<&'a Value>> {
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    for object in objects {
        stages.entry(kinds::stage(&ObjectRef::of(object))).or_default().push(object);
    }
    stages.into_values().collect()
}

/// Whether a stored object may be deleted in order to be recreated.
pub type Expendable<'a> = &'a (dyn Fn(&Value) -> bool + Sync);

/// Sends one batch of a unit that Helm does not apply. Every object is tried, and its CRDs are served on return.
pub async fn send(
    cluster: &Cluster,
    unit: &Unit,
    batch: &[&Value],
    expendable: Expendable<'_>,
) -> Result<Vec<Refused>> {
    let (mut normalized, mut remaining) = (Vec::new(), Vec::new());
    let all =
        in_parallel(PARALLEL_REQUESTS, batch.iter().map(|object| normalize::normalized(cluster, unit, object))).await?;
    for (object, result) in batch.iter().zip(all) {
        match result {
            Ok(object) => normalized.push(object),
            Err(words) => remaining.push(Refused::new(object, words)),
        }
    }
    let batch: &[&Value] = &Vec::from_iter(&normalized);
    let treatments =
        in_parallel(PARALLEL_REQUESTS, batch.iter().map(|object| Treatment::against_stored(cluster, unit, object)))
            .await?;
    let by_key: HashMap<_, _> = batch
        .iter()
        .zip(treatments)
        .rev()
        .map(|(&object, treatment)| (ObjectRef::of(object), (object, treatment)))
        .collect();
    let (mut recreated, sent): (Vec<&Value>, Vec<&Value>) =
        batch.iter().partition(|object| by_key[&ObjectRef::of(object)].1.recreate == Recreate::Always);
    let (merged, direct): (Vec<&Value>, Vec<&Value>) =
        sent.iter().partition(|object| Treatment::of(unit, object).way == Way::Client);
    let mut refusals = client::apply(cluster, unit, &merged).await?;
    refusals.extend(server::apply(cluster, unit, &direct).await?);
    for refused in refusals {
        match by_key.get(&refused.key) {
            Some((object, treatment)) if treatment.recreates_after(&refused.message) => recreated.push(object),
            _ => remaining.push(refused),
        }
    }
    for object in recreated {
        remaining.extend(recreate(cluster, unit, object, expendable).await?);
    }
    let (_, taken) = split_refused(batch, &remaining);
    remaining.extend(await_crds(cluster, &taken).await?);
    Ok(remaining)
}

/// What the server would store for `object` if `unit` sent it now, or its refusal; nothing if it would not be sent.
///
/// Helm 3's merge cannot be asked for without Helm, and a forced server-side apply is used instead.
pub async fn dry_run(
    cluster: &Cluster,
    unit: &Unit,
    object: &Value,
    owner: Owner<'_>,
) -> Result<Option<Result<Value, String>>> {
    let reply = try_sending(cluster, unit, object, owner).await?;
    let Some(Err(words)) = &reply else { return Ok(reply) };
    if !Treatment::of(unit, object).recreates_after(words) {
        return Ok(reply);
    }
    // What is deleted must be able to come back.
    let Some(address) = cluster.address_of(object, &unit.namespace).await? else { return Ok(reply) };
    Ok(cluster.try_create(&address.collection, object).await?.refusal_as_new().map(Err))
}

/// Whether sending `object` would delete the stored one first.
pub async fn would_recreate(cluster: &Cluster, unit: &Unit, object: &Value) -> Result<bool> {
    let treatment = Treatment::against_stored(cluster, unit, object).await?;
    if treatment.recreate != Recreate::WhenInvalid {
        return Ok(treatment.recreate == Recreate::Always);
    }
    let reply = try_sending(cluster, unit, object, Owner { manager: field_manager(unit), forces: true }).await?;
    Ok(matches!(reply, Some(Err(words)) if treatment.recreates_after(&words)))
}

async fn try_sending(
    cluster: &Cluster,
    unit: &Unit,
    object: &Value,
    owner: Owner<'_>,
) -> Result<Option<Result<Value, String>>> {
    let object = &match normalize::normalized(cluster, unit, object).await? {
        Ok(object) => object,
        Err(words) => return Ok(Some(Err(words))),
    };
    match Treatment::of(unit, object).way {
        Way::Client => client::dry_run(cluster, unit, object).await.map(Some),
        _ => server::send(cluster, unit, object, owner, "&dryRun=All").await,
    }
}

/// Deletes the object if it exists, and recreates it.
async fn recreate(cluster: &Cluster, unit: &Unit, object: &Value, expendable: Expendable<'_>) -> Result<Vec<Refused>> {
    if let Some((address, stored)) = cluster.stored(object, &unit.namespace).await? {
        if !expendable(&stored) {
            let words =
                format!("recreating it would delete its data; if you mean that, add --allow-destroy={}", unit.id);
            return Ok(vec![Refused::new(object, words)]);
        }
        let uid = stored.text_at("/metadata/uid");
        cluster.delete(&address.path(), Some(uid)).await?;
        await_deletion(cluster, &address, uid).await?;
    }
    if Treatment::of(unit, object).way == Way::Client {
        client::apply(cluster, unit, &[object]).await
    } else {
        server::apply(cluster, unit, &[object]).await
    }
}

/// Waits until the object with this `uid`, which was deleted, has gone.
pub async fn await_deletion(cluster: &Cluster, address: &Address, uid: &str) -> Result<()> {
    wait_until(&format!("{} to go", address.key), DELETION_LIMIT, || async {
        let stored =
            cluster.get(&address.path()).await?.found()?.filter(|stored| stored.text_at("/metadata/uid") == uid);
        Ok(stored.map_or(Probe::Ready(()), |_| Probe::Waiting("it is still there".into())))
    })
    .await
}
