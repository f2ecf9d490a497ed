//! `hullwright check`: render the base and the working tree, and judge the change between them.

use std::collections::HashSet;
use std::hash::Hash;
use std::path::Path;

use anyhow::Result;
use engine::{Finding, Progress, Refusal};
use programs::Programs;
use project::{Gaps, Project, Selection};
use sources::Lookups;

use crate::assess::{self, Assessment};
use crate::base::BaseFiles;
use crate::distribution::Distribution;
use crate::session::{Compared, Session};
use crate::silence::{Silencer, add_findings, unknown_rules};
use crate::{
    Base, Overrides, Report, Status, UnitReport, coverage, crds, files, published, repeated_fields, working_tree,
};

/// A change of more will hardly do with a small server.
const FEW_FILES: usize = 10;

/// What to check, beyond the project itself.
#[derive(Debug, Clone)]
pub struct Request {
    /// What the working tree is compared with.
    pub base: Base,
    /// The environment and variables, which hold for the base too.
    pub selection: Selection,
    /// How both sides are rendered. Its Kubernetes version, if any, overrides the project's.
    pub options: render::Options,
    /// The severities given on the command line.
    pub overrides: Overrides,
    /// Validates the files of the other stages.
    pub validate: fn(&Project) -> Vec<Finding>,
}

