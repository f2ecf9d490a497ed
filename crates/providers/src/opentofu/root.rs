//! The root module in the state folder. The network and each machine are a workspace of it, with a state of its own.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use engine::Refusal;
use serde_json::{Map, Value, json};
use tofu::{Module, Tofu};
use tokio::sync::OnceCell;

use super::kind::Kind;
use super::record::{Part, Record};
use super::values;
use crate::Context;

pub(super) const FOLDER: &str = "modules";
const LOCAL_STATES: &str = "terraform.tfstate.d";
const PLUGIN_CACHE: &str = "TF_PLUGIN_CACHE_DIR";
/// The network's name among the machines'. No host name has an underscore.
pub(super) const NETWORK: &str = "_network";
/// Modules read the file on every plan, but only a first boot needs its content, and that holds a private key.
const SPENT_SEED: &str = "#cloud-config\n{}\n";

pub(super) struct Root {
    pub context: Context,
    pub kind: Kind,
    /// In the default workspace, which stays empty; and the `settings` variable.
    opened: OnceCell<(Tofu, Value)>,
    initialised: OnceCell<()>,
}

impl Root {
    pub fn new(context: Context, kind: Kind) -> Self {
        Self { context, kind, opened: OnceCell::new(), initialised: OnceCell::new() }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.context.state.path(FOLDER).join(file)
    }

    fn write(&self, file: &str, content: &str) -> Result<()> {
        let path = self.path(file);
        fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
        system::write_atomically(&path, content)
    }

    fn write_module(&self, folder: &Path) -> Result<()> {
        let Kind { files, cloud, user_module, backend, .. } = &self.kind;
        if let Some(module) = user_module {
            self.write("main.tf", &(module.call)(&self.context, folder)?)?;
        }
        files.iter().try_for_each(|(file, text)| self.write(file, text))?;
        let parts = if cloud.is_some() { include_str!("hcl/cloud.tf") } else { include_str!("hcl/no-parts.tf") };
        self.write("parts.tf", parts)?;
        self.write("record.tf", include_str!("hcl/record.tf"))?;
        let backend = backend.as_ref().map_or(json!({}), |it| json!({"terraform": {"backend": {&it.kind: {}}}}));
        self.write("backend.tf.json", &backend.to_string())
    }

