//! Checks providers, each with its pools.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use yaml::path;

use crate::problem::Problems;
use crate::providers::{ID, IMPLIED_PROVIDER, fits};
use crate::{
    CloudProvider, LocalProvider, Login, MODULE_INPUTS, MaasProvider, ModuleProvider, MultipassProvider, Network, Pool,
    PoolHost, Provider, ProxmoxImage, ProxmoxProvider, SecretRef, Spec, SshProvider, StateBackend, TofuValues,
};

/// What each type's settings say about themselves.
trait Settings {
    /// Those of [`Pool::provider_keys`] that it takes.
    fn pool_keys(&self) -> &'static [&'static str];

    /// Checks the provider called `name`, and the pools that use it.
    fn validate(&self, name: &str, spec: &Spec, problems: &mut Problems);
}

impl Spec {
    pub(crate) fn validate_providers(&self, problems: &mut Problems) {
        for (name, provider) in &self.providers {
            provider.settings().validate(name, self, problems);
        }
        for (name, pool) in &self.machines {
            let Some(provider) = self.provider(pool.provider.as_deref().unwrap_or(IMPLIED_PROVIDER)) else { continue };
            let (kind, settings) = (provider.kind(), provider.settings());
            for key in pool.provider_keys().filter(|key| !settings.pool_keys().contains(key)) {
                problems
                    .add(&path!["machines", name, key], format!("a `{kind}` provider cannot act on `{key}`"))
                    .hint("remove it");
            }
        }
    }
}

impl Settings for LocalProvider {
    fn pool_keys(&self) -> &'static [&'static str] {
        &["count", "cores", "memory", "userdata", "disk"]
    }

    fn validate(&self, name: &str, _: &Spec, problems: &mut Problems) {
        if self.subnet.is_some_and(|subnet| !(16..=29).contains(&subnet.prefix_len())) {
            problems.add(&path!["providers", name, "subnet"], "the machines' range must be between a /16 and a /29");
        }
        let here = path!["providers", name, "bridge"];
        match &self.bridge {
            Some(bridge) if !fits!("[A-Za-z0-9][A-Za-z0-9._-]{0,14}", bridge) => {
                problems.add(&here, format!("`{bridge}` is not the name of a network interface"));
            }
            Some(_) if !self.egress => problems
                .add(&here, "machines on a bridge reach all else that is on it, which `egress: false` forbids")
                .hint("remove one of the two"),
            _ => {}
        }
    }
}

impl Settings for MultipassProvider {
    fn pool_keys(&self) -> &'static [&'static str] {
        &["count", "cores", "memory", "userdata", "disk", "image"]
    }

    fn validate(&self, name: &str, spec: &Spec, problems: &mut Problems) {
        for (pool, settings) in spec.pools_of(name) {
            if settings.disk_or_default() < 1 << 30 {
                problems.add(&path!["machines", pool, "disk"], "a machine's disk has at least 1GiB");
            }
        }
    }
}

impl Settings for SshProvider {
    fn pool_keys(&self) -> &'static [&'static str] {
        &["hosts"]
    }

    fn validate(&self, name: &str, spec: &Spec, problems: &mut Problems) {
        let mut hops = self.bastion.iter().flat_map(|hops| hops.split(','));
        if let Some(fault) = hops.find_map(|hop| Login::try_from(hop.to_owned()).err()) {
            problems.add(&path!["providers", name, "bastion"], fault);
        }
        let mut listed = HashSet::new();
        for (pool_name, pool) in spec.pools_of(name) {
            if pool.hosts.is_none() {
                problems
                    .add(&path!["machines", pool_name], "`hosts` is missing")
                    .hint("with an `ssh` provider, a pool lists its hosts in place of `count`");
            }
            for (index, PoolHost { login, .. }) in pool.hosts.iter().flatten().enumerate() {
                if !listed.insert((&login.host, login.port)) {
                    problems.add(&path!["machines", pool_name, "hosts", index], format!("{login} is listed twice"));
                }
            }
        }
    }
}

