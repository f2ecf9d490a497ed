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

use crate::state::{Finished, InstalledApis, Options, Pairing, Renderer, Twins, in_parallel};
pub use assemble::Rendered;
use assemble::{TargetCluster, assemble, clusters, targets};
use roots::{Root, roots};

/// Renders every unit of `project`, in parallel. A broken unit is a finding, and the rest still render.
///
/// # Errors
/// Only for what stops the whole run, such as a program that cannot be had.
pub async fn render(project: &Project, programs: &Programs, options: &Options) -> Result<Rendered> {
    Ok(render_paired(project, programs, options, Pairing::Alone).await?.0)
}

/// The same, for the first of two revisions.
pub async fn render_first(project: &Project, programs: &Programs, options: &Options) -> Result<(Rendered, Twins)> {
    render_paired(project, programs, options, Pairing::First(Default::default())).await
}

/// The same, for the second. A HelmRelease that is the same in both is read and held only once.
pub async fn render_second(
    project: &Project,
    programs: &Programs,
    options: &Options,
    twins: Twins,
) -> Result<Rendered> {
    Ok(render_paired(project, programs, options, Pairing::Second(twins)).await?.0)
}

async fn render_paired(
    project: &Project,
    programs: &Programs,
    options: &Options,
    pairing: Pairing,
) -> Result<(Rendered, Twins)> {
    let renderer = Arc::new(Renderer { pairing, ..Renderer::new(project, programs, options)? });
    let (mut rendered, with_secrets) = render_once(&renderer).await?;
    if !with_secrets.is_empty() && !options.show_secrets {
        let mut options = Options { lock: LockMode::Read, ..options.clone() };
        options.live_objects.iter_mut().for_each(|objects| objects.retain(|object| object["kind"] != "Secret"));
        let (public, _) = render_once(&Renderer::new(&project.without_secrets()?, programs, &options)?.into()).await?;
        mask::trace_secrets(&mut rendered, &with_secrets, &public);
    }
    Ok((rendered, renderer.pairing.take()))
}

/// Also gives the ids of the units that secrets have gone into, whether or not they rendered.
async fn render_once(renderer: &Arc<Renderer>) -> Result<(Rendered, HashSet<UnitId>)> {
    let Renderer { project, programs, options, .. } = &**renderer;
    let roots = roots(renderer)?;
    let mut repositories = [project.spec.repository.urls(), &options.repositories].concat();
    if roots.iter().any(|root| matches!(root, Root::Entry(_))) {
        repositories.extend(remotes(project).await);
    }
    let (targets, repositories) = (targets(renderer, &roots), Arc::new(repositories));
    let render = |root: &Root, apis| root.clone().render(renderer.clone(), repositories.clone(), apis);
    let mut first = if options.live_objects.is_none() && options.api_versions.is_empty() {
        InstalledApis::survey()
    } else {
        InstalledApis::default()
    };
    let trees = loop {
        let mut trees = in_parallel(roots.iter().map(|root| render(root, first.clone()))).await?;
        if !options.api_versions.is_empty() {
            break trees;
        }
        let told = installed_apis(&trees, &targets);
        let waits = |tree: &Vec<Finished>| tree.iter().any(|one| one.asks.is_put_off);
        let has_put_off = trees.iter().any(waits);
        let is_stale = |&at: &usize| waits(&trees[at]) || !(told[at].is_empty() || matches!(roots[at], Root::Addon(_)));
        let stale: Vec<_> = (0..trees.len()).filter(is_stale).collect();
        stale.iter().for_each(|&at| trees[at].clear());
        let again = in_parallel(stale.iter().map(|&at| render(&roots[at], told[at].clone()))).await?;
        stale.into_iter().zip(again).for_each(|(at, tree)| trees[at] = tree);
        if !has_put_off || installed_apis(&trees, &targets) == told {
            break trees;
        }
        // A chart that was put off may have brought APIs after all.
        first = InstalledApis::default();
    };
    let rendered = assemble(trees, &targets, &project.spec.network());
    renderer.fetcher.save_lock(options.entries.is_empty() && rendered.units.iter().all(|unit| unit.content.is_ok()))?;
    cache::expire(programs);
    Ok((rendered, std::mem::take(&mut renderer.with_secrets.lock().unwrap_or_else(PoisonError::into_inner))))
}

/// What the charts of each tree would have rendered otherwise, had they known of it.
fn installed_apis(trees: &[Vec<Finished>], targets: &[TargetCluster]) -> Vec<InstalledApis> {
    let clusters = clusters(trees, targets);
    let asking = trees.iter().zip(&clusters).map(|(tree, clusters)| {
        tree.iter().zip(clusters).map(|(one, cluster)| (&one.unit, cluster.as_str(), &one.asks.api_groups)).collect()
    });
    InstalledApis::of_roots(&Vec::from_iter(asking))
}
