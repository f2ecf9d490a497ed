//! What is fetched before anything is changed.

use anyhow::Result;
use engine::{Action, Finding};
use model::{Plan, Step, Target, Unit};
use nodes::Artifacts;
use programs::{KubernetesPart, Program};
use project::ApplierKind;
use providers::Preload;
use yaml::path;

use super::Environment;

/// All that any node is sent, for a provider that puts it in its image.
pub(crate) fn preload(artifacts: &Artifacts) -> Preload {
    let feeds = artifacts.preload().into_iter().map(|feed| (feed.file, feed.command));
    Preload { id: artifacts.id.clone(), feeds: feeds.collect() }
}

impl Environment {
    /// What keeps nodes from getting the project's version of Kubernetes.
    pub(crate) fn check_artifacts(&self) -> Vec<Finding> {
        let (project, mut findings) = (&self.project, Vec::new());
        let (version, pinned) = (project.spec.kubernetes.version_or_default(), programs::pinned_kubernetes_versions());
        let has_packages = project.spec.artifacts() == project::Artifacts::Packages && !self.has_own_distribution();
        if has_packages && !pinned.contains(&version) {
            let known: Vec<_> = pinned.iter().map(ToString::to_string).collect();
            let hint = if known.is_empty() {
                "they are assembled on an x86-64 Linux host; set `kubernetes.artifacts` to `upstream`".to_owned()
            } else {
                format!("use one of {}, or set `kubernetes.artifacts` to `upstream`", known.join(", "))
            };
            let finding =
                Finding::error("project-file", format!("nodes cannot be made from packages of Kubernetes {version}"));
            findings.push(finding.hint(hint).at(project.locate(&path!["kubernetes", "version"])));
        }
        findings
    }

    /// Gets all that the steps will need, so that a failed download stops the run before it changes anything.
    pub(crate) async fn fetch_for(&self, plan: &Plan, units: &[Unit]) -> Result<Option<Artifacts>> {
        let Environment { programs, provider, events, .. } = self;
        let version = self.kubernetes_version().await?;
        let changes = || plan.changes().filter(|step| step.action != Action::Delete);
        for unit in units.iter().filter(|unit| changes().any(|step| *step.id == *unit.id)) {
            let program = match unit.applier.kind {
                ApplierKind::Server => continue,
                ApplierKind::Client => Program::Kubernetes(KubernetesPart::Kubectl, version.clone()),
                ApplierKind::Helm3 => Program::Helm3,
                ApplierKind::Helm4 => Program::Helm4,
            };
            programs.path(program).await?;
        }
        if self.has_own_distribution() && plan.changes().any(|step| matches!(step.id.target(), Target::Machine(_))) {
            programs.path(super::own_distribution::KUBECTL).await?;
        }
        if !changes().any(|step| matches!(step.id.target(), Target::Machine(_) | Target::Runtime(_))) {
            return Ok(None);
        }
        let progress = events.progress("images");
        let artifacts = Artifacts::fetch(&self.project, programs, &progress).await?;
        let makes = |step: &Step| matches!(step.id.target(), Target::Machine(_)) && step.action != Action::Update;
        // A provider of hosts that exist already fetches for their architectures, so an upgrade needs it too.
        if changes().any(makes) || self.provider_kinds().contains(&"ssh") {
            provider.fetch(&preload(&artifacts), &progress).await?;
        }
        Ok(Some(artifacts))
    }
}
