//! `hullwright destroy`.

use anyhow::Result;
use model::Approval;

use super::execution::carry_out;
use crate::context::Context;
use crate::exit::Exit;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Does not ask
    #[arg(long)]
    yes: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let environment = context.environment_to_plan().await?;
    let may_exist = environment.has_state() || environment.is_external() || environment.has_stacks();
    let environment = if may_exist { environment.lock().await? } else { environment };
    carry_out(context, environment.plan_destroy().await?, Approval::All, args.yes).await
}
