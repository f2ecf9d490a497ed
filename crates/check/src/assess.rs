//! Judging rendered units, cluster by cluster.

use std::collections::HashSet;

use anyhow::Result;
use api::Server;
use engine::{Finding, Progress};
use model::{Unit, kinds};
use programs::{KubernetesPart, Program, Programs};
use project::Project;
use render::Rendered;
use semver::Version;
use serde_json::Value;
use sources::Lookups;

use crate::change::Change;
use crate::distribution::Distribution;
use crate::random::Renderer;
use crate::rehearsal::{Certainty, Scope, Verdicts};
use crate::relations::Relations;
use crate::revision::Revision;
use crate::silence::{Silencer, add_findings};
use crate::{
    Report, Status, Unchecked, UnitReport, clusters, declarations, diff, highlights, images, rehearsal, rules, values,
};

/// Two renders to compare, and how.
pub(crate) struct Assessment<'a> {
    pub project: &'a Project,
    pub programs: &'a Programs,
    pub base: Option<&'a Rendered>,
    pub head: &'a Rendered,
    pub crds: &'a [Value],
    /// How the working tree was rendered, where the caller has not done that.
    pub options: Option<&'a render::Options>,
    /// The version that the user has named.
    pub kubernetes: Option<Version>,
    /// Whether the base names another.
    pub changes_version: bool,
    /// What the repository tells of a cluster whose version the user has not named, and the server that stands for it.
    pub found: Option<(&'a Distribution, Version)>,
    pub progress: &'a Progress,
}

impl<'a> Assessment<'a> {
    /// That of a plan's units, as a first install.
    pub fn of_plan(
        project: &'a Project,
        programs: &'a Programs,
        head: &'a Rendered,
        crds: &'a [Value],
        progress: &'a Progress,
    ) -> Self {
        let kubernetes = Some(project.spec.kubernetes.version_or_default());
        Self {
            project,
            programs,
            base: None,
            head,
            crds,
            options: None,
            kubernetes,
            changes_version: false,
            found: None,
            progress,
        }
    }

    /// Runs it, and returns the findings that the project has not silenced, in order.
    pub async fn findings(&self) -> Result<Vec<Finding>> {
        let mut report = Report::default();
        add_findings(&mut report, &Silencer::new(self.project, &self.head.units), None, self.run().await?.findings);
        Ok(report.findings)
    }

    pub fn version(&self) -> Version {
        let found = self.found.as_ref().map(|(_, server)| server);
        self.kubernetes.as_ref().or(found).cloned().unwrap_or(project::DEFAULT_KUBERNETES)
    }

    /// Rehearses each cluster on a server of its own, one after the other. Nothing is silenced yet.
    pub async fn run(&self) -> Result<Report> {
        let server = Program::Kubernetes(KubernetesPart::ApiServer, self.version());
        let mut report = Report { kubernetes: self.programs.version(&server), ..Report::default() };
        for (base, head) in clusters::pairs(self.base.map_or(&[], |base| &base.units), &self.head.units) {
            let (base, head) = (Revision::new(base, self.crds), Revision::new(head, self.crds));
            let mut change = Change::new(base, head, self.base.is_some());
            change.changes_version = self.changes_version;
            change.relations = Relations::of(&self.project.spec.check);
            change.distribution = self.found.as_ref().map(|(distribution, _)| (*distribution).clone());
            self.assess(&change, &mut report).await?;
        }
        let mut said = HashSet::new();
        report.assumptions.retain(|assumption| said.insert(assumption.clone()));
        Ok(report)
    }

