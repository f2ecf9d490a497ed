//! What an API server says to a plan's units, before any of them is applied.

use anyhow::Result;
use engine::Severity;
use planner::Planner;

use super::Change;
use crate::environment::despite_restarts;

impl Change<'_> {
    /// Adds what an API server says to the units: the cluster's own where it can be asked, or else a throw-away one.
    pub(super) async fn dry_run(&mut self) -> Result<()> {
        if self.is_blocked() {
            return Ok(());
        }
        let planner = Planner::new(&self.desired, &self.seen);
        let (has_cluster, upgrades) = (planner.has_cluster(), planner.upgrades());
        if has_cluster {
            self.preview().await?;
        } else {
            let (project, units) = (&self.desired.project, &self.desired.units);
            self.findings.extend(check::unserved(project, units, self.plan.steps(), None).await?);
        }
        let is_deferred = |id: &str| self.awaiting.contains(id);
        if has_cluster && !upgrades && !self.desired.units.iter().any(|unit| is_deferred(&unit.id)) {
            return Ok(());
        }
        let environment = self.environment();
        // Rendered again, so that no secret enters the rehearsal.
        let rendered = environment.render(&environment.project, &self.options).await?;
        let (programs, progress) = (&environment.programs, environment.events.progress("rehearsal"));
        let mut rehearsed = check::rehearse_first_install(&environment.project, programs, &rendered, &progress).await?;
        if has_cluster && !upgrades {
            rehearsed.retain(|finding| finding.unit.as_deref().is_some_and(is_deferred));
        }
        // Such a cluster may have what an empty one lacks, and is asked itself before the unit is applied.
        let is_asked_later =
            environment.is_external() || environment.has_own_distribution() || (has_cluster && !upgrades);
        for finding in rehearsed.iter_mut().filter(|_| is_asked_later) {
            if matches!(finding.rule.as_str(), "missing-kind" | "missing-namespace") {
                finding.severity = Severity::Warning;
            }
        }
        rehearsed.retain(|finding| !self.findings.contains(finding));
        self.findings.extend(rehearsed);
        Ok(())
    }

    /// Asks the cluster, if it answers, what it would say to the units that change.
    async fn preview(&mut self) -> Result<()> {
        let (environment, Some(cluster)) = (self.environment(), &self.seen.cluster) else { return Ok(()) };
        let (handle, project) = (environment.connect().await?, &environment.project);
        let ask = || check::preview(&handle, project, &self.desired.units, self.plan.steps(), &cluster.workloads);
        let mut preview = despite_restarts(ask).await?;
        if let Some(undecided) = preview.undecided {
            let (rendered, version) =
                (environment.render(project, &self.options).await?, environment.kubernetes_version().await?);
            let rehearsed = undecided
                .rehearse(&handle, project, &rendered, version, &environment.events.progress("rehearsal"))
                .await?;
            let more: Vec<_> = rehearsed.into_iter().filter(|finding| !preview.findings.contains(finding)).collect();
            preview.findings.extend(more);
        }
        preview.findings.extend(check::unserved(project, &self.desired.units, self.plan.steps(), Some(&handle)).await?);
        self.findings.extend(preview.findings);
        for (id, losses) in preview.losses {
            self.plan.escalate(&id, &losses);
        }
        self.diff = preview.diff;
        Ok(())
    }
}
