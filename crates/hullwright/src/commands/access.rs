//! `hullwright kubeconfig` and `hullwright ssh`.

use std::os::unix::process::CommandExt;

use anyhow::{Context as _, Result};
use system::log::Call;

use crate::context::Context;
use crate::exit::Exit;
use crate::output;

#[derive(Debug, clap::Args)]
pub struct SshArgs {
    /// The machine's name
    machine: String,
    /// Pins this public key in place of the machine's earlier one, after a colleague has replaced the machine
    #[arg(long, value_name = "KEY")]
    host_key: Option<String>,
    /// A program and its arguments, or one word that the machine's shell reads
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct KubeconfigArgs {
    /// Adds it to the kubeconfig that kubectl uses, and leaves the other entries there as they are
    #[arg(long)]
    merge: bool,
    /// What to call it there; by default, the project's name and its environment
    #[arg(long, value_name = "NAME", requires = "merge", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    context: Option<String>,
}

async fn merge(context: &Context, name: Option<String>) -> Result<Exit> {
    let merged = context.environment().await?.merge_kubeconfig(name).await?;
    if context.wants_json() {
        output::print_json(serde_json::json!(merged))?;
        return Ok(Exit::Fine);
    }
    let name = shell_words::quote(&merged.context);
    let next = match merged.is_current {
        true => "It is the current one.".to_owned(),
        false => format!("`kubectl config use-context {name}` switches to it."),
    };
    output::print(&output::words::printable(&format!("{} has the context {name}. {next}\n", merged.file.display())))?;
    Ok(Exit::Fine)
}

pub async fn kubeconfig(context: &Context, args: KubeconfigArgs) -> Result<Exit> {
    if args.merge {
        return merge(context, args.context).await;
    }
    let kubeconfig = context.environment().await?.kubeconfig().await?;
    // A kubeconfig may be JSON, and kubectl passes over the `version` that every document of ours has.
    if context.wants_json() {
        output::print_json(yaml::parse_one(&kubeconfig)?.to_json())?;
    } else {
        output::print_raw(&kubeconfig)?;
    }
    Ok(Exit::Fine)
}

/// Becomes ssh, so that the terminal, signals and exit status are its own.
pub async fn ssh(context: &Context, args: SshArgs) -> Result<Exit> {
    let environment = context.environment().await?;
    let host = environment.host(&args.machine).await?;
    if let Some(key) = &args.host_key {
        environment.pin_host_key(&host.name, key)?;
    }
    let remote = match args.command.as_slice() {
        [] => None,
        [line] => Some(line.clone()),
        words => Some(shell_words::join(words)),
    };
    Call::start(host.describe("log in")).end("handed over");
    Err(host.ssh(&[]).args(remote).into_std().exec()).context("cannot start ssh")
}
