//! A change that looks like an upgrade, and is none.

use engine::Finding;
use model::Unit;
use model::deletions::release_changes;
use yaml::path;

use super::Rule;
use crate::change::Change;
use crate::revision::blame_declaration;

pub(crate) const RULE: Rule =
    Rule { name: "release-reinstalled", summary: "A changed name or namespace uninstalls a release", find };

fn find(change: &Change) -> Vec<Finding> {
    let finding = |new: &&Unit| {
        let changes = release_changes(change.base.unit(&new.id)?, new);
        let first = changes.first()?;
        let (who, what) = match new.declaration {
            Some(_) => ("Flux", "with all its objects"),
            None => ("`apply`", "less the data that the new one adopts"),
        };
        let message = format!(
            "the {} changes from {} to {}, so {who} uninstalls the release, {what}, and reinstalls it",
            first.what, first.old, first.new
        );
        let hint = "keep the old value, or back up the release's data and plan for the outage";
        Some(blame_declaration(new, Finding::warning(RULE.name, message).hint(hint), &path!["spec", first.field]))
    };
    change.head.units.iter().filter_map(finding).collect()
}
