//! The `ssh` and `machines` sections.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yaml::path;

use crate::limits::LARGEST_POOL;
use crate::problem::{LABEL_RULE, Problems, is_label};
use crate::providers::IMPLIED_PROVIDER;
use crate::{Addresses, Bytes, DEFAULT_ENVIRONMENT, ExtraDisk, Kubernetes, PoolHost, Port, Spec, Taint};

/// Stands in a `hostname` from interpolation until the pool is counted out. No name can contain it.
pub(crate) const INDEX: &str = "\0index";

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
    /// Processor cores for each machine. By default, 2.
    pub cores: Option<u32>,
    /// Memory for each machine. By default, 2GiB.
    pub memory: Option<Bytes>,
    /// The size of each machine's system disk. By default, 32GiB.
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
    /// Those of its keys that only some providers act on.
    pub(crate) fn provider_keys(&self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("count", self.count.is_some()),
            ("hosts", self.hosts.is_some()),
            ("cores", self.cores.is_some()),
            ("memory", self.memory.is_some()),
            ("userdata", self.userdata.is_some()),
            ("disk", self.disk.is_some()),
            ("disks", self.disks.is_some()),
            ("image", self.image.is_some()),
            ("addresses", self.addresses.is_some()),
            ("gateway", self.gateway.is_some()),
            ("dns", self.dns.is_some()),
        ];
        keys.into_iter().filter_map(|(key, is_written)| is_written.then_some(key))
    }

    /// The size of each machine's system disk, in bytes.
    pub fn disk_or_default(&self) -> u64 {
        self.disk.map_or(32 << 30, |disk| disk.0)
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
        self.hosts.as_ref().map_or_else(|| self.used_indexes().count(), Vec::len)
    }

    /// Each machine's position and name.
    fn names(&self, hostname: &str) -> Vec<(u32, String)> {
        let Some(hosts) = &self.hosts else {
            return self
                .used_indexes()
                .map(|index| (index - self.indexes().start, hostname.replace(INDEX, &index.to_string())))
                .collect();
        };
        let name = |host: &PoolHost| host.name.clone().unwrap_or_else(|| hostname.replace(INDEX, &host.login.index()));
        (0..).zip(hosts.iter().map(name)).collect()
    }

    fn validate(&self, name: &str, spec: &Spec, problems: &mut Problems) {
        let key = |key: &str| path!["machines", name, key];
        problems.require_label(&path!["machines", name], name);
        if let Some(provider) = self.provider.as_deref().filter(|provider| spec.provider(provider).is_none()) {
            let known = spec.providers.keys().map(String::as_str).chain([IMPLIED_PROVIDER]);
            problems.add(&key("provider"), format!("no provider is named `{provider}`")).suggest(provider, known);
        }
        if self.count.is_some_and(|count| count > LARGEST_POOL) {
            problems.add(&key("count"), format!("a pool has at most {LARGEST_POOL} machines"));
        }
        if self.first_index.is_some_and(|first| first.checked_add(self.count.unwrap_or(1)).is_none()) {
            problems.add(&key("firstIndex"), format!("indexes must stay below {}", u32::MAX));
        }
        let counting = [("firstIndex", self.first_index.is_some()), ("without", !self.without.is_empty())];
        for (counts, _) in counting.into_iter().filter(|(_, is_written)| *is_written && self.hosts.is_some()) {
            problems.add(&key(counts), format!("`{counts}` goes with `count`, not with `hosts`")).hint("remove it");
        }
        let least_memory = match self.role {
            Role::ControlPlane => 1024,
            Role::Worker => 256,
        };
        if self.cores.is_some_and(|cores| !(1..=1024).contains(&cores)) {
            problems.add(&key("cores"), "a machine has between 1 and 1024 cores");
        }
        if self.memory.is_some_and(|memory| memory.0 < least_memory << 20) {
            problems.add(&key("memory"), format!("a {} needs at least {least_memory}MiB", self.role));
        }
    }
}

