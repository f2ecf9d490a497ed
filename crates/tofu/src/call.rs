//! One tofu process, from its arguments to its verdict.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use engine::{Finding, Progress};
use programs::{Command, Output};
use serde::Deserialize;

use crate::cleanup::ModuleRun;
use crate::messages::{Diagnostic, RULE, Transcript};
use crate::{Failure, Module, Tofu};

const READ_LIMIT: Duration = Duration::from_secs(30 * 60);
/// Managed clusters take most of an hour, and resources have limits of their own.
const APPLY_LIMIT: Duration = Duration::from_secs(6 * 60 * 60);
pub(crate) const WITHOUT_PLAN: &str = "-auto-approve";

/// What a call that succeeded had to say.
pub(crate) struct Success {
    pub stdout: String,
    pub warnings: Vec<Finding>,
    pub failed_provisioners: Vec<Finding>,
}

impl Tofu {
    pub(crate) async fn run(&self, verb: &str, options: impl IntoIterator<Item = OsString>) -> Result<Success> {
        self.check_exit(verb, self.call(verb, options.into_iter().collect(), &Progress::default()).await?)
    }

    /// Fails only if tofu could not be run to its end.
    pub(crate) async fn call(
        &self,
        verb: &str,
        options: Vec<OsString>,
        progress: &Progress,
    ) -> Result<(Transcript, Output)> {
        let Module { folder, workspace, env, .. } = &self.module;
        let workspace = workspace.as_deref().unwrap_or("default");
        let run = ModuleRun::begin(folder, workspace, &self.data)?;
        // OpenTofu may need variables in any command, for a module's source or the state's key; Terraform takes none.
        let plans = matches!(verb, "init" | "plan") || options.iter().any(|option| option == WITHOUT_PLAN);
        let takes_variables = plans || !self.program.ends_with("terraform");
        let has_json_form = matches!(verb, "init" | "validate" | "plan" | "show" | "apply" | "output");
        let command = Command::new(&self.program)
            .args(verb.split(' '))
            .args(has_json_form.then_some("-json"))
            .args((verb == "init" && run.has_own_lock_file).then_some("-lockfile=readonly"))
            .args(self.variables.iter().filter(|_| takes_variables))
            .args(options);
        let command = (env.iter().fold(command, |command, (name, value)| command.env(name, value)))
            .env("TF_IN_AUTOMATION", "1")
            .env("TF_INPUT", "0")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("TF_WORKSPACE", workspace)
            .env("TF_DATA_DIR", &self.data.path)
            .current_dir(folder)
            .timeout(if verb == "apply" { APPLY_LIMIT } else { READ_LIMIT });

        let mut transcript = Transcript::default();
        let kept = (run, self.data.clone());
        let ended =
            command.unkillable(self.state.share_lock()?, kept, |line| transcript.read_line(line, progress)).await?;
        Ok((transcript, ended))
    }

    pub(crate) fn check_exit(&self, verb: &str, (transcript, ended): (Transcript, Output)) -> Result<Success> {
        let Module { root, folder, .. } = &self.module;
        let Transcript { mut diagnostics, failed_provisioners, plain_errors, .. } = transcript;
        if verb == "validate" {
            diagnostics.extend(serde_json::from_str(&ended.stdout).map_or(Vec::new(), |all: Verdict| all.diagnostics));
        }
        let mut findings: Vec<_> = diagnostics.iter().map(|diagnostic| diagnostic.finding(root, folder)).collect();
        if ended.success() {
            return Ok(Success { stdout: ended.stdout, warnings: findings, failed_provisioners });
        }
        if !findings.iter().any(Finding::is_error) {
            let words = format!("{}\n{}", plain_errors.join("\n"), ended.complaint());
            findings.push(Finding::error(RULE, format!("tofu {verb} failed: {}", words.trim())));
        }
        findings.extend(failed_provisioners);
        Err(Failure { findings }.into())
    }
}

/// What `tofu validate -json` prints.
#[derive(Deserialize)]
struct Verdict {
    diagnostics: Vec<Diagnostic>,
}