/// Proxmox has this many slots for `virtio` disks.
const MOST_DISKS: usize = 16;

impl Settings for ProxmoxProvider {
    fn pool_keys(&self) -> &'static [&'static str] {
        &["count", "cores", "memory", "userdata", "disk", "disks", "image", "addresses", "gateway", "dns"]
    }

    fn validate(&self, name: &str, spec: &Spec, problems: &mut Problems) {
        let key = |key: &str| path!["providers", name, key];
        if self.api_url().is_none() {
            problems
                .add(&key("url"), "this is not an https address without a login")
                .hint("such as https://pve.example.com:8006");
        }
        if self.fingerprint.as_ref().is_some_and(|text| !fits!("[[:xdigit:]]{64}", &text.replace(':', ""))) {
            problems
                .add(&key("fingerprint"), "this is not a SHA-256 fingerprint")
                .hint("copy it from the host's System > Certificates");
        }
        if self.fingerprint.is_some() && self.ca.is_some() {
            problems.add(&key("ca"), "`fingerprint` already says which server to trust").hint("remove one of the two");
        }
        let ids = [("storage", self.storage.as_str()), ("fileStorage", self.file_storage()), ("bridge", self.bridge())];
        for (written, id) in ids.into_iter().chain(self.hosts.iter().map(|host| ("hosts", host.as_str()))) {
            if !fits!(ID, id) {
                problems.add(&key(written), format!("`{id}` is not a name that Proxmox allows"));
            }
        }
        if self.vlan.is_some_and(|tag| !(1..=4094).contains(&tag)) {
            problems.add(&key("vlan"), "a VLAN tag is between 1 and 4094");
        }
        let region = self.region.as_deref().unwrap_or(name);
        if !fits!("[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?", region) {
            problems
                .add(&key("region"), format!("the region `{region}` cannot be a label's value"))
                .hint("set `region` to letters, digits and hyphens");
        }
        self.validate_options(name, problems);
        for (name, pool) in spec.pools_of(name) {
            validate_pool(name, pool, problems);
        }
        spec.validate_static_addresses(name, problems);
    }
}

fn validate_pool(name: &str, pool: &Pool, problems: &mut Problems) {
    let key = |key: &str| path!["machines", name, key];
    if let Err(error) = ProxmoxImage::of(pool) {
        problems.add(&key("image"), error.to_string());
    }
    if pool.disk_or_default() < 4 << 30 {
        problems.add(&key("disk"), "a system disk needs at least 4GiB");
    }
    let disks = pool.disks.as_deref().unwrap_or_default();
    if disks.len() > MOST_DISKS || disks.iter().any(|disk| disk.size.0 == 0) {
        problems.add(&key("disks"), format!("a machine has at most {MOST_DISKS} further disks, none of size 0"));
    }
}

/// What OpenTofu itself reads in a module call.
const META_ARGUMENTS: [&str; 7] = ["source", "version", "count", "for_each", "depends_on", "providers", "lifecycle"];

/// The `http` backend has no workspaces, and each machine's state is one.
const BACKENDS: [&str; 9] = ["azurerm", "consul", "cos", "gcs", "kubernetes", "local", "oss", "pg", "s3"];

fn validate_tofu(name: &str, backend: Option<&StateBackend>, env: &TofuValues, problems: &mut Problems) {
    if let Some(StateBackend { kind, .. }) = backend.filter(|backend| !BACKENDS.contains(&backend.kind.as_str())) {
        problems
            .add(&path!["providers", name, "backend", "type"], format!("`{kind}` is not a backend with workspaces"))
            .suggest(kind, BACKENDS);
    }
    let is_absolute = |folder: &Value| folder.as_str().is_some_and(|folder| folder.starts_with('/'));
    if backend.is_some_and(|it| it.kind == "local" && !it.config.0.get("workspace_dir").is_some_and(is_absolute)) {
        problems.add(&path!["providers", name, "backend"], "a `local` backend needs an absolute `workspace_dir`");
    }
    for (key, value) in &env.0 {
        let is_secret = value.is_object() && SecretRef::deserialize(value).is_ok();
        if !is_secret && (value.is_object() || value.is_array() || value.is_null()) {
            problems.add(&path!["providers", name, "env", key], "expected a text or a secret reference");
        }
    }
}

