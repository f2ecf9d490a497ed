//! Sharing a cluster with Flux or Argo CD: hullwright starts the controller off, and from then on only watches.

mod bootstrap;
mod pushed;
mod status;

use std::collections::HashSet;

use anyhow::Result;
use api::{Cluster, PARALLEL_REQUESTS, encode, for_each_unit, in_parallel};
use model::handover::{ARGO_CONTROLLER, Controllers, LiveDeclaration};
use model::{EntryKind, Unit, kinds};
use status::live_declaration;

pub(crate) use bootstrap::{hand_release_over, start};
pub(crate) use status::await_controller;

/// Asks nothing where the project has no entry point.
pub(crate) async fn observe(cluster: &Cluster, units: &[Unit]) -> Result<Controllers> {
    let mut found = Controllers::default();
    if units.iter().all(|unit| unit.gitops.is_none()) {
        return Ok(found);
    }
    let flux = format!("fieldSelector={}", encode("metadata.name=kustomize-controller"));
    let argo = format!("labelSelector={}", encode(&format!("app.kubernetes.io/name={ARGO_CONTROLLER}")));
    let places = [
        (EntryKind::Flux, "deployments", &flux),
        (EntryKind::ArgoCd, "statefulsets", &argo),
        (EntryKind::ArgoCd, "deployments", &argo),
    ];
    let paths = places.map(|(_, resource, selector)| format!("/apis/apps/v1/{resource}?{selector}"));
    let lists = in_parallel(PARALLEL_REQUESTS, paths.iter().map(|path| cluster.list_metadata(path))).await?;
    found.running = places.iter().zip(lists).filter(|(_, list)| !list.is_empty()).map(|(place, _)| place.0).collect();
    let watched: Vec<_> =
        units.iter().filter(|unit| unit.gitops.is_some_and(|gitops| found.runs(gitops.controller))).collect();
    let declarations =
        in_parallel(PARALLEL_REQUESTS, watched.iter().map(|unit| live_declaration(cluster, unit))).await?;
    let declarations: Vec<_> =
        watched.iter().zip(declarations).filter_map(|(unit, live)| Some((unit.id.clone(), live?))).collect();
    let roots: Vec<_> = watched.into_iter().filter(|unit| unit.parent.is_none()).collect();
    let instructed = for_each_unit(&roots, |root| is_instructed(cluster, root)).await?;
    found.instructed = roots.iter().zip(instructed).filter(|(_, is)| *is).map(|(root, _)| root.id.clone()).collect();
    if let Some(checkout) = &cluster.tenant().checkout {
        let followed: HashSet<_> = declarations.iter().flat_map(|(_, live)| pushed::revisions(live)).collect();
        found.pushed = pushed::read(checkout, &followed).await;
    }
    let statuses = declarations.iter().map(|(_, live)| status::of(cluster, live, found.pushed.as_ref()));
    let statuses = in_parallel(PARALLEL_REQUESTS, statuses).await?;
    for ((id, live), status) in declarations.into_iter().zip(statuses) {
        let reads_secrets = render::reads_secrets(&live);
        found.declarations.insert(id, LiveDeclaration { status, reads_secrets });
    }
    Ok(found)
}

/// Whether all instructions of the entry point `root` are in the cluster.
async fn is_instructed(cluster: &Cluster, root: &Unit) -> Result<bool> {
    let instructions = root.objects().iter().filter(|object| kinds::is_instruction(&object.value));
    let reads = instructions.map(|object| cluster.stored(&object.value, &root.namespace));
    Ok(in_parallel(PARALLEL_REQUESTS, reads).await?.iter().all(Option::is_some))
}
