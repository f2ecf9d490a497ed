//! What sets one of these providers apart. Each describes itself in its own folder.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use model::Impact;
use project::{CloudProvider, SecretRef, StateBackend, TofuValues};
use serde_json::{Value, json};

use crate::Context;

#[derive(Default)]
pub(crate) struct Kind {
    pub backend: Option<StateBackend>,
    pub env: TofuValues,
    /// A further environment variable, its value, and what errors call that.
    pub credential: Option<(&'static str, SecretRef, &'static str)>,
    /// The root module's variable `settings`: an object, whose values may be secret references.
    pub settings: Value,
    /// The root module's own files, by path.
    pub files: Vec<(&'static str, &'static str)>,
    /// How the address ends of the resource that is the machine itself.
    pub instance: &'static str,
    /// Where machines are made. A cloud says so itself.
    pub place: String,
    /// The settings whose change replaces a machine, with no trace of their order or of where a secret comes from.
    pub variant: Value,
    /// What older records have a digest of in its place.
    pub written_variant: Value,
    /// The service that lends the machines from a shared pool, where a half-made one may be somebody else's by now.
    pub lender: Option<&'static str>,
    pub cloud: Option<Cloud>,
    pub user_module: Option<UserModule>,
}

/// A machine size's name, cores and GiB of memory.
pub(crate) type Size = (&'static str, u32, u64);

/// A provider that makes a network, enforces `ports`, resizes machines and can list them.
pub(crate) struct Cloud {
    pub settings: CloudProvider,
    /// Cheapest first.
    pub sizes: &'static [Size],
    /// The one that a pool may name without a change.
    pub default_image: Option<&'static str>,
    /// What a larger disk costs, and what the plan adds about it.
    pub disk_growth: (Impact, &'static str),
    /// In bytes.
    pub user_data_limit: usize,
    pub compresses_user_data: bool,
    pub start: Start,
}

/// How a stopped machine is started.
pub(crate) enum Start {
    /// By replacing the resource that has this in its address.
    Resource(&'static str),
    /// By the user, with this command.
    Command(&'static str),
}

/// A module that is not ours, so that no exit status of it is trusted.
pub(crate) struct UserModule {
    pub boot_limit: Duration,
    /// Makes `main.tf`, for a root module in the given folder.
    #[expect(clippy::type_complexity, reason = "a name for it would say no more")]
    pub call: Box<dyn Fn(&Context, &Path) -> Result<String>>,
}

impl Cloud {
    /// With the provider's block, and the modules for the network, a machine and the listing of machines.
    pub fn kind(self, [main, network, machine, listing]: [&'static str; 4], instance: &'static str) -> Kind {
        Kind {
            backend: self.settings.backend.clone(),
            env: self.settings.env.clone(),
            settings: json!({"region": self.settings.region}),
            files: vec![
                ("main.tf", main),
                ("network/main.tf", network),
                ("machine/main.tf", machine),
                ("machine/inputs.tf", include_str!("hcl/machine-inputs.tf")),
                ("survey/main.tf", listing),
            ],
            instance,
            cloud: Some(self),
            ..Kind::default()
        }
    }
}

/// The query goes too: another `ref` is still the same module.
pub(crate) fn without_credentials(address: &str) -> String {
    let address = address.split('?').next().unwrap_or_default().trim_end_matches('/');
    match address.split_once("://") {
        Some((scheme, rest)) => format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default()),
        None => address.to_owned(),
    }
}
