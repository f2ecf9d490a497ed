//! Releases that two revisions have in common. With their CRDs, they are most of a revision's memory.

use std::collections::HashMap;
use std::sync::Arc;

use model::{Object, Unit, UnitId};

/// The objects of another revision's releases, by their ids and digests.
#[derive(Default)]
pub(crate) struct Twins(HashMap<(UnitId, String), Arc<Vec<Object>>>);

impl Twins {
    pub fn of(units: &[Unit]) -> Self {
        let release = |unit: &Unit| {
            let content = unit.content.as_ref().ok().filter(|content| content.release.is_some())?;
            Some(((unit.id.clone(), content.digest.clone()), content.objects.clone()))
        };
        Self(units.iter().filter_map(release).collect())
    }

    /// Gives `unit` the objects of its twin, if those are equal. They are then placed in the other revision's files.
    pub fn share(&self, unit: &mut Unit) {
        let Ok(content) = &mut unit.content else { return };
        let is_equal = |(own, other): (&Object, &Object)| {
            (&own.value, own.hook, own.from_crds_folder) == (&other.value, other.hook, other.from_crds_folder)
        };
        if let Some(twin) = self.0.get(&(unit.id.clone(), content.digest.clone()))
            && twin.len() == content.objects.len()
            && content.objects.iter().zip(twin.iter()).all(is_equal)
        {
            content.objects = twin.clone();
        }
    }
}
