//! The `addons` section.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::Timeout;

/// What every add-on takes.
#[derive(Debug, Clone, Copy)]
pub struct Common<'a> {
    /// Its key in `addons`.
    pub name: &'static str,
    /// The chart's version, in place of the pinned one.
    pub version: Option<&'a str>,
    /// Helm values that win over the add-on's own.
    pub values: &'a Map<String, Value>,
    /// How long it may take to become healthy.
    pub timeout: Option<Timeout>,
    /// What must be done first.
    pub needs: &'a [String],
}

/// serde cannot both flatten shared keys into a struct and refuse unknown ones.
macro_rules! addon {
    ($(#[$doc:meta])* $type:ident $name:literal { $($(#[$meta:meta])* $field:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        pub struct $type {
            $($(#[$meta])* pub $field: $kind,)*
            /// The chart's version, in place of the pinned one.
            version: Option<String>,
            /// Helm values. They win over the add-on's own, and may hold secret references.
            #[serde(default)]
            values: Map<String, Value>,
            /// How long it may take to become healthy. By default, 5m.
            timeout: Option<Timeout>,
            /// What must be done first: step ids, or names of other add-ons.
            #[serde(default)]
            needs: Vec<String>,
        }

        impl $type {
            /// The keys that every add-on takes.
            pub fn common(&self) -> Common<'_> {
                let Self { version, values, timeout, needs, .. } = self;
                Common { name: $name, version: version.as_deref(), values, timeout: *timeout, needs }
            }
        }
    };
}

addon! {
    /// The Cilium pod network.
    Cilium "cilium" {}
}

addon! {
    /// The flannel pod network.
    Flannel "flannel" {}
}

addon! {
    /// Volumes in a folder of each node.
    LocalPath "local-path" {
        /// Whether `local-path` is the default StorageClass.
        #[serde(default)]
        default: bool,
    }
}

addon! {
    /// Addresses for Services of type LoadBalancer, announced on the nodes' network.
    MetalLb "metallb" {
        /// Ranges such as 192.0.2.240-192.0.2.250 or 192.0.2.240/28.
        addresses: Vec<AddressRange>,
    }
}

addon! {
    /// Volumes on Proxmox VE storage.
    ProxmoxCsi "proxmox-csi" {
        /// The API's address, such as `https://pve.example.com:8006`.
        url: String,
        /// An API token as `USER@REALM!NAME=SECRET`. Use a secret reference.
        token: String,
        /// The value of the nodes' `topology.kubernetes.io/region` label.
        region: String,
        /// Accepts any certificate from the API.
        #[serde(default)]
        insecure: bool,
        /// The StorageClasses.
        classes: Vec<StorageClass>,
    }
}

addon! {
    /// Gateway API and Ingress, served by Traefik.
    Gateway "gateway" {
        /// Whether to install Gateway API's CRDs. By default, true.
        crds: Option<bool>,
    }
}

addon! {
    /// The resource metrics of pods and nodes, for autoscalers and `kubectl top`.
    MetricsServer "metrics-server" {}
}

addon! {
    /// The Flux controllers, set to follow this repository.
    Flux "flux" {
        /// The workload whose `flux` folder the cluster follows.
        workload: String,
        /// The branch. By default, `main`.
        branch: Option<String>,
        /// For a private repository.
        credentials: Option<Credentials>,
        /// The age key that opens the repository's SOPS files. Use a secret reference.
        sops_key: Option<String>,
    }
}

addon! {
    /// Argo CD, set to follow this repository.
    ArgoCd "argocd" {
        /// The workload whose `argocd` entry point holds the root objects.
        workload: String,
        /// For a private repository.
        credentials: Option<Credentials>,
    }
}

/// A StorageClass on a Proxmox storage.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct StorageClass {
    /// Its name in the cluster.
    pub name: String,
    /// The storage's id in Proxmox.
    pub storage: String,
    /// Whether it is the default StorageClass.
    #[serde(default)]
    pub default: bool,
    /// The file system. By default, ext4.
    pub fstype: Option<String>,
    /// Whether disks are presented as SSDs.
    #[serde(default)]
    pub ssd: bool,
    /// Keeps a volume when its claim is deleted.
    #[serde(default)]
    pub retain: bool,
}

