//! `hullwright graph`.

use std::path::PathBuf;

use anyhow::Result;
use engine::{Action, Finding};
use model::{Plan, Step, StepId, Unit, Wave};
use project::Project;
use render::{Options, Rendered};
use serde_json::{Value, json};

use super::lookup;
use crate::context::Context;
use crate::exit::Exit;
use crate::global::Format;
use crate::output;
use crate::output::graph::{self, dot, mermaid, tree};
use crate::output::words::printable;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Shows only STEP and what it needs
    #[arg(long, value_name = "STEP")]
    only: Vec<StepId>,
    /// Shows only the add-ons and workloads, as a first install; reads no cluster, state or secret
    #[arg(long)]
    units: bool,
    /// A Flux or Argo CD entry point, to show in place of the project's workloads; implies --units
    #[arg(long = "entry", value_name = "PATH")]
    entries: Vec<PathBuf>,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let project = context.project_or_empty(false).await?;
    let spec = &project.spec;
    let has_nothing_to_ask = spec.machines.is_empty() && spec.stacks.is_empty() && spec.kubernetes.kubeconfig.is_none();
    let (mut plan, findings) = if args.units || !args.entries.is_empty() || has_nothing_to_ask {
        first_install(context, &project, args.entries).await?
    } else {
        context.environment_to_plan().await?.outline(&context.render_options()).await?
    };
    if !args.only.is_empty() {
        let ids = || plan.steps().iter().map(|step| &*step.id);
        if let Some(unknown) = args.only.iter().find(|wanted| !ids().any(|id| **wanted == id)) {
            return Err(engine::Refusal::no_such("step", unknown, ids(), "hullwright graph").into());
        }
        plan = plan.only(&args.only);
    }
    let nodes = || graph::of(&plan.steps().iter().collect::<Vec<_>>());
    match context.global.format {
        Format::Json => output::print_json(json!({"steps": masked(&plan), "findings": findings}))?,
        Format::Dot => output::print_raw(&output::ci::defused(&dot::render(&nodes())))?,
        Format::Mermaid => {
            let flowchart = mermaid::render(&nodes());
            output::print_raw(&flowchart.text)?;
            if flowchart.is_too_large {
                output::tell(
                    "This is more than Mermaid draws by default. Narrow it with --only, or use --format dot.\n",
                );
            }
        }
        _ => output::print(&tree::render(&nodes()))?,
    }
    if !context.wants_json() {
        output::tell(&output::findings::annotated(&findings, &project.root));
    }
    Ok(Exit::after(&findings))
}

fn masked(plan: &Plan) -> Vec<Value> {
    plan.steps().iter().map(|step| Step { reason: printable(&step.reason), ..step.clone() }.summary()).collect()
}

/// The units of every cluster in the repository.
async fn first_install(context: &Context, project: &Project, entries: Vec<PathBuf>) -> Result<(Plan, Vec<Finding>)> {
    let options = Options { entries, ..context.render_options() };
    let Rendered { units, findings } = lookup::units(context, project, &options).await?;
    let has_one_cluster = units.iter().all(|unit| unit.cluster == units[0].cluster);
    let name = |id: &str, cluster: &str| if has_one_cluster { id.to_owned() } else { format!("{id} in {cluster}") };
    let step = |unit: &Unit| {
        let (action, reason) = match &unit.content {
            Ok(content) => (Action::Create, output::words::counted(content.objects.len(), "object")),
            Err(reason) => (Action::Deferred, reason.clone()),
        };
        Step::new(name(&unit.id, &unit.cluster), action, reason).needs(unit.awaited().map(|id| name(id, &unit.cluster)))
    };
    let waves = Wave::awaited_by(&units).map(|wave| wave.step(|id| name(id, &wave.cluster)));
    Ok((Plan::new(waves.chain(units.iter().map(step)).collect())?, findings))
}
