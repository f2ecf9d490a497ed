//! Applying what a controller needs in order to start, so that it finds the result as its own.

use anyhow::Result;
use api::Cluster;
use engine::Progress;
use model::inventory::Entry;
use model::json::Fields;
use model::{ObjectRef, Unit, UnitKind, kinds};
use serde_json::{Value, json};

use crate::release::Rollout;
use crate::sync::Sync;
use crate::{appliers, health, owners};

const HELM_CONTROLLER: &str = "helm-controller";

/// Applies `unit` under its controller's field manager and labels. Nothing is recorded, so nothing is ever pruned.
pub(crate) async fn start(cluster: &Cluster, unit: &Unit, progress: &Progress) -> Result<()> {
    // Its namespace may be in a unit that only the controller will apply.
    let unit = &Unit { create_namespace: true, ..unit.clone() };
    appliers::ensure_namespace(cluster, unit).await?;
    if let (Some(id), Some(release)) = (unit.release_id(), unit.release()) {
        Rollout { cluster, unit, id: &id, release, may_destroy: false, protected: Default::default(), progress }
            .run()
            .await?;
        return hand_release_over(cluster, unit).await;
    }
    let objects = unit.objects().iter().filter(|object| !object.hook).map(|object| &object.value);
    let (foundations, rest): (Vec<_>, Vec<_>) = objects.partition(|object| kinds::stage(&ObjectRef::of(object)) == 0);
    let owners = owners::read(cluster).await?;
    let sync = Sync { cluster, unit, is_upgrade: false, guarded: Some(&owners), progress };
    sync.send_without_hooks(&foundations).await?;
    let (mut served, mut entries) = (Vec::new(), Vec::new());
    for object in rest {
        // An entry point's instructions must all get there. Of any other unit, the controller brings what cannot yet.
        let address = cluster.address_of(object, &unit.namespace).await?;
        if address.is_some() || (unit.parent.is_none() && kinds::is_instruction(object)) {
            served.push(object);
        }
        let awaited = !kinds::is_instruction(object);
        entries.extend(address.map(|address| Entry { awaited, ..Entry::new(unit, object, address.key) }));
    }
    sync.send(&served, async |_| Ok(())).await?;
    health::until_healthy(cluster, &entries, unit.timeout, progress).await
}

/// Gives Helm's fields to Flux's manager. Owned by both, a field that later leaves the chart would stay for ever.
pub(crate) async fn hand_release_over(cluster: &Cluster, unit: &Unit) -> Result<()> {
    for object in unit.members().into_iter().filter(|_| unit.id.kind() == UnitKind::HelmRelease) {
        let Some((address, stored)) = cluster.stored(object, &unit.namespace).await? else { continue };
        let mut managers = stored.items_at("/metadata/managedFields").to_vec();
        let is_helm = |entry: &Value| entry["manager"] == "helm";
        if !managers.iter().any(is_helm) {
            continue;
        }
        if managers.iter().any(|entry| entry["manager"] == HELM_CONTROLLER) {
            managers.retain(|entry| !is_helm(entry));
        }
        managers.iter_mut().filter(|entry| is_helm(entry)).for_each(|entry| entry["manager"] = HELM_CONTROLLER.into());
        cluster.merge(&address.path(), &json!({"metadata": {"managedFields": managers}})).await?.accepted()?;
    }
    Ok(())
}
