//! A cluster that somebody else made, reached through `kubernetes.kubeconfig`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cluster::Api;
use engine::{Finding, Refusal};
use programs::{Command, KubernetesPart, Program};
use project::KubeconfigSource;
use semver::Version;
use serde_json::Value;
use yaml::path;

use crate::Environment;

const IDENTITY: &str = "cluster-identity";

/// One run's fixed view of the cluster.
pub(crate) struct Foreign {
    /// Holds the kubeconfig, cut down to its current context, so that switching that in mid-run changes nothing.
    folder: tempfile::TempDir,
    identity: String,
    pub version: Version,
}

impl Foreign {
    pub fn kubeconfig_file(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }
}

impl Environment {
    /// The cluster, if the project names one that is known yet. Refuses any other than the one it was first applied
    /// to, unless a stack makes it, and so may make it anew.
    pub(crate) async fn foreign(&self) -> Result<Option<&Foreign>> {
        let Some(source) = &self.project.spec.kubernetes.kubeconfig else { return Ok(None) };
        let refuse = |message: String, hint: String| {
            let place = self.project.locate(&path!["kubernetes", "kubeconfig"]);
            Refusal::from(Finding::error("kubeconfig", message).hint(hint).at(place))
        };
        if self.is_known {
            let message = "this environment has machines of its own, which would be forgotten".to_owned();
            return Err(refuse(
                message,
                "take `kubeconfig` out and run `hullwright destroy` first, or use another environment".to_owned(),
            )
            .into());
        }
        if self.project.awaited_by_cluster().is_some() {
            return Ok(None);
        }
        let reach = async || {
            let reached = self.reach(source).await;
            let foreign = reached.map_err(|error| {
                refuse(format!("cannot use this kubeconfig: {error:#}"), "see that kubectl works with it".to_owned())
            })?;
            match self.state.read(IDENTITY)?.filter(|_| !matches!(source, KubeconfigSource::Output { .. })) {
                Some(known) if known.trim() != foreign.identity => Err(anyhow::Error::from(refuse(
                    "the kubeconfig now leads to another cluster than the one this environment was applied to"
                        .to_owned(),
                    format!(
                        "switch its context back; if the cluster really is a new one, delete {}",
                        self.state.path(IDENTITY).display()
                    ),
                ))),
                _ => Ok(foreign),
            }
        };
        self.foreign.get_or_try_init(reach).await.map(Some)
    }

    /// From here on, this environment means the cluster that it has just reached.
    pub(crate) fn remember_foreign(&self, foreign: &Foreign) -> Result<()> {
        self.state.write(IDENTITY, format!("{}\n", foreign.identity))
    }

    async fn reach(&self, source: &KubeconfigSource) -> Result<Foreign> {
        let folder = tempfile::Builder::new().prefix("hullwright-kubeconfig-").tempdir()?;
        let file = folder.path().join("kubeconfig");
        let original = match source {
            KubeconfigSource::File { file } => project::from_root_or_home(&self.project.root, file),
            KubeconfigSource::Command { command } => {
                let (program, args) = command.split_first().context("the command is empty")?;
                let program = if program.contains('/') { self.project.root.join(program) } else { program.into() };
                // The user's own arguments may hold a token.
                let call = Command::new(&program).logged_as(format!("run {} for the kubeconfig", program.display()));
                let call = call.args(args).current_dir(&self.project.root).timeout(Duration::from_secs(120));
                engine::write_atomically(&file, call.run().await?)?;
                file.clone()
            }
            KubeconfigSource::Output { output } => {
                let used = self.project.references().iter().find(|used| used.shapes_cluster());
                match used.and_then(|used| used.output.value.as_ref()) {
                    Some(Value::String(text)) => engine::write_atomically(&file, text)?,
                    Some(document @ Value::Object(_)) => engine::write_atomically(&file, document.to_string())?,
                    _ => bail!("the output `{output}` is neither a text nor a mapping"),
                }
                file.clone()
            }
        };
        let kubeconfig = self.current_context_of(&original).await?;
        engine::write_atomically(&file, &kubeconfig)?;
        let api = Api::connect(&kubeconfig).await?;
        let (identity, version) = tokio::try_join!(api.identity(), api.version())?;
        Ok(Foreign { folder, identity, version })
    }

    async fn current_context_of(&self, file: &Path) -> Result<String> {
        let kubectl =
            self.programs.path(Program::Kubernetes(KubernetesPart::Kubectl, programs::DEFAULT_KUBERNETES)).await?;
        Command::new(kubectl).args(["config", "view", "--minify", "--flatten", "--kubeconfig"]).arg(file).run().await
    }
}
