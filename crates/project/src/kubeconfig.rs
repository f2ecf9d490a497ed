//! The way to a cluster that hullwright does not form.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Machine;

/// Where the kubeconfig of a cluster that hullwright does not form comes from. Its current context is used.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected {file: PATH}, {command: [PROGRAM, …]} or {output: STACK.NAME}; the first two may have a `machine`"
)]
pub enum KubeconfigSource {
    /// A file.
    File {
        /// Its path: absolute, from `~`, or from the project. On a machine, absolute.
        file: PathBuf,
        /// With `distribution: own`, the control plane that has it: its name, or its pool's for that pool's first.
        machine: Option<String>,
    },
    /// What a program prints.
    Command {
        /// The program and its arguments. It runs in the project's folder; on a machine, as root.
        command: Vec<String>,
        /// With `distribution: own`, the control plane that runs it: its name, or its pool's for that pool's first.
        machine: Option<String>,
    },
    /// The output of the stack that makes the cluster.
    Output {
        /// The stack's name, a dot and the output's.
        output: String,
    },
}

impl KubeconfigSource {
    /// Its `machine`, as written.
    pub(crate) fn machine(&self) -> Option<&str> {
        match self {
            Self::File { machine, .. } | Self::Command { machine, .. } => machine.as_deref(),
            Self::Output { .. } => None,
        }
    }

    /// The one of `machines` that it is read on.
    pub fn machine_among<'a>(&self, machines: &'a [Machine]) -> Option<&'a Machine> {
        let name = self.machine()?;
        machines.iter().find(|one| one.name == name).or_else(|| machines.iter().find(|one| one.pool == name))
    }
}
