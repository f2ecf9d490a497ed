//! Checks labels and taints.

use std::collections::HashSet;

use yaml::path;

use crate::nodes::{is_key, is_value};
use crate::problem::Problems;
use crate::{Machine, Role, Spec};

impl Spec {
    pub(crate) fn validate_nodes(&self, machines: &[Machine], problems: &mut Problems) {
        for (name, pool) in &self.machines {
            for (key, value) in pool.labels.iter().filter(|(key, value)| !is_key(key) || !is_value(value)) {
                problems
                    .add(&path!["machines", name, "labels", key], format!("`{key}: {value}` is not a valid label"))
                    .hint(
                        "a name or value has up to 63 letters, digits, `-`, `_` and `.`; a name may follow `DOMAIN/`",
                    );
            }
            let mut taints = HashSet::new();
            for (index, taint) in pool.taints.iter().enumerate() {
                if !taints.insert((&taint.key, &taint.effect)) {
                    problems.add(&path!["machines", name, "taints", index], "an earlier taint has this key and effect");
                }
            }
            let here = path!["machines", name, "maxUnavailable"];
            match (pool.max_unavailable, pool.role) {
                (Some(0), _) => problems.add(&here, "no node could ever be changed").hint("use 1 or more"),
                (Some(2..), Role::ControlPlane) => {
                    problems.add(&here, "control planes go one by one").hint("remove it")
                }
                _ => {}
            }
        }
        self.validate_control_planes(machines, problems);
    }
}
