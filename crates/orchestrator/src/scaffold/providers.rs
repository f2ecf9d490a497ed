//! What `init` writes for each type of provider.

use project::Artifacts;
use semver::Version;

/// The beginning of a project on one type of provider.
pub struct Starter {
    /// The provider's `type`, which is also its name.
    pub kind: &'static str,
    /// What its machines are.
    pub about: &'static str,
    /// What the user must do now.
    pub next: &'static str,
    /// Its further keys, a line each.
    settings: &'static [&'static str],
}

const ADMIN_FROM: &str = "# adminFrom: [192.0.2.1/32] # your public address: only it reaches SSH and the API server";
const COUNTED_POOLS: [&str; 2] =
    ["count: 1\n    cores: 2\n    memory: 4GiB", "count: 2\n    cores: 2\n    memory: 2GiB"];
const HOST_POOLS: [&str; 2] =
    ["hosts: [admin@one.example.com]", "hosts: [admin@two.example.com, admin@three.example.com]"];

/// One for every type, the default first.
pub const STARTERS: [Starter; 8] = [
    Starter {
        kind: "local",
        about: "Containers on this Linux host",
        next: "See what it will do with `sudo hullwright plan`; do it with `sudo hullwright apply`.",
        settings: &["egress: true"],
    },
    Starter {
        kind: "ssh",
        about: "Hosts that exist already",
        next: "Put your own `hosts` in hullwright.yaml, then see what it will do with `hullwright plan`.",
        settings: &[],
    },
    Starter {
        kind: "proxmox",
        about: "Virtual machines on Proxmox VE",
        next: "Put your `url` and `storage` in hullwright.yaml and an API token in PROXMOX_TOKEN, then run `hullwright plan`.",
        settings: &[
            "url: https://pve.example.com:8006",
            "token: {env: PROXMOX_TOKEN} # USER@REALM!NAME=SECRET",
            "storage: local-lvm",
        ],
    },
    Starter {
        kind: "multipass",
        about: "Virtual machines on this host, through Multipass",
        next: "See what it will do with `hullwright plan`; do it with `hullwright apply`.",
        settings: &[],
    },
    Starter {
        kind: "maas",
        about: "Machines of a MAAS server",
        next: "Put your `url` in hullwright.yaml and an API key in MAAS_API_KEY, then run `hullwright plan`.",
        settings: &["url: https://maas.example.com:5443/MAAS", "key: {env: MAAS_API_KEY}"],
    },
    Starter {
        kind: "aws",
        about: "EC2 instances",
        next: "Put your `region` and `adminFrom` in hullwright.yaml, log in to AWS, then run `hullwright plan`.",
        settings: &["region: eu-central-1", ADMIN_FROM],
    },
    Starter {
        kind: "azure",
        about: "Azure virtual machines",
        next: "Put your `region` and `adminFrom` in hullwright.yaml, run `az login`, then `hullwright plan`.",
        settings: &["region: westeurope", ADMIN_FROM],
    },
    Starter {
        kind: "module",
        about: "Any OpenTofu module with the lerncloud inputs",
        next: "Put your module's `source` in hullwright.yaml, then see what it will do with `hullwright plan`.",
        settings: &["source: ./machine", "vars: {} # its further inputs, such as url, key and vpn"],
    },
];

impl Starter {
    /// Written down, so that the cluster and its checks agree on it.
    fn version(&self) -> Version {
        if self.kind == "local" { Artifacts::Packages } else { Artifacts::Upstream }.default_version()
    }

    /// `providers` and `machines`, and what else these need.
    pub(super) fn sections(&self) -> String {
        let kind = self.kind;
        let settings: String = self.settings.iter().map(|line| format!("    {line}\n")).collect();
        let [control, workers] = if kind == "ssh" { HOST_POOLS } else { COUNTED_POOLS };
        let addons =
            if kind == "azure" { "\n# Azure needs a pod network that tunnels.\naddons:\n  cilium: {}\n" } else { "" };
        format!(
            "providers:\n  {kind}:\n    type: {kind}\n{settings}\nmachines:\n  \
             control:\n    provider: {kind}\n    role: control-plane\n    {control}\n  \
             workers:\n    provider: {kind}\n    role: worker\n    {workers}\n{addons}\n\
             kubernetes:\n  version: {}\n",
            self.version()
        )
    }

    /// The project file of the `local` example, for this provider.
    pub(super) fn rewrite(&self, example: &str) -> String {
        match (example.split_once("vars:\n"), example.split_once("\nworkloads:\n")) {
            // The chart's own image exists only on nodes that get the `packages` artifacts.
            (Some((head, _)), Some((_, tail))) if self.kind != "local" => {
                format!("{head}{}\nworkloads:\n{tail}      image: busybox:1.37\n", self.sections())
            }
            _ => example.to_owned(),
        }
    }
}
