//! Changes of an Application that its ApplicationSet is told not to make.

use engine::Finding;
use model::Unit;
use yaml::path;

use super::reported::CHANGE_NOT_CHECKED;
use crate::change::Change;
use crate::revision::blame_declaration;

/// The unit is rendered from the template, which is not what Argo CD goes on with.
pub(super) fn find(change: &Change) -> Vec<Finding> {
    let finding = |new: &&Unit| {
        let (old, declaration) = (change.base.unit(&new.id)?, new.declaration.as_ref()?);
        let mut pointers = new.settings.ignored_by_generator.iter().chain(&old.settings.ignored_by_generator);
        let before = &old.declaration.as_ref().filter(|_| !new.settings.ignored_by_generator.is_empty())?.value;
        let field = pointers.find(|field| before.pointer(field) != declaration.value.pointer(field))?;
        let message = format!(
            "this changes `{field}` of {}, which its ApplicationSet leaves as it is for `ignoreApplicationDifferences`",
            new.id
        );
        let hint = "make that change in the cluster too, or take the field out of `ignoreApplicationDifferences`";
        Some(blame_declaration(new, Finding::error(CHANGE_NOT_CHECKED, message).hint(hint), &path!["spec"]))
    };
    change.head.units.iter().filter_map(finding).collect()
}
