//! Work on machines that a run is asked for, and that no file says.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// What `--reboot`, `--update-os` and `--replace` ask for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Maintenance {
    /// Whether every machine is rebooted.
    pub reboot_all: bool,
    /// The machines that are rebooted.
    pub reboot: BTreeSet<String>,
    /// The machines that are replaced.
    pub replace: BTreeSet<String>,
    /// Whether every machine's packages are updated.
    pub update_os: bool,
    /// The machines that have had their turn in this run, so that a step which is planned again does not repeat it.
    #[serde(skip)]
    pub done: BTreeSet<String>,
}

impl Maintenance {
    /// Whether anything is asked for.
    pub fn is_asked(&self) -> bool {
        self.reboot_all || self.update_os || self.named().next().is_some()
    }

    /// The machines that it names.
    pub fn named(&self) -> impl Iterator<Item = &String> {
        self.reboot.union(&self.replace)
    }

    /// Whether the machine `name` is still to be rebooted.
    pub fn reboots(&self, name: &str) -> bool {
        (self.reboot_all || self.reboot.contains(name)) && !self.done.contains(name)
    }

    /// Whether it is still to be replaced.
    pub fn replaces(&self, name: &str) -> bool {
        self.replace.contains(name) && !self.done.contains(name)
    }

    /// Whether its packages are still to be updated.
    pub fn updates_os(&self, name: &str) -> bool {
        self.update_os && !self.done.contains(name)
    }
}

/// Whether and how maintenance reboots a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reboot {
    /// If its packages need it.
    IfNeeded,
    /// In any case.
    Always,
    /// Its provider does, for another change.
    ByProvider,
}