impl Spec {
    pub(crate) fn count_out(&self, environment: &str) -> Vec<Machine> {
        let prefix = match environment {
            DEFAULT_ENVIRONMENT => self.name.clone(),
            other => format!("{}-{other}", self.name),
        };
        let mut machines = Vec::new();
        for (name, pool) in &self.machines {
            let hostname = pool.hostname.clone().unwrap_or_else(|| format!("{prefix}-{name}-{INDEX}"));
            machines.extend(pool.names(&hostname).into_iter().map(|(position, own_name)| Machine {
                name: own_name,
                pool: name.clone(),
                position,
                provider: pool.provider.clone().unwrap_or_else(|| IMPLIED_PROVIDER.to_owned()),
                role: pool.role,
                cores: pool.cores.unwrap_or(2),
                memory: pool.memory.map_or(2 << 30, |memory| memory.0),
                protect: pool.protect,
            }));
        }
        machines
    }

    pub(crate) fn validate_machines(&self, machines: &[Machine], problems: &mut Problems) {
        self.ssh.validate(problems);
        self.validate_providers(problems);
        for (name, pool) in &self.machines {
            pool.validate(name, self, problems);
        }
        if is_label(&self.name) {
            self.validate_names(machines, problems);
        }
        if let Some(first) = machines.first()
            && let Some(other) = machines.iter().find(|machine| machine.provider != first.provider)
            && [first, other].iter().all(|machine| self.provider(&machine.provider).is_some())
        {
            problems
                .add(
                    &path!["machines", &other.pool, "provider"],
                    format!("its machines could not reach those of `{}`", first.pool),
                )
                .hint("give all pools the same provider");
        }
        self.validate_nodes(machines, problems);
        let node_ranges = 1usize << Kubernetes::NODE_PREFIX.saturating_sub(self.kubernetes.pods().prefix_len());
        if machines.len() > node_ranges {
            problems
                .add(
                    &path!["kubernetes", "podCIDR"],
                    format!("{} has room for {node_ranges} of the {} nodes", self.kubernetes.pods(), machines.len()),
                )
                .hint("each node takes a /24; choose a larger `podCIDR`");
        }
    }

    fn validate_names(&self, machines: &[Machine], problems: &mut Problems) {
        let mut pools_by_name = HashMap::new();
        let mut reported = None;
        for Machine { name, pool, position, .. } in machines {
            let earlier = pools_by_name.insert(name, pool);
            if reported == Some(pool) || !is_label(pool) {
                continue;
            }
            let (here, way_out) = match self.machines[pool].hosts {
                Some(_) => (
                    path!["machines", pool, "hosts", *position as usize].to_vec(),
                    "write it as {host: HOST, name: NAME}",
                ),
                None => (
                    path!["machines", pool, "hostname"].to_vec(),
                    "put ${index} in `hostname`, and make it differ between pools",
                ),
            };
            if !is_label(name) {
                problems.add(&here, format!("`{name}` is not a valid host name")).hint(LABEL_RULE);
            } else if let Some(earlier) = earlier {
                problems
                    .add(&here, format!("a machine of the pool `{earlier}` is already named `{name}`"))
                    .hint(way_out);
            } else {
                continue;
            }
            reported = Some(pool);
        }
    }
}

impl Ssh {
    fn validate(&self, problems: &mut Problems) {
        if !is_label(&self.user.replace('_', "a"))
            || self.user.len() > 32
            || self.user.starts_with(|first: char| first.is_ascii_digit())
        {
            problems.add(&path!["ssh", "user"], format!("`{}` is not a valid account name", self.user));
        }
        for (index, key) in self.authorized_keys.iter().enumerate() {
            if key.trim().contains('\n') || !key.split_whitespace().any(|word| word.starts_with("AAAA")) {
                problems
                    .add(&path!["ssh", "authorizedKeys", index], "this is not a public SSH key")
                    .hint("paste the one line of a .pub file");
            }
        }
    }
}
