//! Changes that Flux or Argo CD skips.

use engine::Finding;
use model::Unit;
use model::deletions::Stall;
use yaml::path;

use super::Rule;
use crate::change::Change;
use crate::revision::blame_declaration;

pub(crate) const RULE: Rule =
    Rule { name: "not-reconciled", summary: "A controller does not carry the change out", find };

fn find(change: &Change) -> Vec<Finding> {
    let finding = |(unit, stall): (&Unit, Stall)| {
        let (message, hint, field) = match stall {
            Stall::Empty => (
                "no object is left of this Application, so Argo CD skips its sync with an error and deletes nothing",
                "remove the Application, or set `syncPolicy.automated.allowEmpty: true`",
                "syncPolicy",
            ),
            Stall::SameVersion => (
                "the chart is edited and keeps its version, so Flux goes on with the one that it has packaged",
                "raise `version` in Chart.yaml, or set `chart.spec.reconcileStrategy: Revision`",
                "chart",
            ),
        };
        blame_declaration(unit, Finding::warning(RULE.name, message).hint(hint), &path!["spec", field])
    };
    change.stalls().map(finding).collect()
}
