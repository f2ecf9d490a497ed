//! Whether a playbook runs.

use engine::Action;
use model::{Fingerprint, PlaybookRecord, Step, StepId, Target};

use super::stacks::known_once;
use crate::Planner;

impl Planner<'_> {
    /// The step of the playbook `name`, with its own `needs`.
    pub(crate) fn playbook(&self, name: &str) -> Step {
        let (id, project) = (StepId::from(Target::Playbook(name)), &self.desired.project);
        let now = &self.seen.fingerprints[name];
        let (action, reason) = if let Some(used) = project.awaited_by(&id) {
            (Action::Deferred, known_once(&[Target::Stack(&used.stack).into()]))
        } else if self.is_external() {
            decide(now, &[self.seen.playbook_records.get(name).cloned()])
        } else if self.machines().any(|machine| self.is_unknown(machine)) {
            (Action::Deferred, "known once the machines are up".to_owned())
        } else {
            let record = |machine: &project::Machine| {
                PlaybookRecord::on_machine(name, self.seen.facts(&machine.name).filter(|_| !self.is_new(machine))?)
            };
            decide(now, &self.machines().map(record).collect::<Vec<_>>())
        };
        Step::new(&id, action, reason).needs(project.needs(&id))
    }

    pub(crate) fn forgotten_playbooks(&self) -> impl Iterator<Item = Step> {
        let ran =
            self.desired.project.spec.playbooks.keys().filter(|name| self.seen.playbook_records.contains_key(*name));
        ran.map(|name| Step::new(Target::Playbook(name), Action::Delete, "forgets that it has run; what it did stays"))
    }
}

fn decide(now: &Fingerprint, records: &[Option<PlaybookRecord>]) -> (Action, String) {
    let mut changed: indexmap::IndexSet<_> = records.iter().flatten().flat_map(|old| now.differences(old)).collect();
    if records.iter().all(Option::is_none) {
        return (Action::Run, "it has not run to its end here".to_owned());
    }
    changed.extend(records.contains(&None).then_some("hosts"));
    match Vec::from_iter(changed).join(" and ") {
        nothing if nothing.is_empty() => (Action::None, "it has run, and nothing has changed since".to_owned()),
        parts => (Action::Run, format!("its {parts} changed")),
    }
}
