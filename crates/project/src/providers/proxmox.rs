//! The `proxmox` provider's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;
use yaml::path;

use crate::problem::Problems;
use crate::{Pool, SecretRef};

/// The ids of hosts, storages and bridges, which become parts of paths and of comma-separated settings.
pub(crate) const ID: &str = "[A-Za-z0-9][A-Za-z0-9._-]*";
/// Settings that hullwright makes itself, or that would undo them.
const RESERVED: &str = r"vmid|node|name|description|tags|cores|sockets|vcpus|memory|boot|bootdisk|scsihw|scsi0|ide2|cdrom|virtio\d+|net0|start|template|archive|force|delete|ci[a-z]+|ipconfig\d+|sshkeys|nameserver|searchdomain";

/// Virtual machines on Proxmox VE.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProxmoxProvider {
    /// Any host of the Proxmox cluster, such as `https://pve.example.com:8006`.
    pub url: String,
    /// An API token, as `USER@REALM!NAME=SECRET`.
    pub token: SecretRef,
    /// The SHA-256 fingerprint of the server's certificate, which is then trusted alone.
    pub fingerprint: Option<String>,
    /// A PEM file with the authority that signed the server's certificate, which is then trusted alone.
    pub ca: Option<PathBuf>,
    /// The hosts that new machines are spread over. By default, all.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// The storage for new disks.
    pub storage: String,
    /// The storage for cloud images and cloud-init ISOs. By default, `local`.
    file_storage: Option<String>,
    /// The bridge or SDN network of the machines. By default, `vmbr0`.
    bridge: Option<String>,
    /// Their VLAN tag.
    pub vlan: Option<u16>,
    /// The region in the nodes' labels and provider ids, as the CSI driver knows it. By default, the provider's name.
    pub region: Option<String>,
    /// Further settings of each VM, by their names in the Proxmox API.
    #[serde(default)]
    options: IndexMap<String, Value>,
}

/// What a pool's `image` names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProxmoxImage {
    /// A file that each host downloads once.
    Download {
        /// Where from.
        url: String,
        /// The algorithm and the digest that the host checks it against.
        checksum: Option<(String, String)>,
    },
    /// A file that the hosts have, such as `local:import/debian.qcow2`.
    Volume(String),
}

/// Whether all of a text matches a pattern, which is compiled once however many pools ask.
macro_rules! fits {
    ($pattern:expr, $text:expr) => {{
        static WHOLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!("^(?:{})$", $pattern)).expect("a valid pattern"));
        WHOLE.is_match($text)
    }};
}
pub(crate) use fits;

impl ProxmoxImage {
    /// The image of a pool that names none.
    pub const DEFAULT: &str = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2";

    /// The image of `pool`.
    pub fn of(pool: &Pool) -> Result<Self> {
        let text = pool.image.as_deref().unwrap_or(Self::DEFAULT);
        if fits!(format!(r"{ID}:import/[\w.+=-]+\.(qcow2|raw|vmdk)"), text) {
            return Ok(Self::Volume(text.to_owned()));
        }
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.context("an image is an http(s) address, or a volume such as local:import/debian.qcow2")?;
        anyhow::ensure!(
            !fits!(r".*\.(xz|gz|zst|bz2|tar|zip|iso|ova)", url.path()),
            "Proxmox imports only a bare disk image, such as a .qcow2"
        );
        anyhow::ensure!(
            url.fragment().is_none_or(|sum| fits!("sha256=[[:xdigit:]]{64}|sha512=[[:xdigit:]]{128}", sum)),
            "a checksum is written as #sha256=DIGEST or #sha512=DIGEST"
        );
        let checksum =
            url.fragment().and_then(|sum| sum.split_once('=')).map(|(kind, sum)| (kind.into(), sum.to_lowercase()));
        url.set_fragment(None);
        Ok(Self::Download { url: url.into(), checksum })
    }
}

impl ProxmoxProvider {
    /// The address that all paths of the API begin with.
    pub fn api_url(&self) -> Option<Url> {
        let mut url =
            Url::parse(&self.url).ok().filter(|url| url.scheme() == "https" && !url.authority().contains('@'))?;
        let base = url.path().trim_end_matches('/').trim_end_matches("/api2/json").to_owned();
        url.set_path(&format!("{base}/api2/json"));
        // An address copied from the browser ends with the page that was open.
        url.set_query(None);
        url.set_fragment(None);
        Some(url)
    }

    /// The storage for cloud images and cloud-init ISOs.
    pub fn file_storage(&self) -> &str {
        self.file_storage.as_deref().unwrap_or("local")
    }

    /// The bridge of the machines.
    pub fn bridge(&self) -> &str {
        self.bridge.as_deref().unwrap_or("vmbr0")
    }

    /// `options`, as the API takes them.
    pub fn options(&self) -> BTreeMap<String, String> {
        let text = |value: &Value| match value {
            Value::String(text) => text.clone(),
            Value::Bool(is_on) => u8::from(*is_on).to_string(),
            other => other.to_string(),
        };
        self.options.iter().map(|(name, value)| (name.clone(), text(value))).collect()
    }

    pub(crate) fn validate_options(&self, name: &str, problems: &mut Problems) {
        for (option, value) in &self.options {
            let here = path!["providers", name, "options", option];
            if fits!(RESERVED, option) {
                problems.add(&here, format!("`{option}` would clash with what hullwright sets")).hint("remove it");
            } else if matches!(value, Value::Null | Value::Array(_) | Value::Object(_)) {
                problems
                    .add(&here, "an option is one value")
                    .hint("write it as `qm set` takes it, such as `type=q35,viommu=intel`");
            }
        }
    }
}
