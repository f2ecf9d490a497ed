//! Checks the size of a project.

use yaml::{Segment, path};

use crate::problem::Problems;
use crate::{Pool, Spec};

/// The most nodes that Kubernetes supports.
const MOST_MACHINES: usize = 5000;

const MOST_WORKLOADS: usize = 10_000;

/// Of pools, providers, stacks and playbooks, each.
const MOST_ENTRIES: usize = 1000;

/// Of a text that every machine gets a copy of. It is far above any valid name.
const LONGEST_NAME: usize = 1000;

impl Spec {
    /// Whether it is small enough to be counted out and checked. If not, says why.
    pub(crate) fn is_within_limits(&self, problems: &mut Problems) -> bool {
        let before = problems.0.len();
        let machines = self.machines.values().map(Pool::size).sum();
        for (section, what, count, limit) in [
            ("machines", "machines", machines, MOST_MACHINES),
            ("machines", "pools", self.machines.len(), MOST_ENTRIES),
            ("providers", "providers", self.providers.len(), MOST_ENTRIES),
            ("stacks", "stacks", self.stacks.len(), MOST_ENTRIES),
            ("playbooks", "playbooks", self.playbooks.len(), MOST_ENTRIES),
            ("workloads", "workloads", self.workloads.len(), MOST_WORKLOADS),
        ] {
            if count > limit {
                problems
                    .add(&path![section], format!("{count} {what} are more than the limit of {limit}"))
                    .hint("split the project");
            }
        }
        let mut require_short = |path: &[Segment], name: Option<&String>| {
            if name.is_some_and(|name| name.len() > LONGEST_NAME) {
                problems.add(path, format!("this name is longer than the limit of {LONGEST_NAME} bytes"));
            }
        };
        require_short(&path!["name"], Some(&self.name));
        for (name, pool) in &self.machines {
            require_short(&path!["machines", name], Some(name));
            require_short(&path!["machines", name, "hostname"], pool.hostname.as_ref());
            require_short(&path!["machines", name, "provider"], pool.provider.as_ref());
        }
        problems.0.len() == before
    }
}
