//! Calls of helm and kubectl against a cluster.

use anyhow::Result;
use programs::{Command, KubernetesPart, Output, Program};

use crate::{Cluster, retry, tells_of_outage};

impl Cluster {
    /// A call of helm or kubectl that sees this cluster, and none of the user's own settings for either.
    pub async fn command(&self, program: Program) -> Result<Command> {
        let scratch = self.scratch();
        let mut command = Command::new(self.0.programs.path(program).await?).env_clear().env("HOME", scratch);
        // Somebody else's kubeconfig may run a login program, which needs the user's environment.
        let is_guest = self.tenant().guest.is_some();
        for (name, value) in std::env::vars_os() {
            let text = name.to_string_lossy().to_uppercase();
            let steers = text.starts_with("HELM_") || text.starts_with("KUBE") || text.ends_with("_PROXY");
            if text == "PATH" || (is_guest && !steers) {
                command = command.env(name, value);
            }
        }
        let folders = ["TMPDIR", "HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"];
        Ok(folders
            .into_iter()
            .fold(command, |command, name| command.env(name, scratch))
            // As a flag, because the variable is a list that would be split at a colon in the path.
            .arg("--kubeconfig")
            .arg(&self.0.kubeconfig)
            .env("KUBERC", "off")
            // These calls are short: collecting garbage less often saves a third of their time.
            .env("GOGC", "300")
            .current_dir(scratch))
    }

    /// The output of such a call that can be repeated.
    pub async fn repeatable<F: Future<Output = Result<Output>>>(&self, call: impl Fn() -> F) -> Result<Output> {
        let is_outage = |ended: &Result<Output>| {
            ended.as_ref().is_ok_and(|output| !output.success() && tells_of_outage(&output.stderr))
        };
        retry(self.0.connection.patience(), call, is_outage).await
    }

    /// A call of the kubectl that matches the cluster's version.
    pub async fn kubectl(&self) -> Result<Command> {
        self.command(Program::Kubernetes(KubernetesPart::Kubectl, self.0.kubernetes.clone())).await
    }
}
