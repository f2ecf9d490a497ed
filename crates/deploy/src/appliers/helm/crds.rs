//! A chart's `crds` folder, which is no part of its release.

use anyhow::Result;
use api::{Cluster, PARALLEL_REQUESTS, encode, in_parallel};
use model::json::replacing;
use model::{CrdPolicy, Unit, UnitKind};
use serde_json::Value;

use super::history::History;
use super::method::Method;
use crate::appliers::{Refused, await_crds, no_such_kind};

/// Applies the folder by the unit's policy, and waits until its kinds are served.
pub async fn apply_crds(cluster: &Cluster, unit: &Unit, history: &History) -> Result<Vec<Refused>> {
    let (Some(id), Some(release)) = (unit.release_id(), unit.release()) else { return Ok(Vec::new()) };
    let policy = if history.is_installed() { release.crds_on_upgrade } else { release.crds_on_install };
    let wanted = unit.objects().iter().filter(|object| object.from_crds_folder && policy != CrdPolicy::Skip);
    let crds: Vec<_> = wanted.map(|object| &object.value).collect();
    // There Flux creates by applying, which also updates.
    let is_server_side = !crds.is_empty()
        && unit.id.kind() == UnitKind::HelmRelease
        && Method::of_deployment(cluster, unit, &id, history).await?.is_server_side;
    let sent = crds.iter().map(|crd| apply_crd(cluster, unit, crd, policy, is_server_side));
    let mut refusals: Vec<_> = in_parallel(PARALLEL_REQUESTS, sent).await?.into_iter().flatten().collect();
    refusals.extend(await_crds(cluster, &crds).await?);
    Ok(refusals)
}

async fn apply_crd(
    cluster: &Cluster,
    unit: &Unit,
    crd: &Value,
    policy: CrdPolicy,
    is_server_side: bool,
) -> Result<Option<Refused>> {
    let Some(address) = cluster.address_of(crd, &unit.namespace).await? else {
        return Ok(Some(Refused::new(crd, no_such_kind(crd))));
    };
    let manager = encode(&unit.applier.field_manager);
    let path = format!("{}?fieldManager={manager}", address.path());
    let mut reply = match is_server_side {
        true => cluster.apply(&format!("{path}&force=true"), crd).await?,
        false => cluster.post(&format!("{}?fieldManager={manager}", address.collection), crd).await?,
    };
    if reply.code == 409 {
        if policy == CrdPolicy::Create {
            return Ok(None);
        }
        let stored = cluster.get(&address.path()).await?.accepted()?;
        reply = cluster.put(&path, &replacing(crd, &stored)).await?;
    }
    Ok(reply.refusal().map(|message| Refused::new(crd, message)))
}
