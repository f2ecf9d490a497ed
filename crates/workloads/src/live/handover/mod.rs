//! Sharing a cluster with Flux or Argo CD: hullwright starts the controller off, and from then on only watches.

mod bootstrap;
mod pushed;
mod standing;

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use model::{EntryKind, Unit, UnitId};
use project::AppliedBy;
use serde_json::Value;

pub(super) use bootstrap::{hand_release_over, misplaced_record, start};
use pushed::Pushed;
pub(super) use standing::{Standing, await_controller};

use crate::api::{Cluster, encode};
use crate::members::is_instruction;
use crate::parallel::{PARALLEL_REQUESTS, for_each_unit, in_parallel};
use model::json::Fields;

/// Who applies a unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// hullwright, with an inventory and pruning.
    Ours,
    /// hullwright, once, because the controller cannot start without it.
    Start(EntryKind),
    /// The controller.
    Follow(EntryKind),
}

pub(super) fn name(controller: EntryKind) -> &'static str {
    match controller {
        EntryKind::Flux => "Flux",
        EntryKind::ArgoCd => "Argo CD",
    }
}

/// Whether `object` is the controller, or makes an operator install it.
fn installs(controller: EntryKind, object: &Value) -> bool {
    let (kind, name) = (object.text_at("/kind"), object.text_at("/metadata/name"));
    match controller {
        EntryKind::Flux => {
            kind == "FluxInstance" || (kind == "Deployment" && matches!(name, "kustomize-controller" | "flux-operator"))
        }
        EntryKind::ArgoCd => {
            matches!(kind, "StatefulSet" | "Deployment") && object.label("app.kubernetes.io/name") == ARGO_CONTROLLER
        }
    }
}

fn holds(unit: &Unit, controller: EntryKind) -> bool {
    unit.objects().iter().any(|object| installs(controller, &object.value))
}

const ARGO_CONTROLLER: &str = "argocd-application-controller";

/// What a cluster has of the controllers.
#[derive(Debug, Clone, Default)]
pub(super) struct Controllers {
    running: Vec<EntryKind>,
    /// The entry points whose own instructions are all in the cluster.
    instructed: HashSet<UnitId>,
    /// The live Kustomization, HelmRelease or Application of each unit that has one.
    pub declarations: HashMap<UnitId, Value>,
    pub pushed: Option<Pushed>,
}

impl Controllers {
    /// Asks nothing where the project has no entry point.
    pub async fn observe(cluster: &Cluster, units: &[Unit]) -> Result<Self> {
        let mut found = Self::default();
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
        found.running =
            places.iter().zip(lists).filter(|(_, list)| !list.is_empty()).map(|(place, _)| place.0).collect();
        let watched: Vec<_> =
            units.iter().filter(|unit| unit.gitops.is_some_and(|gitops| found.runs(gitops.controller))).collect();
        let declarations =
            in_parallel(PARALLEL_REQUESTS, watched.iter().map(|unit| live_declaration(cluster, unit))).await?;
        found.declarations =
            watched.iter().zip(declarations).filter_map(|(unit, live)| Some((unit.id.clone(), live?))).collect();
        let roots: Vec<_> = watched.into_iter().filter(|unit| unit.parent.is_none()).collect();
        let instructed = for_each_unit(&roots, |root| is_instructed(cluster, root)).await?;
        found.instructed =
            roots.iter().zip(instructed).filter(|(_, is)| *is).map(|(root, _)| root.id.clone()).collect();
        if let Some(checkout) = &cluster.client_of().checkout {
            let followed: HashSet<_> = found.declarations.values().flat_map(pushed::revisions).collect();
            found.pushed = Pushed::read(checkout, &followed).await;
        }
        Ok(found)
    }

    /// Whether `root` is an entry point that falls to a running controller by default, though that knows nothing of it.
    pub fn is_a_strangers(&self, root: &Unit, units: &[Unit]) -> bool {
        let Some(gitops) =
            root.gitops.filter(|gitops| root.parent.is_none() && gitops.applied_by.is_none() && !gitops.by_addon)
        else {
            return false;
        };
        let is_known = |unit: &Unit| self.declarations.contains_key(&unit.id) || holds(unit, gitops.controller);
        self.runs(gitops.controller) && !units.iter().filter(|unit| unit.gitops == root.gitops).any(is_known)
    }

    pub fn runs(&self, controller: EntryKind) -> bool {
        self.running.contains(&controller)
    }

