//! Reading secret references. All of this is only for a project that the user trusts.

use std::path::Path;

use anyhow::{Context, Result, bail};
use programs::{Command, Program, Programs};
use project::{Project, SecretRef, Sops};
use serde_json::Value;
use yaml::Segment;

use crate::files::from_root_or_home;

/// `project` with its secret references at or below `place` read. An empty `place` stands for all of them.
pub async fn with_secrets(project: &Project, place: &[Segment], programs: &Programs) -> Result<Project> {
    project.with_secrets(place, async |secret| read_secret(secret, project, programs).await).await
}

/// Reads `secret`, and masks it in all messages from here on.
pub async fn read_secret(secret: &SecretRef, project: &Project, programs: &Programs) -> Result<String> {
    let own_keys = Sops::default();
    let is_the_key = project.spec.sops.age_key.as_ref() == Some(secret);
    read_with(secret, &project.root, if is_the_key { &own_keys } else { &project.spec.sops }, programs).await
}

/// A call of the sops program that has the project's key.
pub async fn sops(project: &Project, programs: &Programs) -> Result<Command> {
    sops_with(&project.root, &project.spec.sops, programs).await
}

async fn read_with(secret: &SecretRef, root: &Path, sops: &Sops, programs: &Programs) -> Result<String> {
    let secret = match secret {
        SecretRef::Env { env } => {
            std::env::var(env).ok().with_context(|| format!("the environment variable {env} is not set"))?
        }
        SecretRef::File { file } => {
            fs_err::read_to_string(from_root_or_home(root, file))?.trim_end_matches(['\r', '\n']).to_owned()
        }
        SecretRef::Sops { sops: file, key } => {
            let call = sops_with(root, sops, programs).await?.args(["decrypt", "--output-type", "json"]);
            let document: Value = serde_json::from_str(&call.arg(from_root_or_home(root, file)).run().await?)?;
            let pointer: String =
                key.split('.').map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect();
            match document.pointer(&pointer) {
                Some(Value::String(text)) => text.clone(),
                Some(scalar @ (Value::Number(_) | Value::Bool(_))) => scalar.to_string(),
                _ => bail!("{} has no single value at `{key}`", file.display()),
            }
        }
    };
    engine::secrets::register(&secret);
    Ok(secret)
}

async fn sops_with(root: &Path, sops: &Sops, programs: &Programs) -> Result<Command> {
    let call = Command::new(programs.path(Program::Sops).await?).env("SOPS_DISABLE_VERSION_CHECK", "1");
    Ok(match &sops.age_key {
        // A key that is itself in a SOPS file is opened with the user's own keys.
        Some(key) => call.env(
            "SOPS_AGE_KEY",
            Box::pin(read_with(key, root, &Sops::default(), programs)).await.context("cannot read sops.ageKey")?,
        ),
        None => call,
    })
}
