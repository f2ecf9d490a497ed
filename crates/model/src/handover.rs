//! Who applies a unit in a cluster that hullwright shares with Flux or Argo CD.

use std::collections::{HashMap, HashSet};

use project::AppliedBy;
use serde_json::Value;

use crate::json::Fields;
use crate::{EntryKind, Readiness, Unit, UnitId};

/// Who applies a unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// hullwright, with an inventory and pruning.
    Ours,
    /// hullwright, once, because the controller cannot start without it.
    Start(EntryKind),
    /// The controller.
    Follow(EntryKind),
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

/// The label `app.kubernetes.io/name` of Argo CD's controller.
pub const ARGO_CONTROLLER: &str = "argocd-application-controller";

/// What a cluster has of the controllers.
#[derive(Debug, Clone, Default)]
pub struct Controllers {
    /// Those that run.
    pub running: Vec<EntryKind>,
    /// The entry points whose own instructions are all in the cluster.
    pub instructed: HashSet<UnitId>,
    /// The live Kustomization, HelmRelease or Application of each unit that has one.
    pub declarations: HashMap<UnitId, LiveDeclaration>,
    /// The branch that they follow, if git can say.
    pub pushed: Option<Pushed>,
}

/// A unit's declaration as the cluster has it.
#[derive(Debug, Clone)]
pub struct LiveDeclaration {
    /// How far its controller is with it.
    pub status: Readiness,
    /// Whether that decrypts files for it, or reads values from Secrets.
    pub reads_secrets: bool,
}

/// What is said of a declaration that the cluster lacks.
pub const NOT_IN_CLUSTER: &str = "it is not in the cluster yet";

/// A branch on the remote, as of the last fetch or push.
#[derive(Debug, Clone)]
pub struct Pushed {
    /// Its name.
    pub branch: String,
    /// Its commits, the newest first.
    pub commits: Vec<String>,
    /// The files, from the top of the checkout, that differ from it.
    pub unpushed: Vec<String>,
}

impl Controllers {
    /// Whether `root` is an entry point that falls to a running controller by default, though that knows nothing of it.
    pub fn is_foreign(&self, root: &Unit, units: &[Unit]) -> bool {
        let Some(gitops) =
            root.gitops.filter(|gitops| root.parent.is_none() && gitops.applied_by.is_none() && !gitops.by_addon)
        else {
            return false;
        };
        let is_known = |unit: &Unit| self.declarations.contains_key(&unit.id) || holds(unit, gitops.controller);
        self.runs(gitops.controller) && !units.iter().filter(|unit| unit.gitops == root.gitops).any(is_known)
    }

    /// Whether `controller` runs.
    pub fn runs(&self, controller: EntryKind) -> bool {
        self.running.contains(&controller)
    }

    /// How far the controller is with `unit`.
    pub fn status(&self, unit: &Unit) -> Readiness {
        match self.declarations.get(&unit.id) {
            Some(live) => live.status.clone(),
            None if unit.declaration.is_none() => Readiness::Ready,
            None => Readiness::Waiting(NOT_IN_CLUSTER.to_owned()),
        }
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
                    let needs = unit.all_needs().filter(|id| unit.parent.as_ref() != Some(id));
                    pending.extend(needs.filter_map(|id| by_id.get(id).copied()));
                }
            }
        }
        roles
    }
}
