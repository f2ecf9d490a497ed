//! A cluster that somebody else made, reached through `kubernetes.kubeconfig`.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use engine::{Finding, Refusal};
use nodes::api::Api;
use programs::{Command, KubernetesPart, Program};
use project::KubeconfigSource;
use serde_json::Value;
use system::Probe;
use yaml::path;

use super::Environment;
use super::connection::External;
use super::secret_file::SecretFile;

const IDENTITY: &str = "cluster-identity";

impl Environment {
    /// The cluster, if the project names one that is known yet. Refuses any other than the one it was first applied
    /// to, unless a stack makes it, and so may make it anew.
    pub(crate) async fn external(&self) -> Result<Option<&External>> {
        let Some(source) = self.project.spec.kubernetes.external() else { return Ok(None) };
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
            let external = reached.map_err(|error| {
                refuse(format!("cannot use this kubeconfig: {error:#}"), "see that kubectl works with it".to_owned())
            })?;
            match self.state.read(IDENTITY)?.filter(|_| !matches!(source, KubeconfigSource::Output { .. })) {
                Some(known) if known.trim() != external.identity => Err(anyhow::Error::from(refuse(
                    "the kubeconfig now leads to another cluster than the one this environment was applied to"
                        .to_owned(),
                    format!(
                        "switch its context back; if the cluster really is a new one, delete {}",
                        self.state.path(IDENTITY).display()
                    ),
                ))),
                _ => Ok(external),
            }
        };
        self.external.get_or_try_init(reach).await.map(Some)
    }

    /// From here on, this environment means the cluster that it has just reached.
    pub(crate) fn remember_external(&self, external: &External) -> Result<()> {
        self.state.write(IDENTITY, format!("{}\n", external.identity))
    }

    async fn reach(&self, source: &KubeconfigSource) -> Result<External> {
        let kubeconfig = match source {
            KubeconfigSource::File { file, .. } => {
                self.current_context_of(&checkout::from_root_or_home(&self.project.root, file)).await?
            }
            KubeconfigSource::Command { command, .. } => {
                let (program, args) = command.split_first().context("the command is empty")?;
                let program = if program.contains('/') { self.project.root.join(program) } else { program.into() };
                // The user's own arguments may hold a token.
                let call = Command::new(&program).logged_as(format!("run {} for the kubeconfig", program.display()));
                let call = call.args(args).current_dir(&self.project.root).timeout(Duration::from_secs(120));
                self.current_context_of(SecretFile::new(&call.run().await?)?.path()).await?
            }
            KubeconfigSource::Output { output } => {
                let used = self.project.references().iter().find(|used| used.shapes_cluster());
                let text = match used.and_then(|used| used.output.value.as_ref()) {
                    Some(Value::String(text)) => text.clone(),
                    Some(document @ Value::Object(_)) => document.to_string(),
                    _ => bail!("the output `{output}` is neither a text nor a mapping"),
                };
                self.current_context_of(SecretFile::new(&text)?.path()).await?
            }
        };
        let (api, complaint) = (Api::connect(&kubeconfig).await?, RefCell::default());
        let probe = async || {
            let Probe::Waiting(why) = api.probe().await? else { return Ok(Some(())) };
            complaint.replace(why);
            Ok(None)
        };
        self.await_return(probe).await?.with_context(|| complaint.take())?;
        let (identity, version) = tokio::try_join!(api.identity(), api.version())?;
        Ok(External { kubeconfig: SecretFile::new(&kubeconfig)?, identity, version })
    }

    async fn current_context_of(&self, file: &Path) -> Result<String> {
        let kubectl =
            self.programs.path(Program::Kubernetes(KubernetesPart::Kubectl, project::DEFAULT_KUBERNETES)).await?;
        Command::new(kubectl).args(["config", "view", "--minify", "--flatten", "--kubeconfig"]).arg(file).run().await
    }
}
