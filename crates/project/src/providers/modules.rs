//! The settings of the providers that run OpenTofu modules.

use std::net::Ipv4Addr;

use anyhow::Result;
use indexmap::IndexMap;
use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use yaml::path;

use super::{Provider, Settings};
use crate::decode::NumbersAsText;
use crate::problem::Problems;
use crate::{Network, SecretRef, Spec, Timeout};

/// The inputs that hullwright gives every module.
pub const MODULE_INPUTS: [&str; 7] = ["module", "description", "cores", "memory", "storage", "ports", "userdata"];
/// What OpenTofu itself reads in a module call.
const META_ARGUMENTS: [&str; 7] = ["source", "version", "count", "for_each", "depends_on", "providers", "lifecycle"];
/// The `http` backend has no workspaces, and each machine's state is one.
const BACKENDS: [&str; 9] = ["azurerm", "consul", "cos", "gcs", "kubernetes", "local", "oss", "pg", "s3"];

/// Values for OpenTofu by name. Each may be a secret reference.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct TofuValues(pub IndexMap<String, Value>);

/// A program gets its environment as text: an account `012345670123` is no octal number.
fn environment<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TofuValues, D::Error> {
    let written = IndexMap::<String, NumbersAsText>::deserialize(deserializer)?;
    Ok(TofuValues(written.into_iter().map(|(name, value)| (name, value.0)).collect()))
}

/// Where OpenTofu keeps the machines' states.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StateBackend {
    /// An OpenTofu backend that has workspaces, such as `s3`, `azurerm` or `pg`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its settings.
    #[serde(default)]
    pub config: TofuValues,
}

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

/// Machines in a public cloud, on a network of their own.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct CloudProvider {
    /// Such as `eu-central-1` or `westeurope`.
    pub region: String,
    /// The ranges that hullwright and kubectl are run from. Only these reach SSH and the API server.
    /// `plan` and `apply` need it.
    #[schemars(with = "Option<Vec<String>>")]
    pub admin_from: Option<Vec<Ipv4Net>>,
    /// The machines' private addresses. By default, 10.78.0.0/24.
    #[serde(default, deserialize_with = "crate::kubernetes::range")]
    #[schemars(with = "Option<String>")]
    pub subnet: Option<Ipv4Net>,
    /// Where the machines' states are kept. By default, in the state folder.
    pub backend: Option<StateBackend>,
    /// Added to tofu's environment: credentials, a profile, a subscription.
    #[serde(default, deserialize_with = "environment")]
    pub env: TofuValues,
}

/// EC2 instances.
pub type AwsProvider = CloudProvider;
/// Azure virtual machines.
pub type AzureProvider = CloudProvider;

impl CloudProvider {
    /// The machines' private addresses.
    pub fn subnet_or_default(&self) -> Ipv4Net {
        self.subnet.unwrap_or(Ipv4Net::new_assert(Ipv4Addr::new(10, 78, 0, 0), 24))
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
        let machines: u32 = spec.pools_of(name).map(|(_, pool)| pool.count.unwrap_or(1).min(2)).sum();
        if is_azure && machines > 1 && matches!(spec.network(), Network::Bridge) {
            problems
                .add(&key("type"), "Azure drops the packets that the `bridge` network sends between nodes")
                .hint("add `cilium: {}` to `addons`; it tunnels them");
        }
    }
}

/// Machines of a MAAS server.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MaasProvider {
    /// Such as `https://maas.example.com:5443/MAAS`.
    pub url: String,
    /// An API key.
    pub key: SecretRef,
    /// The resource pool to take machines from.
    pub pool: Option<String>,
    /// The availability zone to take machines from.
    pub zone: Option<String>,
    /// Tags that the machines must have.
    #[serde(default)]
    pub tags: Vec<String>,
    /// Where the machines' states are kept. By default, in the state folder.
    pub backend: Option<StateBackend>,
    /// Added to tofu's environment, such as `MAAS_API_CACERT`.
    #[serde(default, deserialize_with = "environment")]
    pub env: TofuValues,
}

impl Settings for MaasProvider {
    fn pool_keys(&self) -> &'static [&'static str] {
        &["count", "cores", "memory", "userdata", "image"]
    }

    fn validate(&self, name: &str, _: &Spec, problems: &mut Problems) {
        validate_tofu(name, self.backend.as_ref(), &self.env, problems);
        if !self.url.starts_with("https://") && !self.url.starts_with("http://") {
            problems
                .add(&path!["providers", name, "url"], "expected a URL, such as https://maas.example.com:5443/MAAS");
        }
    }
}

/// Any OpenTofu module with the lerncloud inputs.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModuleProvider {
    /// A folder of the project, beginning with `./` or `../`, or any other source that OpenTofu takes.
    pub source: String,
    /// The version of a module from a registry.
    pub version: Option<String>,
    /// Further inputs, such as `url`, `key` and `vpn`.
    #[serde(default)]
    pub vars: TofuValues,
    /// How long a machine may take to open its SSH port after the module has finished. By default, 10m.
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Timeout>,
    /// Where the machines' states are kept. By default, in the state folder.
    pub backend: Option<StateBackend>,
    /// Added to tofu's environment.
    #[serde(default, deserialize_with = "environment")]
    pub env: TofuValues,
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