    async fn assess(&self, change: &Change<'_>, report: &mut Report) -> Result<()> {
        let scope = Scope::of(change);
        let (spec, has_machines) = (&self.project.spec, !self.project.machines().is_empty());
        let ours = (!change.head.is_gitops() || has_machines) && !spec.kubernetes.has_own_distribution();
        // Without a name, a cluster from `upstream` artifacts has whatever was their default when it was made.
        let has_default = ours && !(has_machines && spec.artifacts() == project::Artifacts::Upstream);
        let certainty = Certainty {
            version: match &self.found {
                Some((found, server)) if self.kubernetes.is_none() => {
                    !found.is_ambiguous && found.version.minor == server.minor
                }
                _ => has_default || self.kubernetes.is_some(),
            },
            settings: ours,
            gates: ours && spec.kubernetes.feature_gates.is_empty(),
        };
        let rehearse = async {
            if scope.is_empty() {
                return Ok(Verdicts::default());
            }
            self.progress.say(format!("starting a Kubernetes {} API server", report.kubernetes));
            let services = self.project.spec.kubernetes.services().to_string();
            let level = change.distribution.as_ref().map_or("privileged", |found| found.pod_security);
            let server = Server::enforcing(level, self.programs, &self.version(), &services).await?;
            rehearsal::rehearse(&server, change, &scope, certainty, self.progress).await
        };
        let renderer = Renderer { project: self.project, programs: self.programs, options: self.options };
        // A plan sends no declaration, and may have images that only its nodes can reach.
        let is_check = self.options.is_some();
        let look_up = async {
            match is_check {
                true => {
                    images::look_up(change, self.project, &Lookups::new(self.programs), self.programs.offline()).await
                }
                false => Ok(Default::default()),
            }
        };
        let (mut verdicts, (diff, highlights), unused, (of_images, unasked)) =
            tokio::try_join!(rehearse, diff::of(change, &renderer), values::unused(change, self.programs), look_up)?;
        verdicts.absorb(of_images);
        if is_check {
            verdicts.absorb(declarations::examine(change));
        }
        report.units.extend(change.head.units.iter().map(|unit| unit_report(change, &scope, &verdicts, unit)));
        report.findings.extend(verdicts.findings.into_iter().chain(rules::examine(change)).chain(unused));
        let deletions = diff::of_deletions(change, &verdicts.deleted);
        report.highlights.extend(highlights::of_deletions(&deletions, &diff).chain(highlights));
        report.diff.extend(diff.into_iter().chain(deletions));
        report.assumptions.extend(self.assumptions(change, &scope, certainty));
        report
            .assumptions
            .extend((unasked > 0).then(|| "New images exist; --offline, no registry is asked.".to_owned()));
        Ok(())
    }

    fn assumptions(&self, change: &Change, scope: &Scope, certainty: Certainty) -> Vec<String> {
        if scope.is_empty() {
            return Vec::new();
        }
        let mut assumptions = vec![if change.has_base {
            "The cluster holds what the base renders, and nobody has changed it by hand.".to_owned()
        } else {
            "There is no base to compare with, so this is a first install on an empty cluster.".to_owned()
        }];
        if let Some((found, _)) = self.found.as_ref().filter(|_| self.kubernetes.is_none()) {
            assumptions.push(found.assumption(&self.version()));
        } else if self.kubernetes.is_none() {
            let uncertainty = if certainty.version { "" } else { ", so an API that it lacks is unchecked" };
            assumptions.push(format!(
                "The cluster runs Kubernetes {}{uncertainty}. Name its version with `kubernetes.version` or --kubernetes-version.",
                self.version()
            ));
        }
        for unit in &scope.head {
            if unit.content.as_ref().is_ok_and(|content| content.has_placeholders) {
                assumptions.push("Placeholders stand for secrets and for values that only the cluster has.".to_owned());
            }
            if change.base.unit(&unit.id).is_some_and(|old| old.content.is_err()) {
                assumptions.push(format!("{} is a first install, because it does not render at the base.", unit.id));
            }
        }
        assumptions
    }
}

/// Whether the server has read none of the objects that change in `unit`. A declaration is judged as a unit of its own.
fn is_unread(change: &Change, verdicts: &Verdicts, unit: &Unit) -> bool {
    let changed = change.head.members(&unit.id).iter().filter(|member| !change.base.has_same(member));
    let mut sent = changed.filter(|member| !kinds::is_instruction(member.value())).peekable();
    change.has_base
        && sent.peek().is_some()
        && sent.all(|member| verdicts.unserved.contains(&(unit.id.clone(), member.key.clone())))
}

fn unit_report(change: &Change, scope: &Scope, verdicts: &Verdicts, unit: &Unit) -> UnitReport {
    let reasons = verdicts.unchecked.get(&unit.id);
    let unchecked = reasons.into_iter().flatten().filter_map(|(key, reason)| {
        Some(Unchecked { object: key.as_ref()?.to_string(), reason: engine::secrets::redact(reason) })
    });
    let unchecked: Vec<_> = unchecked.collect();
    let (status, reason) = match &unit.content {
        Err(reason) => (Status::NotChecked, Some(reason.as_str())),
        Ok(_) if !scope.replays(&unit.id) && !change.touches(unit) => (Status::Unchanged, None),
        Ok(_) if !scope.replays(&unit.id) => (Status::NotChecked, Some("decrypted secrets never enter a rehearsal")),
        Ok(_) => match reasons.and_then(|reasons| reasons.get(&None)) {
            Some(reason) => (Status::NotChecked, Some(reason.as_str())),
            None if is_unread(change, verdicts, unit) => (
                Status::NotChecked,
                Some("the server knows none of the kinds that change in it; `check.crds` can name their CRDs"),
            ),
            None => (Status::Checked, (!change.touches(unit)).then_some("unchanged, but affected by the change")),
        },
    };
    UnitReport {
        id: unit.id.to_string(),
        cluster: unit.cluster.clone(),
        needs: unit.needs.iter().map(String::from).collect(),
        touched: status != Status::Unchanged,
        status,
        reason: reason.map(engine::secrets::redact),
        objects: change.head.members(&unit.id).len(),
        unchecked,
    }
}
