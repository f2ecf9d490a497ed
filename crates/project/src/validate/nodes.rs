//! Checks labels, taints and the number of control planes.

use std::collections::HashSet;

use yaml::path;

use crate::nodes::{is_key, is_value};
use crate::problem::Problems;
use crate::{Machine, Role, Spec};

const MOST_CONTROL_PLANES: usize = 7;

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

    fn validate_control_planes(&self, machines: &[Machine], problems: &mut Problems) {
        let control_planes: Vec<_> = machines.iter().filter(|machine| machine.role == Role::ControlPlane).collect();
        let count = control_planes.len();
        let Some(last) = control_planes.last() else {
            if !machines.is_empty() {
                problems
                    .add(&path!["machines"], "the cluster has no control plane")
                    .hint("add a pool with `role: control-plane`");
            }
            return;
        };
        let here = path!["machines", &last.pool, "count"];
        if count % 2 == 0 {
            let message = format!(
                "{count} control planes are an even number: etcd needs a majority, so they survive no more failures than {}",
                count - 1
            );
            problems.add(&here, message).hint("use 1, 3 or 5");
        } else if count > MOST_CONTROL_PLANES {
            problems.add(&here, format!("{count} control planes would slow etcd down")).hint("use 3 or 5");
        } else if count > 1 && self.kubernetes.endpoint.is_none() {
            problems
                .add(&here, format!("{count} control planes need an address that they share"))
                .hint("set `kubernetes.endpoint` to a free address of the machines' network");
        }
    }
}