impl Settings for CloudProvider {
    fn pool_keys(&self) -> &'static [&'static str] {
        &["count", "cores", "memory", "userdata", "disk", "image"]
    }

    fn validate(&self, name: &str, spec: &Spec, problems: &mut Problems) {
        let (key, subnet) = (|key: &str| path!["providers", name, key], self.subnet_or_default());
        validate_tofu(name, self.backend.as_ref(), &self.env, problems);
        if self.admin_from.as_ref().is_some_and(Vec::is_empty) {
            problems
                .add(&key("adminFrom"), "nobody could reach the machines")
                .hint("list your public address, as a /32");
        }
        if !(16..=28).contains(&subnet.prefix_len()) {
            problems.add(&key("subnet"), "the machines' range must be between a /16 and a /28");
        }
        if spec.provider_in_use() != name {
            return;
        }
        for range in [spec.kubernetes.pods(), spec.kubernetes.services()] {
            if range.contains(&subnet) || subnet.contains(&range) {
                problems.add(&key("subnet"), format!("{subnet} overlaps the cluster's own range {range}"));
            }
        }
        let is_azure = matches!(spec.provider(name), Some(Provider::Azure(_)));
        for (pool, image) in spec.pools_of(name).filter_map(|(name, pool)| Some((name, pool.image.as_deref()?))) {
            let (fits, form) = match is_azure {
                true => (image.split(':').count() == 4, "PUBLISHER:OFFER:SKU:VERSION"),
                false => (image.starts_with("ami-"), "an AMI's id, such as ami-0123456789abcdef0"),
            };
            if !fits {
                problems.add(&path!["machines", pool, "image"], format!("an image in this cloud is {form}"));
            }
        }
        let machines: usize = spec.pools_of(name).map(|(_, pool)| pool.size()).sum();
        if is_azure && machines > 1 && matches!(spec.network(), Network::Bridge) {
            problems
                .add(&key("type"), "Azure drops the packets that the `bridge` network sends between nodes")
                .hint("add `cilium: {}` to `addons`; it tunnels them");
        }
    }
}

impl Settings for MaasProvider {
    fn pool_keys(&self) -> &'static [&'static str] {
        &["count", "cores", "memory", "userdata", "disk", "image"]
    }

    fn validate(&self, name: &str, _: &Spec, problems: &mut Problems) {
        validate_tofu(name, self.backend.as_ref(), &self.env, problems);
        if !self.url.starts_with("https://") && !self.url.starts_with("http://") {
            problems
                .add(&path!["providers", name, "url"], "expected a URL, such as https://maas.example.com:5443/MAAS");
        }
    }
}

impl Settings for ModuleProvider {
    fn pool_keys(&self) -> &'static [&'static str] {
        &["count", "cores", "memory", "userdata", "disk"]
    }

    fn validate(&self, name: &str, _: &Spec, problems: &mut Problems) {
        validate_tofu(name, self.backend.as_ref(), &self.env, problems);
        for input in self.vars.0.keys() {
            let here = path!["providers", name, "vars", input];
            let is_name = input.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
                && input.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
            if MODULE_INPUTS.contains(&input.as_str()) {
                problems.add(&here, format!("`{input}` comes from each machine's pool")).hint("set it there");
            } else if !is_name || META_ARGUMENTS.contains(&input.as_str()) {
                problems.add(&here, format!("`{input}` cannot be the name of a module's input"));
            }
        }
    }
}

impl Provider {
    fn settings(&self) -> &dyn Settings {
        match self {
            Self::Local(settings) => settings,
            Self::Ssh(settings) => settings,
            Self::Proxmox(settings) => &**settings,
            Self::Multipass(settings) => settings,
            Self::Aws(settings) => &**settings,
            Self::Azure(settings) => &**settings,
            Self::Maas(settings) => &**settings,
            Self::Module(settings) => &**settings,
        }
    }
}
