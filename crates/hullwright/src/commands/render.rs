//! `hullwright render`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use engine::{Finding, Refusal};
use model::{Unit, Wave};
use render::{LockMode, Options, Rendered};
use serde_json::{Value, json};

use super::lookup;
use crate::context::Context;
use crate::exit::Exit;
use crate::output;
use crate::output::ci;
use crate::output::words::{counted, one_line};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only this unit and those below it: its id, or the end of its id
    unit: Option<String>,
    /// A Flux or Argo CD entry point, to render in place of the project's workloads
    #[arg(long = "entry", value_name = "PATH")]
    entries: Vec<PathBuf>,
    /// Reads the project's secrets and its stacks' outputs, and decrypts its SOPS files with your keys
    #[arg(long)]
    trust: bool,
    /// Prints secrets as they are, instead of masking them
    #[arg(long)]
    show_secrets: bool,
    /// The version that charts are told; by default the project's
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<semver::Version>,
    /// Asks every remote source anew, and rewrites hullwright.lock
    #[arg(long, conflicts_with = "offline")]
    update: bool,
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let mut project = context.project_or_empty(args.trust).await?;
    if args.trust {
        project = orchestrator::with_current_outputs(&project, &context.programs).await?;
        project = checkout::with_secrets(&project, &[], &context.programs).await?;
    }
    let options = Options {
        entries: args.entries,
        trust: args.trust,
        show_secrets: args.show_secrets,
        kubernetes_version: args.kubernetes_version,
        lock: if args.update { LockMode::Update } else { LockMode::Extend },
        ..context.render_options()
    };
    let mut rendered = lookup::units(context, &project, &options).await?;
    if let Some(wanted) = &args.unit {
        select(&mut rendered, wanted)?;
    }
    let Rendered { mut units, findings } = rendered;
    if !args.show_secrets {
        units.iter_mut().flat_map(|unit| &mut unit.content).for_each(render::mask_secrets);
    }
    let summary = summary(&units, &findings);
    if context.wants_json() {
        let waves = json!(Vec::from_iter(Wave::awaited_by(&units)));
        let units: Vec<_> = units.into_iter().map(as_json).collect();
        let document = [("units", units.into()), ("waves", waves), ("findings", json!(findings))];
        output::print_json(document.into_iter().collect::<Value>())?;
    } else {
        units.iter().try_for_each(|unit| output::print_raw(&as_yaml(unit)?))?;
        output::tell(&output::findings::annotated(&findings, &project.root));
    }
    output::tell(&summary);
    Ok(Exit::after(&findings))
}

/// Keeps the units that `wanted` names, those that they declare, and their findings.
fn select(rendered: &mut Rendered, wanted: &str) -> Result<(), Refusal> {
    let mut kept = HashSet::new();
    let mut ids = HashSet::new();
    for unit in &rendered.units {
        let is_named = unit.id == wanted || unit.id.ends_with(&format!("/{wanted}"));
        if is_named || unit.parent.as_ref().is_some_and(|parent| ids.contains(parent)) {
            ids.insert(unit.id.clone());
            kept.insert((Some(unit.cluster.clone()), Some(unit.id.to_string())));
        }
    }
    if kept.is_empty() {
        let names =
            rendered.units.iter().flat_map(|unit| [unit.id.as_str(), unit.id.rsplit('/').next().unwrap_or_default()]);
        return Err(engine::Refusal::no_such("unit", wanted, names, "hullwright render --format json"));
    }
    rendered.units.retain(|unit| kept.contains(&(Some(unit.cluster.clone()), Some(unit.id.to_string()))));
    rendered.findings.retain(|finding| kept.contains(&(finding.cluster.clone(), finding.unit.clone())));
    Ok(())
}

fn as_json(unit: Unit) -> Value {
    let needs = Vec::from_iter(unit.awaited().map(String::from));
    let (status, reason, objects) = match unit.content {
        Ok(content) => ("rendered", None, content.objects),
        Err(reason) => ("not-checked", Some(reason), Default::default()),
    };
    let mut entry = json!({
        "id": unit.id,
        "cluster": unit.cluster,
        "status": status,
        "reason": reason,
        "parent": unit.parent,
        "needs": needs,
        "namespace": unit.namespace,
        "applier": unit.applier.kind,
        "objects": objects.len(),
        "unchecked": [],
    });
    entry["manifests"] = std::sync::Arc::unwrap_or_clone(objects).into_iter().map(|object| object.value).collect();
    entry
}

fn as_yaml(unit: &Unit) -> Result<String> {
    let mut text = String::new();
    for object in unit.objects() {
        let note = one_line(&format!("{} in {}, from {}", unit.id, unit.cluster, object.locate(&[])));
        // JSON is YAML too, and can spell any text in a harmless way.
        let body = Some(yaml::to_string(&object.value)?).filter(|body| ci::is_harmless(body));
        text += &format!("---\n# {}\n{}", ci::defused(&note), body.unwrap_or_else(|| ci::json(&object.value)));
    }
    Ok(text)
}

fn summary(units: &[Unit], findings: &[Finding]) -> String {
    let rendered = units.iter().filter(|unit| unit.content.is_ok()).count();
    let errors = findings.iter().filter(|finding| finding.is_error()).count();
    format!(
        "{} rendered to {}, {} not checked; {}, {}\n",
        counted(rendered, "unit"),
        counted(units.iter().map(|unit| unit.objects().len()).sum(), "object"),
        units.len() - rendered,
        counted(errors, "error"),
        counted(findings.len() - errors, "warning"),
    )
}
