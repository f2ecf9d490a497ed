//! The options of `plan` and `apply` that ask for work on machines.

use model::Maintenance;

/// What a bare `--reboot` stands for. No machine has this name.
const EVERY_MACHINE: &str = "*";

#[derive(Debug, clap::Args)]
#[group(id = "maintenance")]
pub struct Args {
    /// Drains and reboots MACHINE, or every machine in turn
    #[arg(long, value_name = "MACHINE", num_args = 0..=1, require_equals = true, default_missing_value = EVERY_MACHINE)]
    reboot: Vec<String>,
    /// Updates every machine's packages in turn, and reboots those that need it
    #[arg(long)]
    update_os: bool,
    /// Drains and deletes MACHINE, and makes it anew. This is destructive
    #[arg(long, value_name = "MACHINE")]
    replace: Vec<String>,
}

impl From<Args> for Maintenance {
    fn from(Args { reboot, update_os, replace }: Args) -> Self {
        // The plan shows a machine by its step's id.
        let name = |name: &String| name.strip_prefix("machine/").unwrap_or(name).to_owned();
        Self {
            reboot_all: reboot.iter().any(|name| name == EVERY_MACHINE),
            reboot: reboot.iter().filter(|name| *name != EVERY_MACHINE).map(name).collect(),
            replace: replace.iter().map(name).collect(),
            update_os,
            ..Self::default()
        }
    }
}
