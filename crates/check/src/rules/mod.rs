//! The rules. One that needs nothing but the files is one file here, and an entry of `OF_FILES`.

mod applied_too_late;
pub(crate) mod deletes_data;
mod forbidden;
mod ignored_application_differences;
pub(crate) mod missing_reference;
mod not_reconciled;
mod release_reinstalled;
mod remediation_can_wedge;
mod remediation_uninstalls;
mod repeated_merge_key;
mod repeated_object;
mod reported;
mod rule;
pub(crate) mod selects_nothing;
mod two_default_classes;
mod two_owners;

use engine::Finding;

use crate::change::Change;

pub(crate) use reported::*;
pub use rule::Rule;

const OF_FILES: &[Rule] = &[
    repeated_merge_key::RULE,
    two_default_classes::RULE,
    two_owners::RULE,
    repeated_object::RULE,
    release_reinstalled::RULE,
    deletes_data::RULE,
    not_reconciled::RULE,
    missing_reference::RULE,
    selects_nothing::RULE,
    remediation_can_wedge::RULE,
    remediation_uninstalls::RULE,
    applied_too_late::RULE,
    forbidden::RULE,
];

/// Every rule that `check` can report. `docs/reference/rules.md` has a paragraph for each.
pub fn all() -> impl Iterator<Item = &'static Rule> {
    OF_FILES.iter().chain(REPORTED)
}

/// What the files alone show to be wrong with `change`.
pub(crate) fn examine(change: &Change) -> Vec<Finding> {
    OF_FILES.iter().flat_map(|rule| (rule.find)(change)).chain(ignored_application_differences::find(change)).collect()
}
