//! The calls that change resources.

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::Result;
use engine::{Finding, Progress};

use crate::call::{Success, WITHOUT_PLAN};
use crate::{Goal, Outputs, Plan, Tofu};

/// An apply that tofu calls a success.
#[derive(Debug, Clone)]
pub struct Applied {
    /// The outputs, all known.
    pub outputs: Outputs,
    /// tofu's warnings. Each was also said as progress.
    pub warnings: Vec<Finding>,
    /// Provisioners that failed under `on_failure = continue`, as warnings. Each was also said as progress.
    pub failed_provisioners: Vec<Finding>,
    tainted: BTreeSet<String>,
}

impl Tofu {
    /// Does what `plan` says and nothing else, telling `progress` of each resource.
    pub async fn apply(&self, plan: &Plan, progress: &Progress) -> Result<Applied> {
        self.apply_with(vec![plan.file.clone().into()], progress).await
    }

    /// Plans and applies in one call, for a plan that nobody would read. Each call costs a cloud's provider seconds.
    pub async fn apply_without_plan(&self, goal: Goal, progress: &Progress) -> Result<Applied> {
        self.apply_with([WITHOUT_PLAN.into()].into_iter().chain(goal.option()).collect(), progress).await
    }

    /// Changes the resource at `address` alone.
    pub async fn apply_only(&self, address: &str) -> Result<()> {
        self.run("apply", [WITHOUT_PLAN.into(), format!("-target={address}").into()]).await.map(drop)
    }

    /// Like [`Tofu::apply`], but taints a resource whose provisioner failed even under `on_failure = continue`.
    /// Until [`Tofu::untaint`], deleting it then runs no provisioner, which might remove what it did not make.
    pub async fn apply_and_taint(&self, plan: &Plan, progress: &Progress) -> Result<Applied> {
        let (transcript, ended) = self.call("apply", vec![plan.file.clone().into()], progress).await?;
        let tainted = transcript.unprovisioned.clone();
        for address in &tainted {
            self.run("taint", ["-allow-missing".into(), address.into()]).await?;
        }
        Ok(Applied { tainted, ..self.applied(self.check_exit("apply", (transcript, ended))?, progress).await? })
    }

    /// Takes back the taints of [`Tofu::apply_and_taint`].
    pub async fn untaint(&self, applied: &Applied) -> Result<()> {
        for address in &applied.tainted {
            self.run("untaint", ["-allow-missing".into(), address.into()]).await?;
        }
        Ok(())
    }

    async fn apply_with(&self, options: Vec<OsString>, progress: &Progress) -> Result<Applied> {
        self.applied(self.check_exit("apply", self.call("apply", options, progress).await?)?, progress).await
    }

    async fn applied(
        &self,
        Success { warnings, failed_provisioners, .. }: Success,
        progress: &Progress,
    ) -> Result<Applied> {
        warnings.iter().for_each(|warning| progress.say(format!("warning: {}", warning.message)));
        Ok(Applied { outputs: self.outputs().await?, warnings, failed_provisioners, tainted: BTreeSet::new() })
    }
}
