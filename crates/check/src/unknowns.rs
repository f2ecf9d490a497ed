//! What the units that do not render may bring, although nobody has seen it.

use model::json::{Fields, select};
use model::{ObjectRef, Unit, UnitKind};

use crate::change::Change;

/// What speaks against an unseen unit having an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doubt {
    None,
    /// Its name is a slip for that of another object.
    Slip,
    /// The base had it elsewhere, so only a unit that the change touches can have taken it up.
    Moved,
}

impl Change<'_> {
    /// Whether a unit that does not render may hold the object `key`.
    pub(crate) fn may_bring(&self, key: &ObjectRef, doubt: Doubt) -> bool {
        let is_touched = |unit: &Unit| {
            self.base
                .unit(&unit.id)
                .is_none_or(|old| old.content.is_ok() || old.inputs.settings != unit.inputs.settings)
        };
        let names_it = |unit: &Unit| {
            unit.declaration.as_ref().is_some_and(|one| has_word(&one.value["spec"].to_string(), &key.name))
        };
        self.head.units.iter().filter(|unit| unit.content.is_err()).any(|unit| match doubt {
            Doubt::None => reaches(unit, key) || (key.kind == "Namespace" && names_it(unit)),
            Doubt::Slip => names_it(unit),
            Doubt::Moved => reaches(unit, key) && is_touched(unit),
        })
    }
}

/// A chart keeps to its namespace, and seldom makes one. An Application in Argo CD's own namespace may declare others.
fn reaches(unit: &Unit, key: &ObjectRef) -> bool {
    let is_near = key.namespace.as_ref().is_none_or(|namespace| *namespace == unit.namespace);
    match unit.id.kind() {
        UnitKind::HelmRelease | UnitKind::Addon => is_near && key.kind != "Namespace",
        UnitKind::Application => {
            is_near || unit.settings.lacks_namespace || (unit.namespace == unit.id.namespace() && !is_plain_chart(unit))
        }
        _ => true,
    }
}

/// Whether an Application has only charts from a Helm repository, such as Argo CD's own, and none that is about Applications.
fn is_plain_chart(application: &Unit) -> bool {
    let Some(declaration) = &application.declaration else { return false };
    let mut sources = ["spec.source", "spec.sources[]"].into_iter().flat_map(|path| select(&declaration.value, path));
    sources.all(|(_, source)| {
        let is_chart = source["chart"].text().is_some_and(|name| !name.contains("apps"));
        (is_chart || source["ref"].is_string())
            && source["path"].is_null()
            && !source.to_string().contains("Application")
    })
}

/// Whether `name` stands in `text`, and not as a part of a longer name.
pub(crate) fn has_word(text: &str, name: &str) -> bool {
    let goes_on = |letter: char| letter.is_alphanumeric() || letter == '-';
    text.match_indices(name)
        .any(|(at, _)| !text[..at].ends_with(goes_on) && !text[at + name.len()..].starts_with(goes_on))
}
