//! Applications that others wait for together.

use engine::Action;

use crate::{Step, StepId, UnitId};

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
    /// What a step names in order to wait for it.
    pub fn as_needs(&self) -> Vec<&str> {
        if self.members.len() > MOST_NAMED { vec![&self.id] } else { self.members.iter().map(UnitId::as_str).collect() }
    }

    /// The steps that stand for those of `waves` that need one, each once. `waves` come with what to call their ids.
    pub fn steps<'a>(waves: impl Iterator<Item = (&'a Self, impl Fn(&str) -> String)>) -> Vec<Step> {
        let mut seen = std::collections::HashSet::new();
        let large = waves.filter(|(wave, name)| wave.members.len() > MOST_NAMED && seen.insert(name(&wave.id)));
        let steps = large.map(|(wave, name)| {
            Step::new(name(&wave.id), Action::None, "stands for the Applications of a sync wave")
                .needs(wave.members.iter().map(|id| name(id)))
        });
        steps.collect()
    }
}
