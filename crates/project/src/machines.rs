//! The `ssh` and `machines` sections.

use std::collections::HashSet;
use std::fmt;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::limits::LARGEST_POOL;
use crate::{Addresses, Bytes, ExtraDisk, PoolHost, Port, Taint};

/// Stands in a `hostname` from interpolation until the pool is counted out. No name can contain it.
pub(crate) const INDEX: &str = "\0index";
pub(crate) const DEFAULT_DISK: u64 = 32 << 30;

/// Who logs in to the machines.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Ssh {
    /// The account, which gets sudo. On the hosts of an `ssh` provider, the SSH configuration decides by default.
    pub user: String,
    /// Public keys that may log in, besides the one that hullwright makes for the cluster.
    pub authorized_keys: Vec<String>,
}

impl Default for Ssh {
    fn default() -> Self {
        Self { user: "debian".to_owned(), authorized_keys: Vec::new() }
    }
}

/// What a machine is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Runs the API server and etcd.
    ControlPlane,
    /// Runs workloads.
    Worker,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ControlPlane => "control plane",
            Self::Worker => "worker",
        })
    }
}

/// Like machines.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Pool {
    /// A name from `providers`. By default, `local`.
    pub provider: Option<String>,
    /// What its machines are for.
    pub role: Role,
    /// False leaves it without machines, so that a variable can switch it. By default, true.
    pub enabled: Option<bool>,
    /// How many indexes it has. Lowering it removes the highest machines. By default, 1.
    pub count: Option<u32>,
    /// With an `ssh` provider, the hosts in place of `count`, each as `[user@]host[:port]`.
    pub hosts: Option<Vec<PoolHost>>,
    /// The first machine's index. By default, 1.
    pub first_index: Option<u32>,
    /// Indexes that get no machine.
    #[serde(default)]
    pub without: Vec<u32>,
    /// The machines' name, with `${index}`. By default, `<name>-<pool>-<index>`.
    pub hostname: Option<String>,
    /// The pool's first name. A node cannot be renamed, so this stays in the machines' default names, and none is replaced.
    pub renamed_from: Option<String>,
    /// Processor cores for each machine. By default, 2.
    pub cores: Option<u32>,
    /// Memory for each machine. By default, 2GiB.
    pub memory: Option<Bytes>,
    /// The size of each machine's system disk. By default, 32GiB. On `local` and `maas`, it has no effect.
    pub disk: Option<Bytes>,
    /// Further empty disks for each machine.
    pub disks: Option<Vec<ExtraDisk>>,
    /// What the machines boot from, in the provider's terms. By default, Debian 13 or Ubuntu.
    pub image: Option<String>,
    /// Static addresses for the machines. Without them, they ask DHCP.
    pub addresses: Option<Addresses>,
    /// The router of machines with static addresses.
    pub gateway: Option<Ipv4Addr>,
    /// The name servers of machines with static addresses.
    pub dns: Option<Vec<Ipv4Addr>>,
    /// The only ports that are open to the outside, besides hullwright's own access.
    pub ports: Option<Vec<Port>>,
    /// Labels of its nodes.
    #[serde(default)]
    pub labels: IndexMap<String, String>,
    /// Taints of its nodes, such as `dedicated=gpu:NoSchedule`.
    #[serde(default)]
    pub taints: Vec<Taint>,
    /// How many of its workers may be down at once for an upgrade, reboot or replacement. By default, 1.
    pub max_unavailable: Option<u32>,
    /// A cloud-init file, merged with hullwright's own.
    pub userdata: Option<PathBuf>,
    /// Refuses to delete or replace its machines, even on `destroy`.
    #[serde(default)]
    pub protect: bool,
    /// What must be done first: step ids, or names of other pools.
    #[serde(default)]
    pub needs: Vec<String>,
}

/// One machine of a pool, with the defaults filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// Its host name, which is also its node's name.
    pub name: String,
    /// Its pool's name.
    pub pool: String,
    /// Its place among its pool's indexes or hosts, from 0.
    pub position: u32,
    /// Its provider's name.
    pub provider: String,
    /// What it is for.
    pub role: Role,
    /// Processor cores.
    pub cores: u32,
    /// Memory in bytes.
    pub memory: u64,
    /// Whether it must never be deleted.
    pub protect: bool,
}

impl Pool {
    /// The size of each machine's system disk, in bytes.
    pub fn disk_or_default(&self) -> u64 {
        self.disk.map_or(DEFAULT_DISK, |disk| disk.0)
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.enabled.unwrap_or(true)
    }

    fn indexes(&self) -> std::ops::Range<u32> {
        let first = self.first_index.unwrap_or(1);
        first..first.saturating_add(self.count.unwrap_or(1).min(LARGEST_POOL))
    }

    /// The indexes that get a machine.
    fn used_indexes(&self) -> impl Iterator<Item = u32> {
        let without: HashSet<_> = self.without.iter().collect();
        self.indexes().filter(move |index| !without.contains(index))
    }

    /// How many machines it has.
    pub(crate) fn size(&self) -> usize {
        if self.is_enabled() { self.hosts.as_ref().map_or_else(|| self.used_indexes().count(), Vec::len) } else { 0 }
    }

    /// Each machine's position and name.
    pub(crate) fn names(&self, hostname: &str) -> Vec<(u32, String)> {
        if !self.is_enabled() {
            return Vec::new();
        }
        let Some(hosts) = &self.hosts else {
            return self
                .used_indexes()
                .map(|index| (index - self.indexes().start, hostname.replace(INDEX, &index.to_string())))
                .collect();
        };
        let name = |host: &PoolHost| host.name.clone().unwrap_or_else(|| hostname.replace(INDEX, &host.login.index()));
        (0..).zip(hosts.iter().map(name)).collect()
    }
}
