//! The ways objects reach a server. Nothing here waits for health, so the live run and the rehearsal share it all.

mod client;
pub(crate) mod helm;
mod messages;
mod refusals;
mod server;
mod treatment;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use model::{ObjectRef, Unit};
use serde_json::{Value, json};
use system::{Probe, wait_until};

pub(crate) use refusals::{
    IMMUTABILITY_SIGNS, Refused, is_unanswered, lacks_default_account, lacks_kind, lacks_object, no_such_kind,
    split_refused,
};
pub(crate) use server::Owner;
pub(crate) use treatment::is_left_alone;
use treatment::{Recreate, Treatment, Way};

use crate::api::{Address, Cluster};
use crate::parallel::{PARALLEL_REQUESTS, in_parallel};
use crate::{Readiness, kinds, readiness};
use model::json::Fields;

const CRD_LIMIT: Duration = Duration::from_secs(60);
const DELETION_LIMIT: Duration = Duration::from_secs(120);

/// The manager that owns the fields of `unit` once it is applied. The helm program always goes by its own name.
pub(crate) fn field_manager(unit: &Unit) -> &str {
    if unit.applier.kind.is_helm() { "helm" } else { &unit.applier.field_manager }
}

/// `objects` in batches, each of which needs only those before it.
pub(crate) fn stages<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Vec<Vec<&'a Value>> {
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    for object in objects {
        stages.entry(kinds::stage(&ObjectRef::of(object))).or_default().push(object);
    }
    stages.into_values().collect()
}

/// Whether a stored object may be deleted in order to be made anew.
pub(crate) type Expendable<'a> = &'a (dyn Fn(&Value) -> bool + Sync);

/// Sends one batch of a unit that Helm does not apply. Every object is tried, and its CRDs are served on return.
pub(crate) async fn send(
    cluster: &Cluster,
    unit: &Unit,
    batch: &[&Value],
    expendable: Expendable<'_>,
) -> Result<Vec<Refused>> {
    let (mut remade, sent): (Vec<&Value>, Vec<&Value>) =
        batch.iter().partition(|object| Treatment::of(unit, object).recreate == Recreate::Always);
    let (merged, direct): (Vec<&Value>, Vec<&Value>) =
        sent.iter().partition(|object| Treatment::of(unit, object).way == Way::Client);
    let mut refusals = client::apply(cluster, unit, &merged).await?;
    refusals.extend(server::apply(cluster, unit, &direct).await?);
    let by_key: HashMap<_, _> = batch.iter().rev().map(|&object| (ObjectRef::of(object), object)).collect();
    let mut standing = Vec::new();
    for refused in refusals {
        match by_key.get(&refused.key) {
            Some(object) if Treatment::of(unit, object).recreates_after(&refused.message) => remade.push(object),
            _ => standing.push(refused),
        }
    }
    for object in remade {
        standing.extend(recreate(cluster, unit, object, expendable).await?);
    }
    let (_, taken) = split_refused(batch, &standing);
    standing.extend(await_crds(cluster, &taken).await?);
    Ok(standing)
}

/// What the server would store for `object` if `unit` sent it now, or its refusal; nothing if it would not be sent.
///
/// Helm 3's merge cannot be asked for without Helm, and a forced server-side apply stands in for it.
pub(crate) async fn dry_run(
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
    // What is deleted must be able to come back. The server validates before it notices that the name is taken.
    let Some(address) = cluster.address_of(object, &unit.namespace).await? else { return Ok(reply) };
    let as_new = cluster.post(&format!("{}?dryRun=All", address.collection), object).await?;
    Ok((as_new.code == 422 && !as_new.message().contains("already allocated")).then(|| Err(as_new.message())))
}

/// Whether sending `object` would delete the stored one first.
pub(crate) async fn would_recreate(cluster: &Cluster, unit: &Unit, object: &Value) -> Result<bool> {
    let treatment = Treatment::of(unit, object);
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
    match Treatment::of(unit, object).way {
        Way::Client => client::dry_run(cluster, unit, object).await.map(Some),
        _ => server::send(cluster, unit, object, owner, "&dryRun=All").await,
    }
}

