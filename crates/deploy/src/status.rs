//! How each unit stands.

use model::handover::Role;
use model::inventory::Stage;
use model::{ObservedUnits, Unit, UnitId};
use serde::Serialize;

/// Whether a unit is applied and healthy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct UnitStatus {
    /// The unit's id.
    pub id: UnitId,
    /// Whether all that was applied is there and healthy.
    pub ready: bool,
    /// What is amiss, or else how it stands.
    pub reason: String,
}

/// How each unit stands.
pub fn status(units: &[Unit], observed: &ObservedUnits) -> Vec<UnitStatus> {
    let status = |unit: &Unit| {
        let (ready, reason) = match observed.role(&unit.id) {
            Role::Ours => of_our_own(unit, observed),
            Role::Start(controller) => (false, format!("{} has not adopted it yet", controller.name())),
            Role::Follow(controller) => match observed.controllers.status(unit).reason() {
                None => (true, format!("applied by {}", controller.name())),
                Some(reason) => (false, reason.to_owned()),
            },
        };
        UnitStatus { id: unit.id.clone(), ready, reason: engine::secrets::redact(&reason) }
    };
    units.iter().map(status).collect()
}

fn of_our_own(unit: &Unit, observed: &ObservedUnits) -> (bool, String) {
    let Some(record) = observed.record_of(unit) else { return (false, "not applied yet".to_owned()) };
    match (observed.trouble(record), observed.drift(record), unit.applicable()) {
        (Some(trouble), ..) => (false, trouble),
        _ if record.stage == Stage::Applying => (false, "the last apply did not finish".to_owned()),
        _ if let Some(unready) = observed.unready(record, false) => {
            (false, format!("applied without waiting; {unready}"))
        }
        (_, Some(drift), _) => (true, format!("healthy, with {drift}")),
        (.., Ok(content)) if record.is_outdated(unit, content) => (true, "healthy, with changes to apply".to_owned()),
        _ => (true, "healthy".to_owned()),
    }
}
