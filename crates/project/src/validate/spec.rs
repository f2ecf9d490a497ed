//! Checks the whole file.

use yaml::path;

use crate::Spec;
use crate::problem::{Problems, is_label};

const VERSION: u32 = 2;

impl Spec {
    pub(crate) fn validate(&self, problems: &mut Problems) {
        if !(1..=VERSION).contains(&self.version) {
            problems
                .add(&path!["version"], format!("this hullwright reads versions 1 and {VERSION}, not {}", self.version))
                .hint("write `version: 2`, or use a newer hullwright");
        }
        problems.require_label(&path!["name"], &self.name);
        for name in self.environments.keys() {
            if !is_label(&name.replacen('*', "a", 1)) {
                problems.require_label(&path!["environments", name], name);
            }
        }
        self.validate_stacks(problems);
        for name in self.playbooks.keys() {
            problems.require_label(&path!["playbooks", name], name);
        }
        self.kubernetes.validate(self, problems);
        self.validate_network(problems);
        for (name, workload) in &self.workloads {
            workload.validate(name, problems);
        }
        self.check.validate(problems);
    }
}