    /// Writes the module, and runs nothing.
    pub async fn unopened(&self) -> Result<&(Tofu, Value)> {
        let open = || async {
            let Context { project, programs, state, owner, .. } = &self.context;
            let folder = state.folder(FOLDER)?;
            self.write_module(&folder)?;

            let mut module = Module { root: project.root.clone(), folder, ..Default::default() };
            if std::env::var_os(PLUGIN_CACHE).is_none() {
                // A cloud's provider takes most of a gigabyte, so all environments share one copy.
                let cache = programs.cache().join("tofu-providers");
                fs_err::create_dir_all(&cache)?;
                module.env.insert(PLUGIN_CACHE.to_owned(), cache.display().to_string());
            }
            for (name, value) in values::read(&self.kind.env.0, &self.context).await? {
                module.env.insert(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            }
            if let Some((variable, secret, what)) = &self.kind.credential {
                let value = checkout::read_secret(secret, project, programs).await;
                module.env.insert((*variable).to_owned(), value.with_context(|| format!("cannot read {what}"))?);
            }
            if let Some(backend) = &self.kind.backend {
                module.backend_config = values::read(&backend.config.0, &self.context).await?;
            }
            let settings =
                values::read(self.kind.settings.as_object().into_iter().flatten(), &self.context).await?.into();
            module.vars =
                variables(&Record { owner: owner.clone(), place: String::new(), part: Part::Listing }, &settings);
            Ok((Tofu::new(module, state, FOLDER, programs).await?, settings))
        };
        self.opened.get_or_try_init(open).await
    }

    /// tofu in the default workspace, where a plan lists a cloud's machines.
    pub async fn tofu(&self) -> Result<&Tofu> {
        let (tofu, _) = self.unopened().await?;
        let init = || async {
            self.require_moved_states()?;
            let progress = self.context.events.progress(format!("provider/{}", self.context.name));
            if self.kind.cloud.is_some() {
                progress.say("preparing OpenTofu and its provider");
            }
            tofu.init().await?.iter().for_each(|warning| progress.say(format!("warning: {}", warning.message)));
            anyhow::Ok(())
        };
        self.initialised.get_or_try_init(init).await?;
        Ok(tofu)
    }

    /// Refuses a `backend` that was added while states lie here: nothing but the user moves a state.
    fn require_moved_states(&self) -> Result<(), Refusal> {
        let mut workspaces = fs_err::read_dir(self.path(LOCAL_STATES)).into_iter().flatten().flatten();
        let has_state = |workspace: fs_err::DirEntry| {
            workspace.path().join("terraform.tfstate").metadata().is_ok_and(|state| state.len() > 0)
        };
        if self.kind.backend.is_none() || !workspaces.any(has_state) {
            return Ok(());
        }
        let hint = format!(
            "in {}, run `tofu init -migrate-state` with each setting as -backend-config",
            self.path("").display()
        );
        Err(Refusal::new(
            "machine-state",
            "the machines' states are in the state folder, and not yet in the `backend`",
            hint,
        ))
    }

    /// tofu in the workspace of the machine or network `name`.
    pub async fn part(&self, name: &str, record: &Record) -> Result<Tofu> {
        self.tofu().await?.in_workspace(&self.workspace(name), variables(record, &self.unopened().await?.1))
    }

    pub fn workspace(&self, name: &str) -> String {
        let owner = &self.context.owner;
        format!("{}.{}.{}.{name}", owner.project, owner.environment, owner.cluster)
    }

    /// The cluster id and name of every part that has a workspace in this project and environment.
    pub async fn listed(&self) -> Result<Vec<(String, String)>> {
        if self.kind.backend.is_none() && !self.path(LOCAL_STATES).exists() {
            return Ok(Vec::new());
        }
        let owner = &self.context.owner;
        let split = |workspace: &String| match workspace.split('.').collect::<Vec<_>>()[..] {
            [project, environment, cluster, name] if project == owner.project && environment == owner.environment => {
                Some((cluster.to_owned(), name.to_owned()))
            }
            _ => None,
        };
        Ok(self.tofu().await?.workspaces().await?.iter().filter_map(split).collect())
    }

    /// The names of this cluster's parts, also of half-made ones.
    pub async fn names(&self) -> Result<Vec<String>> {
        let ours = self.listed().await?.into_iter().filter(|(cluster, _)| *cluster == self.context.owner.cluster);
        Ok(ours.map(|(_, name)| name).collect())
    }

    /// The record of a part among [`Root::names`]. Without one, its state is empty.
    pub async fn record(&self, name: &str) -> Result<Option<Record>> {
        let state = self.tofu().await?.in_workspace(&self.workspace(name), Map::new())?.state().await?;
        let mut resources = state["resources"].as_array().into_iter().flatten();
        let record = resources.find(|resource| resource["name"] == "record" && resource["module"].is_null());
        let text = record.and_then(|record| record["instances"][0]["attributes"]["input"]["value"].as_str());
        text.map(serde_json::from_str).transpose().with_context(|| format!("cannot read the state of {name}"))
    }

    /// Drops the workspace of a part. tofu refuses unless its state is empty.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.tofu().await?.delete_workspace(&self.workspace(name)).await?;
        self.context.state.remove(&format!("{FOLDER}/{}", seed_file(name)))
    }

    pub fn write_seed(&self, name: &str, seed: Option<&str>) -> Result<()> {
        self.write(&seed_file(name), seed.unwrap_or(SPENT_SEED))
    }
}

/// A path that is safe unquoted, which is how modules hand it to shells.
pub(super) fn seed_file(name: &str) -> String {
    format!("seeds/{name}.yaml")
}

fn variables(record: &Record, settings: &Value) -> Map<String, Value> {
    let all = [("record", json!(record).to_string().into()), ("settings", settings.clone())];
    all.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}
