//! Flux's and Argo CD's own objects, where the API server cannot judge them.

use engine::Finding;
use model::json::Fields;
use model::{Unit, kinds};
use yaml::{display_path, path};

use crate::change::Change;
use crate::rehearsal::Verdicts;
use crate::revision::{blame_declaration, group_kind};
use crate::rules::{INVALID, NOT_DEPLOYED};

/// What their CRDs would refuse, the fields that only a controller can evaluate, and Applications without objects.
pub(crate) fn examine(change: &Change) -> Verdicts {
    let mut verdicts = Verdicts::default();
    for member in change.changed_members().filter(|member| kinds::is_instruction(member.value())) {
        let old = change.base.find(&member.unit.id, &member.key).map(|old| old.value());
        let known = old.map(render::violations).unwrap_or_default();
        let has_crd = change.head.crd(&group_kind(&member.key)).is_some();
        for violation in render::violations(member.value()).into_iter().filter(|one| !has_crd && !known.contains(one)) {
            let finding = Finding::error(INVALID, format!("{} is refused: {}", member.key, violation.1));
            verdicts
                .findings
                .push(member.blame(finding.hint("correct it, or its controller never sees it"), &violation.0));
        }
        let is_new = |(path, value): &(Vec<yaml::Segment>, &serde_json::Value)| {
            old.is_none_or(|old| old.at(path) != Some(*value))
        };
        let fields: Vec<_> = render::unevaluated(member.value())
            .into_iter()
            .filter(is_new)
            .map(|(path, _)| format!("`{}`", display_path(&path)))
            .collect();
        if !fields.is_empty() {
            let reason = format!("only its controller evaluates {}", fields.join(", "));
            verdicts.unchecked.entry(member.unit.id.clone()).or_default().insert(Some(member.key.clone()), reason);
        }
    }
    let is_empty = |unit: &&&Unit| {
        unit.is_application()
            && !unit.pruning.allow_empty
            && unit.content.as_ref().is_ok_and(|content| content.objects.is_empty())
    };
    for unit in change.head.units.iter().filter(is_empty).filter(|unit| change.base.unit(&unit.id).is_none()) {
        let finding = Finding::warning(NOT_DEPLOYED, "this Application renders no object")
            .hint("check its `path`; Argo CD reads subfolders only with `directory.recurse`");
        verdicts.findings.push(blame_declaration(unit, finding, &path!["spec", "source", "path"]));
    }
    verdicts
}