    /// The role of each unit, by its id.
    pub fn roles(&self, units: &[Unit]) -> HashMap<UnitId, Role> {
        let is_declared = |controller| units.iter().any(|unit| unit.gitops.is_some() && holds(unit, controller));
        let present = [EntryKind::Flux, EntryKind::ArgoCd]
            .map(|controller| (self.runs(controller) || is_declared(controller)).then_some(controller));
        let controller_of = |unit: &Unit| {
            let gitops = unit.gitops?;
            let by_default = if gitops.by_addon || present.contains(&Some(gitops.controller)) {
                AppliedBy::Controller
            } else {
                AppliedBy::Hullwright
            };
            (gitops.applied_by.unwrap_or(by_default) == AppliedBy::Controller).then_some(gitops.controller)
        };
        let mut roles: HashMap<_, _> =
            units.iter().map(|unit| (unit.id.clone(), controller_of(unit).map_or(Role::Ours, Role::Follow))).collect();
        let is_needed_first = |unit: &&Unit| {
            let Some(controller) = controller_of(unit) else { return false };
            let by_addon = unit.gitops.is_some_and(|gitops| gitops.by_addon);
            let is_root = unit.parent.is_none() && !unit.objects().is_empty();
            if is_root {
                // The Flux add-on has a root of its own, which applies this one.
                return !(self.instructed.contains(&unit.id) || by_addon && controller == EntryKind::Flux);
            }
            let is_own_root = unit
                .objects()
                .iter()
                .any(|object| unit.declaration.as_ref().is_some_and(|own| own.key() == object.key()));
            let waits = !self.runs(controller) || (is_own_root && !self.declarations.contains_key(&unit.id));
            waits && (unit.brings_network || is_own_root || (!by_addon && holds(unit, controller)))
        };
        let by_id: HashMap<_, _> = units.iter().map(|unit| (&unit.id, unit)).collect();
        let mut pending: Vec<_> = units.iter().filter(is_needed_first).collect();
        while let Some(unit) = pending.pop() {
            if let Some(role) = roles.get_mut(&unit.id)
                && let Role::Follow(controller) = *role
            {
                *role = Role::Start(controller);
                if unit.parent.is_some() && !self.runs(controller) {
                    let needs = unit.needs.iter().filter(|id| unit.parent.as_ref() != Some(id));
                    pending.extend(needs.filter_map(|id| by_id.get(id).copied()));
                }
            }
        }
        roles
    }
}

/// Whether all instructions of the entry point `root` are in the cluster.
async fn is_instructed(cluster: &Cluster, root: &Unit) -> Result<bool> {
    let instructions = root.objects().iter().filter(|object| is_instruction(&object.value));
    let reads = instructions.map(|object| cluster.stored(&object.value, &root.namespace));
    Ok(in_parallel(PARALLEL_REQUESTS, reads).await?.iter().all(Option::is_some))
}

async fn live_declaration(cluster: &Cluster, unit: &Unit) -> Result<Option<Value>> {
    let Some(declaration) = &unit.declaration else { return Ok(None) };
    let namespace = unit.id.namespace();
    Ok(cluster.stored(&declaration.value, namespace).await?.map(|(_, stored)| stored))
}

/// What `unit` waits for. What starts a controller cannot wait for what only that controller applies.
///
/// `starters` are the units whose role is to start one.
pub(super) fn needs(unit: &Unit, starters: &[&Unit], roles: &HashMap<UnitId, Role>) -> Vec<UnitId> {
    let role = |id: &UnitId| roles.get(id).copied();
    let own = unit.needs.iter().filter(|id| role(id).is_some());
    match role(&unit.id) {
        Some(Role::Start(_)) if unit.parent.is_some() => own
            .filter(|id| unit.parent.as_ref() != Some(id) && !matches!(role(id), Some(Role::Follow(_))))
            .cloned()
            .collect(),
        Some(Role::Start(controller) | Role::Follow(controller)) => {
            let is_first = |other: &&Unit| role(&other.id) == Some(Role::Start(controller)) && other.id != unit.id;
            let follows = role(&unit.id) == Some(Role::Follow(controller));
            let first = starters.iter().copied().filter(is_first).filter(|other| follows || other.parent.is_some());
            own.chain(first.map(|other| &other.id)).cloned().collect()
        }
        _ => own.cloned().collect(),
    }
}
