//! How each unit stands.

use model::{Unit, UnitId};
use serde::Serialize;

use super::Observation;
use super::handover::{self, Role, Standing};
use super::inventory::Stage;
use super::plan::{applicable, is_outdated};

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
pub fn status(units: &[Unit], observation: &Observation) -> Vec<UnitStatus> {
    let controllers = &observation.survey.controllers;
    let status = |unit: &Unit| {
        let (ready, reason) = match observation.survey.role(&unit.id) {
            Role::Ours => of_our_own(unit, observation),
            Role::Start(controller) => (false, format!("{} has not taken it over yet", handover::name(controller))),
            Role::Follow(controller) => {
                match Standing::of(unit, controllers.declarations.get(&unit.id), controllers.pushed.as_ref()).reason() {
                    None => (true, format!("applied by {}", handover::name(controller))),
                    Some(reason) => (false, reason.to_owned()),
                }
            }
        };
        UnitStatus { id: unit.id.clone(), ready, reason: engine::secrets::redact(&reason) }
    };
    units.iter().map(status).collect()
}

fn of_our_own(unit: &Unit, observation: &Observation) -> (bool, String) {
    let Some(record) = observation.survey.record_of(unit) else { return (false, "not applied yet".to_owned()) };
    match (observation.trouble(record), observation.drift(record), applicable(unit)) {
        (Some(trouble), ..) => (false, trouble),
        _ if record.stage == Stage::Applying => (false, "the last apply did not finish".to_owned()),
        _ if let Some(unready) = observation.unready(record, false) => {
            (false, format!("applied without waiting; {unready}"))
        }
        (_, Some(drift), _) => (true, format!("healthy, with {drift}")),
        (.., Ok(content)) if is_outdated(record, unit, content) => (true, "healthy, with changes to apply".to_owned()),
        _ => (true, "healthy".to_owned()),
    }
}
