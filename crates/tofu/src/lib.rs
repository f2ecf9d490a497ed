//! Drives OpenTofu on one root module.
//!
//! Dropping a running call interrupts tofu, which then saves its state: call [`Command::await_interrupted`]
//! before the process ends.

mod apply;
mod call;
mod cleanup;
mod messages;
mod plan;
mod workspaces;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use engine::Finding;
use programs::{Command, Program, Programs};
use serde_json::{Map, Value};
use system::StateDir;

pub use self::apply::Applied;
use self::cleanup::DataDir;
pub use self::messages::Failure;
pub use self::plan::{Outputs, Plan};

/// A root module, and how it is run. Values may be secrets: they reach tofu in private files and its environment.
#[derive(Clone, Default)]
pub struct Module {
    /// The project's folder. Findings name files from here.
    pub root: PathBuf,
    /// The module's folder, from `root`.
    pub folder: PathBuf,
    /// By default, `default`.
    pub workspace: Option<String>,
    /// Variables, which win over those in files.
    pub vars: Map<String, Value>,
    /// Files of variables, from `root`.
    pub var_files: Vec<PathBuf>,
    /// Settings for the module's `backend` block.
    pub backend_config: Map<String, Value>,
    /// Added to our own environment.
    pub env: BTreeMap<String, String>,
    /// A name in `PATH`, or a path from `root`, in place of the pinned tofu.
    pub program: Option<PathBuf>,
}

/// What a plan aims at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// All that the module describes.
    Apply,
    /// Nothing left.
    Destroy,
}

impl Goal {
    fn option(self) -> Option<OsString> {
        (self == Self::Destroy).then(|| "-destroy".into())
    }
}

/// tofu in one module's folder. What tofu itself objects to comes back as a [`Failure`].
pub struct Tofu {
    module: Module,
    program: PathBuf,
    state: StateDir,
    data: Arc<DataDir>,
    variables: Vec<OsString>,
}

impl Tofu {
    /// Runs nothing yet. Its data directory is `tofu/NAME` in `state`, whose lock every tofu shares while we hold it.
    pub async fn new(mut module: Module, state: &StateDir, name: &str, programs: &Programs) -> Result<Self> {
        // One that was interrupted may still be writing to this state.
        Command::await_interrupted().await;
        module.root = std::path::absolute(&module.root)?;
        module.folder = module.root.join(&module.folder);
        let program = match &module.program {
            None => programs.path(Program::OpenTofu).await?,
            Some(name) if name.components().count() == 1 => name.clone(),
            Some(path) => checkout::from_root_or_home(&module.root, path),
        };
        let data = DataDir::open(std::path::absolute(state.folder(&format!("tofu/{name}"))?)?)?;
        Self::assemble(module, program, state.clone(), Arc::new(data))
    }

    fn assemble(module: Module, program: PathBuf, state: StateDir, data: Arc<DataDir>) -> Result<Self> {
        let ours = data.scratch(".tfvars.json", serde_json::to_vec(&module.vars)?)?;
        let files = module.var_files.iter().map(|file| module.root.join(file)).chain([ours]);
        let variables = files.map(|file| option("-var-file=", &file)).collect();
        Ok(Self { module, program, state, data, variables })
    }

    /// Fetches modules and providers and opens the backend. Must come before all but `validate`. Returns warnings.
    pub async fn init(&self) -> Result<Vec<Finding>> {
        // Without `-reconfigure`, tofu would offer to move the state when the backend's settings change.
        let mut options = vec!["-reconfigure".into()];
        if !self.module.backend_config.is_empty() {
            let settings = self.data.scratch(".json", serde_json::to_vec(&self.module.backend_config)?)?;
            options.push(option("-backend-config=", &settings));
        }
        // On a remote backend, `init` stops at a workspace that does not exist yet, which any other command makes.
        let in_default = self.in_workspace("default", self.module.vars.clone())?;
        match in_default.install(options.clone()).await {
            // The backends `remote` and `cloud` may have no default workspace.
            Err(error) if self.module.workspace.is_some() && error.to_string().contains("workspace") => {
                self.install(options).await
            }
            done => done,
        }
    }

    /// All that is wrong with the module's files. Needs no `init`, and touches neither backend nor state.
    pub async fn validate(&self) -> Result<Vec<Finding>> {
        let checked = async {
            self.install(vec!["-backend=false".into()]).await?;
            Ok(self.run("validate", []).await?.warnings)
        };
        checked.await.or_else(|error: anyhow::Error| error.downcast().map(|failure: Failure| failure.findings))
    }

    /// Looks at the world, and saves a plan.
    pub async fn plan(&self, goal: Goal) -> Result<Plan> {
        let file = self.data.scratch(".plan", "")?;
        let options = [option("-out=", &file)].into_iter().chain(goal.option());
        let warnings = self.run("plan", options).await?.warnings;
        Plan::parse(&self.run("show", [file.clone().into()]).await?.stdout, file, warnings)
    }

    /// The outputs in the state: none before the first apply.
    pub async fn outputs(&self) -> Result<Outputs> {
        plan::parse_outputs(&self.run("output", []).await?.stdout)
    }

    async fn install(&self, options: Vec<OsString>) -> Result<Vec<Finding>> {
        let said = match self.run("init", options.clone()).await {
            // The versions that we chose earlier no longer fit the module, and its author has no say over our copy.
            Err(error) if error.to_string().contains("-upgrade") && self.data.forget_versions() => {
                self.run("init", options).await?
            }
            said => said?,
        };
        // The warning is about a lock file that is ours alone, or that we leave as it is.
        Ok(said.warnings.into_iter().filter(|warning| !warning.message.contains("lock file")).collect())
    }
}

fn option(name: &str, file: &Path) -> OsString {
    [name.as_ref(), file.as_os_str()].into_iter().collect()
}
