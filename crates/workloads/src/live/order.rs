//! The order between steps that the project does not declare.

use std::collections::HashSet;

use engine::Action;
use model::{Plan, Step, Unit};

use super::Survey;
use super::inventory::Record;
use crate::appliers::helm;

/// A release is installed only once the one that it replaces is gone: they share names, ports and addresses.
pub(super) fn await_uninstalls(steps: &mut [Step], units: &[Unit], survey: &Survey) {
    let is_uninstalled = |step: &&Step| {
        step.action == Action::Delete && survey.record(&step.id).is_some_and(|record| survey.verdict(record).uninstalls)
    };
    let ending: Vec<_> = steps.iter().filter(is_uninstalled).filter_map(|step| survey.record(&step.id)).collect();
    for (position, unit) in units.iter().enumerate().filter(|_| !ending.is_empty()) {
        let Some(release) = helm::release_of(unit).filter(|_| steps[position].action != Action::None) else { continue };
        let givers: HashSet<_> = survey.taken_over(unit).map(|(_, record)| &record.id).collect();
        let is_replaced = |old: &&&Record| {
            let same_chart = old.installed.as_ref().is_none_or(|installed| installed.chart == release.chart_name);
            givers.contains(&old.id) || (same_chart && steps[position].action == Action::Create)
        };
        let replaced: Vec<_> = ending.iter().filter(is_replaced).map(|old| old.id.clone()).collect();
        for id in replaced {
            steps[position].needs.push((&id).into());
            if !can_be_ordered(steps) {
                steps[position].needs.pop();
            }
        }
    }
}

/// Records are written at different times, so the needs that they have may go round in a circle. Parents never do.
pub(super) fn break_circles(steps: &mut [Step], survey: &Survey) {
    if steps.iter().any(|step| step.action == Action::Delete) && !can_be_ordered(steps) {
        for step in steps.iter_mut().filter(|step| step.action == Action::Delete) {
            let Some(record) = survey.record(&step.id) else { continue };
            step.needs
                .retain(|need| !record.needs.iter().any(|id| **id == **need) || record.parent.as_deref() == Some(need));
        }
    }
}

/// Whether `steps` are free of circles, as far as they need each other.
fn can_be_ordered(steps: &[Step]) -> bool {
    let ids: HashSet<_> = steps.iter().map(|step| &step.id).collect();
    let among_them =
        |step: &Step| Step { needs: Vec::new(), ..step.clone() }.needs(step.needs.iter().filter(|id| ids.contains(id)));
    Plan::new(steps.iter().map(among_them).collect()).is_ok()
}
