//! Applications that others wait for together.

use crate::{StepId, UnitId};

/// One with more members is a step of its own, so that edges grow with the sum of two waves and not with their product.
const MOST_NAMED: usize = 8;

/// The Applications that one unit declares in one sync wave, as far as they are in one cluster.
#[derive(Debug)]
pub struct Wave {
    /// That of its step.
    pub id: StepId,
    /// The ids of its units.
    pub members: Vec<UnitId>,
}

impl Wave {
    pub(crate) fn is_a_step(&self) -> bool {
        self.members.len() > MOST_NAMED
    }

    /// What a step names in order to wait for it.
    pub fn as_needs(&self) -> Vec<&str> {
        if self.is_a_step() { vec![&self.id] } else { self.members.iter().map(UnitId::as_str).collect() }
    }
}
