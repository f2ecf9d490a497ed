//! What is left to a GitOps controller, and what cannot be.

use std::collections::HashSet;

use engine::Finding;
use model::handover::{Controllers, Role};
use model::{ObservedUnits, Unit, UnitId};

/// The ids of the units that a GitOps controller applies, and hullwright never does.
pub fn followed_units(units: &[Unit], observed: Option<&ObservedUnits>) -> HashSet<UnitId> {
    let roles = observed.map_or_else(|| Controllers::default().roles(units), |seen| seen.controllers.roles(units));
    roles.into_iter().filter(|(_, role)| matches!(role, Role::Follow(_))).map(|(id, _)| id).collect()
}

/// Errors for what hullwright would have to leave to a controller, and cannot or should not.
pub fn unit_obstacles(units: &[Unit], observed: Option<&ObservedUnits>) -> Vec<Finding> {
    let nothing = ObservedUnits::default();
    let observed = observed.unwrap_or(&nothing);
    let roles = observed.controllers.roles(units);
    let is_handed_over = |unit: &&Unit| match roles[&unit.id] {
        Role::Ours => false,
        Role::Start(_) => true,
        Role::Follow(_) => observed.record(&unit.id).is_some(),
    };
    let error = |unit: &Unit| {
        let storage = unit.release()?.storage_namespace.as_ref()?;
        Some(unit.blame(Finding::error("invalid-declaration", misplaced_record(unit, storage))))
    };
    let captured = units
        .iter()
        .filter(|unit| observed.controllers.is_foreign(unit, units) && observed.record(&unit.id).is_some())
        .map(|root| {
            let message =
                "hullwright has applied this so far; now a controller runs in the cluster, but has none of it";
            let hint = "set `appliedBy: hullwright` to go on, or `appliedBy: controller` to hand it over";
            root.blame(Finding::error("project-file", message).hint(hint))
        });
    units.iter().filter(is_handed_over).filter_map(error).chain(captured).collect()
}

/// Why a release whose record Flux keeps in `storage` cannot be installed for it.
fn misplaced_record(unit: &Unit, storage: &str) -> String {
    let namespace = &unit.namespace;
    format!(
        "Helm keeps this release's record in {namespace}, where Flux, which looks in {storage}, would not find it; set `storageNamespace: {namespace}`"
    )
}
