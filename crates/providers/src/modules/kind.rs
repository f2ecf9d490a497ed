//! What sets the four back ends apart.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use engine::{Finding, Refusal};
use project::{CloudProvider, MaasProvider, ModuleProvider, StateBackend, TofuValues};
use serde_json::{Value, json};

use crate::Context;

macro_rules! hcl {
    ($($file:literal from $source:expr),*) => { vec![$(($file, include_str!(concat!("hcl/", $source)).to_owned())),*] };
}

macro_rules! cloud {
    ($name:literal) => {
        hcl![
            "main.tf" from concat!($name, "/main.tf"), "parts.tf" from "cloud.tf",
            "network/main.tf" from concat!($name, "/network.tf"), "survey/main.tf" from concat!($name, "/survey.tf"),
            "machine/main.tf" from concat!($name, "/machine.tf"), "machine/inputs.tf" from "machine-inputs.tf"
        ]
    };
}

pub(super) enum Kind {
    Aws(CloudProvider),
    Azure(CloudProvider),
    Maas(MaasProvider),
    Module(ModuleProvider),
}

impl Kind {
    pub fn cloud(&self) -> Option<&CloudProvider> {
        match self {
            Self::Aws(cloud) | Self::Azure(cloud) => Some(cloud),
            Self::Maas(_) | Self::Module(_) => None,
        }
    }

    pub fn backend(&self) -> Option<&StateBackend> {
        self.shared().0.as_ref()
    }

    pub fn env(&self) -> &TofuValues {
        self.shared().1
    }

    fn shared(&self) -> (&Option<StateBackend>, &TofuValues) {
        match self {
            Self::Aws(cloud) | Self::Azure(cloud) => (&cloud.backend, &cloud.env),
            Self::Maas(maas) => (&maas.backend, &maas.env),
            Self::Module(module) => (&module.backend, &module.env),
        }
    }

    /// The root module's `settings`, which may hold secrets.
    pub async fn settings(&self, context: &Context) -> Result<Value> {
        Ok(match self {
            Self::Aws(cloud) | Self::Azure(cloud) => json!({"region": cloud.region}),
            Self::Maas(maas) => json!({"url": maas.url, "pool": maas.pool, "zone": maas.zone, "tags": maas.tags}),
            Self::Module(module) => super::values::read(&module.vars, context).await?.into(),
        })
    }

    /// The files of the root module, which lies in `folder`.
    pub fn files(&self, context: &Context, folder: &Path) -> Result<Vec<(&'static str, String)>> {
        let own = match self {
            Self::Aws(_) => cloud!("aws"),
            Self::Azure(_) => cloud!("azure"),
            Self::Maas(_) => hcl!["main.tf" from "maas.tf", "parts.tf" from "no-parts.tf"],
            Self::Module(module) => {
                [vec![("main.tf", call(module, context, folder)?)], hcl!["parts.tf" from "no-parts.tf"]].concat()
            }
        };
        let backend =
            self.backend().map_or(json!({}), |backend| json!({"terraform": {"backend": {&backend.kind: {}}}}));
        Ok([own, hcl!["record.tf" from "record.tf"], vec![("backend.tf.json", backend.to_string())]].concat())
    }
}

/// The call has neither `count` nor `depends_on`, which a module with its own provider block forbids.
fn call(module: &ModuleProvider, context: &Context, folder: &Path) -> Result<String> {
    let source = match module.source.starts_with("./") || module.source.starts_with("../") {
        true => {
            let Context { project, name, .. } = context;
            let theirs = project.root.join(&module.source).canonicalize().map_err(|error| {
                let finding =
                    Finding::error("project-file", format!("cannot open the module {}: {error}", module.source));
                Refusal::from(finding.at(project.locate(&yaml::path!["providers", name, "source"])))
            })?;
            way(&fs_err::canonicalize(folder)?, &theirs).display().to_string()
        }
        false => module.source.clone(),
    };
    let quoted = |text: &str| json!(text).to_string().replace("${", "$${").replace("%{", "%%{");
    let version = module.version.iter().map(|version| format!("version = {}", quoted(version)));
    let inputs = module.vars.0.keys().map(|name| format!("{name} = var.settings[\"{name}\"]"));
    let lines: Vec<_> = [format!("source = {}", quoted(&source))].into_iter().chain(version).chain(inputs).collect();
    Ok(include_str!("hcl/module.tf").replace("# THE SOURCE AND FURTHER INPUTS", &lines.join("\n  ")))
}

/// tofu copies a module that has an absolute path, and it then misses its neighbours.
fn way(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(from, to)| from == to).count();
    from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect()
}
