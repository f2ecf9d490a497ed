//! The rehearsal that `plan` and `apply` run where no cluster exists yet.

use std::collections::BTreeSet;

use anyhow::Result;
use engine::{Finding, Progress};
use programs::Programs;
use project::Project;
use render::Rendered;

use crate::assess::Assessment;
use crate::crds;

/// Changes whenever the same inputs would give other findings.
const CACHE_FORMAT: &str = concat!("2-", env!("CARGO_PKG_VERSION"));

/// What installing `rendered` on an empty cluster runs into, less what `check.ignore` silences.
///
/// The findings are cached by all that decides them, so a repeat starts nothing. Those of the render itself are not
/// among them, and units with decrypted secrets are left out: pass units that were rendered with placeholders.
pub async fn rehearse_first_install(
    project: &Project,
    programs: &Programs,
    rendered: &Rendered,
    progress: &Progress,
) -> Result<Vec<Finding>> {
    if rendered.units.is_empty() {
        return Ok(Vec::new());
    }
    let crds = crds::read(project)?;
    let assessment = Assessment::of_plan(project, programs, rendered, &crds, progress);
    let mut inputs = vec![
        CACHE_FORMAT.to_owned(),
        format!("{} {} {:?}", assessment.version(), project.spec.kubernetes.services(), project.spec.check),
        serde_json::to_string(&crds)?,
    ];
    for unit in &rendered.units {
        let content = unit.content.as_ref().map(|content| &content.digest);
        let placement = (&unit.id, &unit.cluster, &unit.namespace, unit.create_namespace, &unit.needs, &unit.location);
        inputs.push(format!("{placement:?} {:?} {content:?}", unit.applier));
        inputs.extend(unit.declaration.iter().map(|declaration| declaration.value.to_string()));
    }
    let folder = programs.cache().join("rehearsals");
    let entry = folder.join(engine::digest(inputs)).with_extension("json");
    let cached = programs::cache::read(&entry).and_then(|text| serde_json::from_str::<Cached>(&text).ok());
    if let Some(cached) = cached.filter(|cached| cached.files == digest_of_files(project, &cached.findings)) {
        return Ok(cached.findings);
    }
    let findings = assessment.findings().await?;
    let cached = Cached { files: digest_of_files(project, &findings), findings };
    if !rendered.units.iter().any(|unit| unit.content.as_ref().is_ok_and(|content| content.has_secrets)) {
        let _ = fs_err::create_dir_all(&folder);
        programs::cache::write(&entry, &serde_json::to_string(&cached)?);
    }
    Ok(cached.findings)
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Cached {
    findings: Vec<Finding>,
    /// A digest of the files that they point into: a new comment changes no object, but moves the lines.
    files: String,
}

fn digest_of_files(project: &Project, findings: &[Finding]) -> String {
    let files: BTreeSet<_> = findings.iter().filter_map(|finding| finding.file.as_ref()).collect();
    engine::digest(files.into_iter().map(|file| checkout::read(project, file).unwrap_or_default()))
}
