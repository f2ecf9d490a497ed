//! Judging rendered units, cluster by cluster.

use std::collections::HashSet;

use anyhow::Result;
use engine::{Finding, Progress};
use model::{Unit, Wave, kinds};
use programs::{KubernetesPart, Program, Programs};
use project::Project;
use render::Rendered;
use semver::Version;
use serde_json::Value;
use sources::Lookups;

use crate::change::Change;
use crate::distribution::Distribution;
use crate::random::Renderer;
use crate::rehearsal::{Certainty, Scope, Stage, Verdicts};
use crate::relations::Relations;
use crate::revision::Revision;
use crate::silence::{Silencer, add_findings};
use crate::standby::{Need, Settings, Standby};
use crate::{Report, Status, Unchecked, UnitReport, clusters, declarations, diff, highlights, images, rules, values};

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
    pub standby: Option<&'a Standby>,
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
            standby: None,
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
        let waves = Wave::awaited_by(&self.head.units).cloned().collect();
        let mut report = Report { kubernetes: self.programs.version(&server), waves, ..Report::default() };
        for (position, mut change) in changes(self.base, self.head, self.crds, self.changes_version).enumerate() {
            change.relations = Relations::of(&self.project.spec.check);
            change.distribution = self.found.as_ref().map(|(distribution, _)| (*distribution).clone());
            self.assess(position, &change, &mut report).await?;
        }
        let mut said = HashSet::new();
        report.assumptions.retain(|assumption| said.insert(assumption.clone()));
        Ok(report)
    }

    /// A server that holds the base of `change`, which is that of the cluster at `position`.
    async fn stage(&self, position: usize, change: &Change<'_>, scope: &Scope<'_>, version: &str) -> Result<Stage> {
        let settings = settings(self.project, self.version(), change.distribution.as_ref(), scope.is_small(change));
        if let Some(standby) = self.standby {
            let parts = self.crds.iter().map(Value::to_string).chain([Stage::digest(change, scope)]);
            let need = Need { position, settings: settings.clone(), digest: engine::digest(parts) };
            if let Some(stage) = standby.take_stage(&need).await {
                return Ok(stage);
            }
        }
        self.progress.say(format!("starting a Kubernetes {version} API server"));
        let server = match self.standby {
            Some(standby) => standby.take_server(&settings, self.programs).await?,
            None => settings.start(self.programs).await?,
        };
        if !scope.base.is_empty() {
            self.progress.say("applying the base");
        }
        Stage::set(server, change, scope).await
    }

    async fn assess(&self, position: usize, change: &Change<'_>, report: &mut Report) -> Result<()> {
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
            let stage = self.stage(position, change, &scope, &report.kubernetes).await?;
            self.progress.say(if change.has_base { "applying the change" } else { "applying a first install" });
            stage.rehearse(change, &scope, certainty).await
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
        let (mut verdicts, (diff, highlights), unused, (of_images, unasked), of_rules) = tokio::try_join!(
            rehearse,
            diff::of(change, &renderer),
            values::unused(change, self.programs),
            look_up,
            async { Ok(rules::examine(change)) },
        )?;
        verdicts.absorb(of_images);
        if is_check {
            verdicts.absorb(declarations::examine(change));
        }
        report.units.extend(change.head.units.iter().map(|unit| unit_report(change, &scope, &verdicts, unit)));
        report.findings.extend(verdicts.findings.into_iter().chain(of_rules).chain(unused));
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

/// The change of each cluster.
pub(crate) fn changes<'a>(
    base: Option<&'a Rendered>,
    head: &'a Rendered,
    crds: &'a [Value],
    changes_version: bool,
) -> impl Iterator<Item = Change<'a>> {
    clusters::pairs(base.map_or(&[], |base| &base.units), &head.units).into_iter().map(move |(old, new)| {
        let mut change = Change::new(Revision::new(old, crds), Revision::new(new, crds), base.is_some());
        change.changes_version = changes_version;
        change
    })
}

/// Those of the server that stands for the clusters of `project`.
pub(crate) fn settings(
    project: &Project,
    version: Version,
    distribution: Option<&Distribution>,
    is_small: bool,
) -> Settings {
    let pod_security = distribution.map_or("privileged", |found| found.pod_security);
    Settings { version, pod_security, services: project.spec.kubernetes.services().to_string(), is_small }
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
        needs: unit.awaited().map(String::from).collect(),
        touched: status != Status::Unchanged,
        status,
        reason: reason.map(engine::secrets::redact),
        objects: change.head.members(&unit.id).len(),
        unchecked,
    }
}
