//! Applications that others wait for together.

use std::collections::HashSet;

use serde::Serialize;

use crate::{StepId, Unit, UnitId};

/// One with more members is a step of its own, so that edges grow with the sum of two waves and not with their product.
const MOST_NAMED: usize = 8;

/// The Applications that one unit declares in one sync wave, as far as they are in one cluster.
#[derive(Debug, Clone, Serialize)]
pub struct Wave {
    /// That of its step.
    pub id: StepId,
    /// The cluster of its units.
    pub cluster: String,
    /// The ids of its units.
    pub members: Vec<UnitId>,
}

impl Wave {
    /// Those that `units` wait for by way of a step, each once.
    pub fn awaited_by<'a>(units: impl IntoIterator<Item = &'a Unit>) -> impl Iterator<Item = &'a Self> {
        let mut seen = HashSet::new();
        let waves = units.into_iter().filter_map(|unit| unit.earlier_wave.as_deref());
        waves.filter(move |wave| wave.is_a_step() && seen.insert((&wave.cluster, &wave.id)))
    }

    fn is_a_step(&self) -> bool {
        self.members.len() > MOST_NAMED
    }
}

impl Unit {
    /// The ids of the steps that it waits for: its `needs`, and its earlier wave or the few members of that.
    pub fn awaited(&self) -> impl Iterator<Item = &str> {
        let of_wave = self.earlier_wave.iter().flat_map(|wave| match wave.is_a_step() {
            true => vec![wave.id.as_str()],
            false => wave.members.iter().map(UnitId::as_str).collect(),
        });
        self.needs.iter().map(UnitId::as_str).chain(of_wave)
    }
}
