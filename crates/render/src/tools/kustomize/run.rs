//! `kustomize build`, on staged files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use programs::{Program, Programs, Scratch};
use sources::paths::relative;
use sources::{Failure, Files, Outcome, digest_files, write_files};

use super::openapi;
use super::stager::Staged;
use super::trace::Sources;
use crate::documents::manifests;
use crate::rule;
use crate::state::UnitBuilder;
use crate::tools::command;

struct Call {
    files: Files,
    charts: BTreeMap<PathBuf, PathBuf>,
    folder: PathBuf,
}

impl Call {
    fn key(&self, programs: &Programs) -> String {
        let helm = if self.charts.is_empty() { String::new() } else { command::identity(programs, &Program::Helm4) };
        let kustomize = command::identity(programs, &Program::Kustomize);
        engine::digest([kustomize, helm, self.folder.display().to_string(), digest_files(&self.files)])
    }

    async fn run(&self, programs: &Programs) -> Outcome<String> {
        let scratch = Scratch::new("build")?;
        let root = scratch.path().join("build");
        write_files(&self.files, &root)?;
        openapi::spare(&self.files, &root, &self.folder, scratch.path())?;
        let mut call = command::isolated(&programs.path(Program::Kustomize).await?)
            .env("TMPDIR", scratch.path())
            .args(["build", "--load-restrictor=LoadRestrictionsNone"])
            .arg(root.join(&self.folder));
        for (link, chart) in &self.charts {
            fs_err::create_dir_all(root.join(link).with_file_name(""))?;
            fs_err::os::unix::fs::symlink(chart, root.join(link))?;
        }
        if !self.charts.is_empty() {
            call = call.args(["--enable-helm", "--helm-command"]).arg(programs.path(Program::Helm4).await?);
        }
        let output = call.output().await?;
        if output.success() {
            return Ok(output.stdout);
        }
        if let Some(failure) = command::out_of_memory("kustomize", &output.complaint()) {
            return Err(failure);
        }
        let stderr =
            output.complaint().replace(&format!("{}/", root.display()), "").replace(&*root.to_string_lossy(), ".");
        let lines: Vec<_> = stderr.lines().filter(|line| !line.starts_with("# Warning")).collect();
        let stderr = lines.join("\n");
        // Each level of bases wraps the cause in the same words.
        let cause = stderr.rsplit("accumulating resources: ").next().unwrap_or_default();
        let cause = cause.split(": unable to run: ").next().unwrap_or_default().trim_start_matches("Error: ");
        Err(Failure::broken(rule::KUSTOMIZE, format!("kustomize cannot build this: {cause}")))
    }
}

/// What kustomize makes of `files`, which name no other file.
pub(crate) async fn build_files(programs: &Programs, files: Files, may_cache: bool) -> Outcome<String> {
    let call = Call { files, charts: BTreeMap::new(), folder: PathBuf::new() };
    command::cached(programs, may_cache.then(|| call.key(programs)).as_deref(), call.run(programs)).await
}

pub(super) async fn build(builder: &mut UnitBuilder, staged: Staged) -> Outcome<(String, Arc<Sources>)> {
    let Staged { files, charts, sources, .. } = staged;
    // Paths count from the folder that holds them all, so a build is the same wherever the project lies.
    let shared = sources.top.ancestors().find(|folder| files.keys().all(|file| file.starts_with(folder)));
    let shared = shared.unwrap_or(Path::new(""));
    let call = Call {
        folder: relative(shared, &sources.top),
        files: files.into_iter().map(|(file, bytes)| (relative(shared, &file), bytes)).collect(),
        charts: charts.into_iter().map(|(link, chart)| (relative(shared, &link), chart)).collect(),
    };
    let programs = builder.renderer.programs.clone();
    let key = call.key(&programs);
    builder.depends_on(&key);
    let output = command::cached(&programs, builder.may_cache().then_some(&key), async {
        sources.yaml_texts().try_for_each(|text| manifests::check_aliases(&text.content, &text.lines))?;
        call.run(&programs).await.map_err(|failure| sources.explain(failure))
    })
    .await?;
    Ok((output, Arc::new(sources)))
}
