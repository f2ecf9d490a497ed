//! What pools say about their nodes: roles, labels, taints, and how many may be down.

use std::collections::HashSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yaml::path;

use crate::problem::{Problems, is_label};
use crate::{Machine, Role, Spec};

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const MOST_CONTROL_PLANES: usize = 7;

/// A taint as kubectl writes it: `key=value:Effect` or `key:Effect`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Taint {
    /// Its key.
    pub key: String,
    /// Its value, which may be empty.
    pub value: String,
    /// What it does to pods that do not tolerate it.
    pub effect: String,
}

impl TryFrom<String> for Taint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (pair, effect) = text.rsplit_once(':').unwrap_or_default();
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if !is_key(key) || !is_value(value) || !EFFECTS.contains(&effect) {
            return Err(format!(
                "`{text}` is not a taint such as key=value:EFFECT, with one of {}",
                EFFECTS.join(", ")
            ));
        }
        Ok(Self { key: key.to_owned(), value: value.to_owned(), effect: effect.to_owned() })
    }
}

impl From<Taint> for String {
    fn from(taint: Taint) -> Self {
        taint.to_string()
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, value, effect } = self;
        write!(f, "{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
    }
}

fn is_value(text: &str) -> bool {
    text.is_empty() || is_label(&text.to_ascii_lowercase().replace(['_', '.'], "-"))
}

fn is_key(text: &str) -> bool {
    let (domain, name) = text.split_once('/').unwrap_or(("none", text));
    domain.len() <= 253 && domain.split('.').all(is_label) && !name.is_empty() && is_value(name)
}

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
