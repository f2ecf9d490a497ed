//! What a replay saw, before anybody has decided whose fault it is.

use std::collections::HashMap;

use model::{ObjectRef, Unit, UnitId};
use yaml::Segment;

/// Something that did not go as the files suggest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Incident {
    pub unit: UnitId,
    /// None where Helm failed for the release as a whole.
    pub object: Option<ObjectRef>,
    pub cause: Cause,
    /// The server's words, or ours.
    pub words: String,
}

impl Incident {
    pub fn new(unit: &Unit, key: &ObjectRef, cause: Cause, words: impl Into<String>) -> Self {
        Self { unit: unit.id.clone(), object: Some(key.clone()), cause, words: words.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Cause {
    Refused,
    /// Nothing brings this namespace. It was made up, so that the object could be tried.
    MissingNamespace(String),
    PodRefused,
    /// Accepted as an update, refused as a new object.
    RefusedWhenNew,
    ServerWarning,
    /// The field at this path was sent, and is not stored.
    NotStored(Vec<Segment>),
    /// The field at this path is valid, and not stored even by a fresh install.
    Discarded(Vec<Segment>),
    /// The field at this path is stored, and was not sent.
    LeftBehind(Vec<Segment>),
    /// The field at this path is no longer sent, and its default is another value.
    FellBack(Vec<Segment>),
    /// It holds data, and was deleted although the repository has it.
    Deleted,
    /// A webhook would have had a say.
    Webhook {
        mutating: bool,
    },
}

/// Incidents by their object.
pub(super) struct ByObject<'a>(HashMap<Option<ObjectRef>, Vec<&'a Incident>>);

impl<'a> ByObject<'a> {
    pub fn new(incidents: &'a [Incident]) -> Self {
        let mut map = HashMap::<_, Vec<_>>::new();
        incidents.iter().for_each(|incident| map.entry(incident.object.clone()).or_default().push(incident));
        Self(map)
    }

    pub fn about(&self, object: Option<&ObjectRef>) -> impl Iterator<Item = &'a Incident> {
        self.0.get(&object.cloned()).into_iter().flatten().copied()
    }
}