/// A controller's way into the repository: `username` and `password`, or `sshKey` and `knownHosts`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Credentials {
    /// For HTTPS.
    pub username: Option<String>,
    /// A password or access token. Use a secret reference.
    pub password: Option<String>,
    /// A private key. Use a secret reference.
    pub ssh_key: Option<String>,
    /// The git server's lines of a `known_hosts` file.
    pub known_hosts: Option<String>,
}

/// The addresses from `first` to `last`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct AddressRange {
    pub(crate) first: Ipv4Addr,
    pub(crate) last: Ipv4Addr,
}

impl AddressRange {
    /// Whether `address` is one of them.
    pub fn contains(self, address: Ipv4Addr) -> bool {
        (self.first..=self.last).contains(&address)
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

impl From<Ipv4Net> for AddressRange {
    fn from(range: Ipv4Net) -> Self {
        Self { first: range.network(), last: range.broadcast() }
    }
}

impl TryFrom<String> for AddressRange {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (first, last) = text.split_once('-').unwrap_or((&text, &text));
        match (text.parse::<Ipv4Net>(), first.trim().parse(), last.trim().parse()) {
            (Ok(range), ..) => Ok(range.into()),
            (_, Ok(first), Ok(last)) if first <= last => Ok(Self { first, last }),
            (_, Ok(_), Ok(_)) => Err(format!("`{text}` ends before it begins")),
            _ => Err(format!("`{text}` is not an IPv4 range, such as 192.0.2.240-192.0.2.250 or 192.0.2.240/28")),
        }
    }
}

impl std::fmt::Display for AddressRange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}

/// What a cluster needs before its workloads, each from its upstream chart.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each is described at its type")]
pub struct Addons {
    #[serde(deserialize_with = "named")]
    pub cilium: Option<Cilium>,
    #[serde(deserialize_with = "named")]
    pub flannel: Option<Flannel>,
    #[serde(deserialize_with = "named")]
    pub local_path: Option<LocalPath>,
    #[serde(deserialize_with = "named")]
    pub metallb: Option<MetalLb>,
    #[serde(deserialize_with = "named")]
    pub proxmox_csi: Option<ProxmoxCsi>,
    #[serde(deserialize_with = "named")]
    pub gateway: Option<Gateway>,
    #[serde(deserialize_with = "named")]
    pub metrics_server: Option<MetricsServer>,
    #[serde(deserialize_with = "named")]
    pub flux: Option<Flux>,
    #[serde(deserialize_with = "named")]
    pub argocd: Option<ArgoCd>,
}

/// An add-on that is named is wanted, also with nothing after its colon.
fn named<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Addons {
    /// Those that the project has.
    pub fn all(&self) -> impl Iterator<Item = Common<'_>> {
        let others = [
            self.local_path.as_ref().map(LocalPath::common),
            self.metallb.as_ref().map(MetalLb::common),
            self.proxmox_csi.as_ref().map(ProxmoxCsi::common),
            self.gateway.as_ref().map(Gateway::common),
            self.metrics_server.as_ref().map(MetricsServer::common),
            self.flux.as_ref().map(Flux::common),
            self.argocd.as_ref().map(ArgoCd::common),
        ];
        self.networks().chain(others.into_iter().flatten())
    }

    pub(crate) fn networks(&self) -> impl Iterator<Item = Common<'_>> {
        [self.cilium.as_ref().map(Cilium::common), self.flannel.as_ref().map(Flannel::common)].into_iter().flatten()
    }

    /// Whether an add-on installs a controller that follows the workload `name`.
    pub fn follows(&self, name: &str) -> bool {
        self.flux.as_ref().is_some_and(|flux| flux.workload == name)
            || self.argocd.as_ref().is_some_and(|argocd| argocd.workload == name)
    }

    /// The addresses that belong to load balancers, and so to no machine.
    pub fn balancer_addresses(&self) -> &[AddressRange] {
        self.metallb.as_ref().map_or(&[], |metallb| &metallb.addresses)
    }
}
