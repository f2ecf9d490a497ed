//! Finding the units of a folder, or saying that it has none.

use anyhow::Result;
use engine::Refusal;
use project::Project;
use render::{Options, Rendered};

use crate::context::Context;

/// The units of a folder that has a project file or an entry point.
pub async fn units(context: &Context, project: &Project, options: &Options) -> Result<Rendered> {
    let rendered = render::render(project, &context.programs, options).await?;
    if rendered.units.is_empty() && !project.root.join(project::FILE_NAME).exists() {
        let message = format!("{} has no project file, and no Flux or Argo CD entry point", project.root.display());
        return Err(Refusal::new("usage", message, "name one with --entry, or run `hullwright init`").into());
    }
    Ok(rendered)
}