/// Deletes the object if it exists, and sends it anew.
async fn recreate(cluster: &Cluster, unit: &Unit, object: &Value, expendable: Expendable<'_>) -> Result<Vec<Refused>> {
    if let Some((address, stored)) = cluster.stored(object, &unit.namespace).await? {
        if !expendable(&stored) {
            let words =
                format!("making it anew would delete its data; if you mean that, add --allow-destroy={}", unit.id);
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
pub(crate) async fn await_deletion(cluster: &Cluster, address: &Address, uid: &str) -> Result<()> {
    wait_until(&format!("{} to go", address.key), DELETION_LIMIT, || async {
        let stored =
            cluster.get(&address.path()).await?.found()?.filter(|stored| stored.text_at("/metadata/uid") == uid);
        Ok(stored.map_or(Probe::Ready(()), |_| Probe::Waiting("it is still there".into())))
    })
    .await
}

/// Waits until the CRDs among `objects` are served, and returns those that never will be.
pub(crate) async fn await_crds(cluster: &Cluster, objects: &[&Value]) -> Result<Vec<Refused>> {
    let crds: Vec<&Value> = objects.iter().copied().filter(|object| kinds::is_crd(&ObjectRef::of(object))).collect();
    if crds.is_empty() {
        return Ok(Vec::new());
    }
    cluster.forget_kinds();
    let waits = crds.iter().map(|crd| await_crd(cluster, crd));
    Ok(in_parallel(PARALLEL_REQUESTS, waits).await?.into_iter().flatten().collect())
}

async fn await_crd(cluster: &Cluster, crd: &Value) -> Result<Option<Refused>> {
    wait_until(&ObjectRef::of(crd).to_string(), CRD_LIMIT, || async {
        let Some((_, stored)) = cluster.stored(crd, "").await? else { return Ok(Probe::Ready(None)) };
        // Its kinds are served once a certificate is injected, which may take the very workload that follows.
        if stored.condition("Established").is_some_and(|condition| condition["reason"] == "InvalidCABundle") {
            return Ok(Probe::Ready(None));
        }
        match readiness(&stored) {
            Readiness::Failed(reason) => return Ok(Probe::Ready(Some(Refused::new(crd, reason)))),
            Readiness::Waiting(reason) => return Ok(Probe::Waiting(reason)),
            Readiness::Ready => {}
        }
        for version in stored.items_at("/spec/versions").iter().filter(|version| version["served"] == true) {
            let api_version = format!("{}/{}", stored.text_at("/spec/group"), version.text_at("/name"));
            let sample = json!({"apiVersion": api_version, "kind": stored.text_at("/spec/names/kind")});
            if cluster.address_of(&sample, "").await?.is_none() {
                return Ok(Probe::Waiting(format!("{api_version} is not served yet")));
            }
        }
        Ok(Probe::Ready(None))
    })
    .await
}

/// Creates the unit's namespace, if the unit asks for that and does not bring it along.
pub(crate) async fn ensure_namespace(cluster: &Cluster, unit: &Unit) -> Result<()> {
    let (true, Ok(content)) = (unit.create_namespace, &unit.content) else { return Ok(()) };
    let own = content.objects.iter().any(|object| {
        let key = object.key();
        kinds::is_core(&key, "Namespace") && key.name == unit.namespace
    });
    let mut namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": unit.namespace}});
    if own && !unit.applier.kind.is_helm() {
        return Ok(());
    } else if own {
        // Helm needs the namespace for its record first, and then adopts only what bears its marks.
        json_patch::merge(&mut namespace, &helm::ownership(unit));
    }
    let reply = cluster.post("/api/v1/namespaces", &namespace).await?;
    if reply.code == 409 { Ok(()) } else { reply.accepted().map(drop) }
}
