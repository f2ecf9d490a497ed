//! From a project to all of its units.

mod assemble;
pub(crate) mod mask;
mod roots;

use std::collections::HashSet;
use std::sync::{Arc, PoisonError};

use anyhow::Result;
use model::UnitId;
use programs::Programs;
use project::Project;
use sources::{LockMode, cache, remotes};

use crate::state::{Options, Renderer, in_parallel};
pub use assemble::Rendered;
use assemble::{assemble, targets};
use roots::{Root, roots};

/// Renders every unit of `project`, in parallel. A broken unit is a finding, and the rest still render.
///
/// # Errors
/// Only for what stops the whole run, such as a program that cannot be had.
pub async fn render(project: &Project, programs: &Programs, options: &Options) -> Result<Rendered> {
    let (mut rendered, with_secrets) = render_once(project, programs, options).await?;
    if !with_secrets.is_empty() && !options.show_secrets {
        let mut options = Options { lock: LockMode::Read, ..options.clone() };
        options.live_objects.iter_mut().for_each(|objects| objects.retain(|object| object["kind"] != "Secret"));
        let (public, _) = render_once(&project.without_secrets()?, programs, &options).await?;
        mask::trace_secrets(&mut rendered, &with_secrets, &public);
    }
    Ok(rendered)
}

/// Also gives the ids of the units that secrets have gone into, whether or not they rendered.
async fn render_once(project: &Project, programs: &Programs, options: &Options) -> Result<(Rendered, HashSet<UnitId>)> {
    let renderer = Arc::new(Renderer::new(project, programs, options)?);
    let roots = roots(&renderer)?;
    let mut repositories = [project.spec.repository.urls(), &options.repositories].concat();
    if roots.iter().any(|root| matches!(root, Root::Entry(_))) {
        repositories.extend(remotes(project).await);
    }
    let (targets, repositories) = (targets(&renderer, &roots), Arc::new(repositories));
    let trees = in_parallel(roots.into_iter().map(|root| root.render(renderer.clone(), repositories.clone()))).await?;
    let rendered = assemble(trees, targets, &project.spec.network());
    renderer.fetcher.save_lock(options.entries.is_empty() && rendered.units.iter().all(|unit| unit.content.is_ok()))?;
    cache::expire(programs);
    Ok((rendered, std::mem::take(&mut renderer.with_secrets.lock().unwrap_or_else(PoisonError::into_inner))))
}
