//! Objects that go straight to the server: by server-side apply, or whole.

use anyhow::Result;
use api::{Cluster, PARALLEL_REQUESTS, encode, in_parallel};
use model::json::{Fields, replacing};
use model::{ObjectRef, Unit, kinds};
use serde_json::{Value, json};

use super::treatment::{Treatment, Way};
use super::{Refused, no_such_kind, normalize};

pub(super) async fn apply(cluster: &Cluster, unit: &Unit, objects: &[&Value]) -> Result<Vec<Refused>> {
    // Services compete for ports and addresses: in written order, the same one wins every time.
    let (services, others): (Vec<&Value>, Vec<&Value>) =
        objects.iter().partition(|object| kinds::is_core(&ObjectRef::of(object), "Service"));
    let (services, others) = tokio::try_join!(
        in_parallel(1, services.iter().map(|object| apply_one(cluster, unit, object))),
        in_parallel(PARALLEL_REQUESTS, others.iter().map(|object| apply_one(cluster, unit, object))),
    )?;
    Ok(services.into_iter().chain(others).flatten().collect())
}

/// Who comes to own the fields that are sent.
#[derive(Debug, Clone, Copy)]
pub struct Owner<'a> {
    /// The field manager.
    pub manager: &'a str,
    /// Whether it takes them from other managers.
    pub forces: bool,
}

async fn apply_one(cluster: &Cluster, unit: &Unit, object: &Value) -> Result<Option<Refused>> {
    // An object of a client-side unit that opts in is applied as Argo CD does it: forced.
    let forces = unit.applier.force_conflicts || unit.applier.kind == project::ApplierKind::Client;
    let reply = send(cluster, unit, object, Owner { manager: &unit.applier.field_manager, forces }, "").await?;
    Ok(reply.and_then(Result::err).map(|message| Refused::new(object, message)))
}

/// The stored object or the refusal; nothing if the object asks not to be sent. `query` is added to the request's.
pub(super) async fn send(
    cluster: &Cluster,
    unit: &Unit,
    object: &Value,
    owner: Owner<'_>,
    query: &str,
) -> Result<Option<Result<Value, String>>> {
    let treatment = Treatment::of(unit, object);
    if treatment.way == Way::Skip {
        return Ok(None);
    }
    let Some(address) = cluster.address_of(object, &unit.namespace).await? else {
        return Ok(Some(Err(no_such_kind(object))));
    };
    let validation = if treatment.strict { "Strict" } else { "Ignore" };
    let options = format!("fieldManager={}&fieldValidation={validation}{query}", encode(owner.manager));
    let (path, collection) = (format!("{}?{options}", address.path()), format!("{}?{options}", address.collection));
    let reply = match treatment.way {
        _ if object.text_at("/metadata/name").is_empty() => cluster.post(&collection, object).await?,
        Way::CreateOnly if cluster.get(&address.path()).await?.found()?.is_some() => return Ok(None),
        Way::Replace => match cluster.get(&address.path()).await?.found()? {
            None => cluster.post(&collection, object).await?,
            Some(stored) => cluster.put(&path, &replacing(object, &stored)).await?,
        },
        _ => {
            let path = format!("{path}&force={}", owner.forces);
            let reply = cluster.apply(&path, object).await?;
            if reply.refusal().is_some_and(|words| words.contains("field not declared in schema"))
                && let Some(known) = normalize::without_unknown_fields(cluster, unit, &address, object).await?
            {
                cluster.apply(&path, &known).await?
            } else if let Some(patch) =
                migration(&reply.body, owner.manager).filter(|_| unit.is_application() && query.is_empty())
            {
                cluster.merge(&address.path(), &patch).await?.accepted()?;
                cluster.apply(&path, object).await?
            } else {
                reply
            }
        }
    };
    Ok(Some(reply.refusal().map_or(Ok(reply.body), Err)))
}

/// The patch that gives `manager` the fields of client-side applies, so that its next apply removes those that it lacks.
fn migration(stored: &Value, manager: &str) -> Option<Value> {
    let is_client_side = |entry: &Value| {
        let annotations = &entry["fieldsV1"]["f:metadata"]["f:annotations"];
        entry["operation"] == "Update" && annotations["f:kubectl.kubernetes.io/last-applied-configuration"].is_object()
    };
    let (old, mut entries): (Vec<_>, Vec<_>) =
        stored.items_at("/metadata/managedFields").iter().cloned().partition(is_client_side);
    let own = entries.iter_mut().find(|entry| entry["manager"] == manager && entry["operation"] == "Apply")?;
    old.iter().for_each(|old| json_patch::merge(&mut own["fieldsV1"], &old["fieldsV1"]));
    (!old.is_empty()).then(|| json!({"metadata": {"managedFields": entries}}))
}
