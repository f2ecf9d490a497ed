//! `hullwright backup` and `hullwright restore`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use model::{Approval, Maintenance};
use orchestrator::Readers;
use serde_json::json;

use super::execution::carry_out;
use crate::context::Context;
use crate::exit::Exit;
use crate::output;

#[derive(Debug, clap::Args)]
pub struct BackupArgs {
    /// Where to write it. It holds every Secret, and the keys to the cluster
    file: PathBuf,
    /// Encrypts it for this public key of age or SSH, in place of the cluster's backup key and the administrators' keys
    #[arg(long, value_name = "KEY")]
    recipient: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct RestoreArgs {
    /// What `backup` wrote
    file: PathBuf,
    /// The age or SSH key that opens it; by default, your backup keys, `sops.ageKey` and your SSH keys are tried
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// Does not ask
    #[arg(long)]
    yes: bool,
}

fn who_opens_it(readers: &Readers) -> String {
    let Some(key_file) = &readers.key_file else { return "Only the keys of --recipient open it.\n".to_owned() };
    let sources: String = readers.recipients.iter().map(|(_, source)| format!("  {source}\n")).collect();
    let left_out = readers.left_out.iter().map(|key| format!("This key is of a kind that cannot: {key}\n"));
    format!(
        "Each of these opens it:\n{sources}{}The backup key is on the control planes and in {}.\n\
         Keep a copy of it away from this computer and from the backups. It stays the same for all of them.\n",
        left_out.collect::<String>(),
        key_file.display()
    )
}

pub async fn backup(context: &Context, args: BackupArgs) -> Result<Exit> {
    let readers = context.environment().await?.backup(&args.file, &args.recipient).await?;
    context.say(&format!(
        "Saved etcd and the cluster's keys to {}, encrypted.\nThe contents of volumes are not saved.\n{}",
        args.file.display(),
        who_opens_it(&readers)
    ))?;
    if context.wants_json() {
        let (recipients, key) = (readers.keys(), readers.key_file);
        output::print_json(json!({"file": args.file, "encrypted": true, "recipients": recipients, "key": key}))?;
    }
    Ok(Exit::Fine)
}

pub async fn restore(context: &Context, args: RestoreArgs) -> Result<Exit> {
    let mut environment = context.environment().await?.lock().await?;
    environment.start_from(&args.file, args.identity.as_deref()).await?;
    let mut change = environment.plan(&context.render_options(), &Maintenance::default()).await?;
    // The workloads come back as they were saved, which need not be as the project has them now.
    change.only(&environment.cluster_steps(&change.plan))?;
    let exit = carry_out(context, change, Approval::Steps(BTreeSet::new()), args.yes).await?;
    if exit == Exit::Fine && !context.wants_json() {
        output::print(&engine::hints::with_options(
            "\nThe cluster is back, without the contents of its volumes. `hullwright plan` compares it with the project.\n",
        ))?;
    }
    Ok(exit)
}