/// Checks the change from the base to `project` as it is on disk.
///
/// `check_code` judges a project's stacks and playbooks.
pub async fn check(
    session: &mut Session,
    project: &Project,
    programs: &Programs,
    request: Request,
    check_code: impl AsyncFn(&Project) -> Result<(Vec<UnitReport>, Vec<Finding>)>,
    progress: &Progress,
) -> Result<Report> {
    let Request { base, selection, mut options, overrides, validate } = request;
    overrides.validate()?;
    // An earlier check may have been cut short.
    session.standby.take_need();
    session.last = None;
    let is_version_given = options.kubernetes_version.is_some();
    let kubernetes = options.kubernetes_version.clone().or(project.spec.kubernetes.version.clone());
    let (base_files, remotes) =
        tokio::join!(base.files(project, options.trust, session.base_files.as_ref()), render::remotes(project));
    // The copy of the base has no remotes of its own.
    options.repositories.extend(remotes);
    let base_files = base_files?;
    session.base_files.clone_from(&base_files);
    let mut gaps = Gaps::clone(&project.gaps);
    gaps.ignored.extend(base_files.iter().flat_map(|base_files| base_files.ignored.clone()));
    let project = &project.clone().with_gaps(gaps);
    let mut crds = crds::read(project)?;
    let texts = working_tree::read(project);
    let is_foreign = project.machines().is_empty() || project.spec.kubernetes.has_own_distribution();
    let distribution = Distribution::find(&texts).filter(|_| is_foreign);
    let version = kubernetes.as_ref().or(distribution.as_ref().map(|found| &found.version));
    options.kubernetes_version = Some(version.cloned().unwrap_or(project::DEFAULT_KUBERNETES));
    let old_project = base_files.as_ref().map(|base_files| project_at(base_files, project, &selection)).transpose()?;
    let edited = working_tree::edited(&texts, old_project.as_ref());

    progress.say("rendering");
    let anticipate = async {
        let server = match (&kubernetes, &distribution) {
            (Some(named), _) => named.clone(),
            (None, Some(found)) => session.stand_in(found, programs).await,
            (None, None) => project::DEFAULT_KUBERNETES,
        };
        let settings = assess::settings(
            project,
            server,
            distribution.as_ref(),
            old_project.is_some() && edited.len() <= FEW_FILES,
        );
        session.anticipate(&edited, &settings, programs);
        Ok(settings)
    };
    let (settings, (head, twins)) = tokio::try_join!(anticipate, render::render_first(project, programs, &options))?;
    if head.units.is_empty() && head.findings.is_empty() && !has_file(project) {
        let message =
            format!("{} has no {}, and no Flux or Argo CD entry point", project.root.display(), project::FILE_NAME);
        return Err(Refusal::new("project-file", message, "name one with --entry, or run `hullwright init`").into());
    }
    // After the working tree, so that all they have in common comes from the cache.
    let upgraded = distribution.as_ref().zip(old_project.as_ref()).filter(|_| kubernetes.is_none());
    let earlier = upgraded.and_then(|(found, old)| found.earlier_version(old));
    let old = match &old_project {
        Some(old_project) => {
            let kubernetes_version = earlier.clone().or(options.kubernetes_version.clone());
            let options = render::Options { kubernetes_version, ..options.clone() };
            Some(session.render_base((project, &head, twins), old_project, programs, options).await?)
        }
        None => {
            drop(twins);
            None
        }
    };
    let lookups = &Lookups::new(programs);
    let search =
        published::Search { project, head: &head, base: old.as_deref(), distribution: distribution.as_ref(), lookups };
    crds.extend(search.crds(&crds).await?);
    let assessment = Assessment {
        found: distribution.as_ref().map(|found| (found, settings.version.clone())),
        project,
        programs,
        base: old.as_deref(),
        head: &head,
        crds: &crds,
        options: Some(&options),
        changes_version: earlier.is_some()
            || old_project.as_ref().is_some_and(|old| {
                !is_version_given
                    && old.spec.kubernetes.version_or_default() != project.spec.kubernetes.version_or_default()
            }),
        kubernetes,
        standby: Some(&session.standby),
        progress,
    };
    let changes_version = assessment.changes_version;
    let (mut report, (steps, of_code)) = tokio::try_join!(assessment.run(), check_code(project))?;
    let is_touched = |id: &str| old_project.as_ref().is_none_or(|old| coverage::touches_code(id, project, old));
    report.units.extend(steps.into_iter().map(|step| UnitReport { touched: is_touched(&step.id), ..step }));
    report.has_several_clusters = report.units.windows(2).any(|pair| pair[0].cluster != pair[1].cluster);
    let untouched = old_project.as_ref().zip(old.as_deref()).map(|old| coverage::untouched((project, &head), old));
    let mut untouched = untouched.unwrap_or_default();
    if has_file(project) && old_project.as_ref().is_some_and(|old| !has_file(old)) {
        // The base was read through today's project file, so its workloads only seem to have been there.
        untouched.retain(|(_, id)| {
            !head.findings.iter().any(|one| is_in_project_file(one) && one.is_error() && one.unit.as_ref() == Some(id))
        });
    }
    let is_untouched = |cluster: &str, id: &str| untouched.contains(&(cluster.to_owned(), id.to_owned()));
    report.units.iter_mut().for_each(|unit| unit.touched &= !is_untouched(&unit.cluster, &unit.id));
    report.base = base_files.as_ref().map(|base_files| base_files.name.clone());

    let mut known: Vec<_> = old.iter().flat_map(|old| old.findings.clone()).collect();
    known.extend(old_project.iter().flat_map(validate));
    if let Some(old_project) = old_project.as_ref().filter(|_| !of_code.is_empty()) {
        known.extend(check_code(old_project).await?.1);
    }
    if old_project.as_ref().is_some_and(|old| !has_file(old)) {
        // The base was read through today's project file, whose faults are not the base's.
        known.retain(|finding| !is_in_project_file(finding));
    }
    let checked = report.units.iter().filter(|unit| unit.status == Status::Checked);
    let checked: HashSet<_> = checked.map(|unit| unit.id.as_str()).collect();
    // A field that is added above its twin changes no output, so the project's own workloads are always searched.
    let repeats =
        repeated_fields::find(project, &head, |unit| unit.declaration.is_none() || checked.contains(&*unit.id));
    if let (Some(old_project), Some(old)) = (&old_project, &old) {
        let with_repeats: HashSet<_> = repeats.iter().filter_map(|finding| finding.unit.as_deref()).collect();
        known.extend(repeated_fields::find(old_project, old, |unit| with_repeats.contains(&*unit.id)));
    }
    let known: HashSet<_> = known.iter().map(gist).collect();
    let of_files = head.findings.iter().cloned().chain(validate(project)).chain(unknown_rules(project));
    for finding in of_files.chain(repeats).chain(of_code) {
        let of_untouched =
            finding.cluster.as_ref().zip(finding.unit.as_ref()).is_some_and(|(at, id)| is_untouched(at, id));
        let new = !of_untouched && !known.contains(&gist(&finding));
        // An old warning about a unit that the change leaves alone would be in every report.
        if new || finding.is_error() || finding.unit.as_deref().is_none_or(|id| checked.contains(id)) {
            report.findings.push(Finding { new, ..finding });
        }
    }
    let (of_texts, highlights) = files::examine(project, &texts, &edited, &head, old_project.is_some());
    report.findings.extend(of_texts);
    report.highlights.extend(highlights);
    report.highlights.sort_by_key(|highlight| highlight.topic);
    let now = Silencer::new(project, &head.units).overridden(&overrides);
    let before = old_project
        .as_ref()
        .zip(old.as_deref())
        .map(|(project, old)| Silencer::new(project, &old.units).overridden(&overrides));
    let findings = std::mem::take(&mut report.findings);
    add_findings(&mut report, &now, before.as_ref(), findings);
    let gaps = coverage::gaps(&report, project, &head.units, old.is_some());
    add_findings(&mut report, &now, before.as_ref(), gaps);
    session.last = Some(Compared { base: old, head, crds, changes_version, settings });
    Ok(report)
}

fn is_in_project_file(finding: &Finding) -> bool {
    finding.file.as_deref() == Some(Path::new(project::FILE_NAME))
}

fn has_file(project: &Project) -> bool {
    project.root.join(project::FILE_NAME).exists()
}

/// The project at the base. Where that has no usable project file, its other files are read through today's.
fn project_at(files: &BaseFiles, today: &Project, selection: &Selection) -> Result<Project> {
    let project = match checkout::load(&files.folder, selection) {
        Ok(project) => project,
        Err(_) if has_file(today) => {
            Project::parse(files.folder.clone(), &checkout::read(today, Path::new(project::FILE_NAME))?, selection)?
        }
        Err(_) => checkout::empty(&files.folder, selection)?,
    };
    Ok(project.with_gaps(files.gaps.clone()))
}

/// What makes two findings the same one. Lines move, so they do not count; nor do the numbers in a message.
fn gist(finding: &Finding) -> impl Hash + Eq + use<> {
    let Finding { rule, unit, object, file, message, .. } = finding.clone();
    (rule, unit, object, file, message.replace(|letter: char| letter.is_ascii_digit(), ""))
}
