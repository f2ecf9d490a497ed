//! What one check leaves for the next: the base, and a server that holds it.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use engine::{Progress, Refusal};
use model::{Unit, UnitId};
use programs::Programs;
use project::Project;
use render::{Rendered, Twins};
use semver::Version;
use serde_json::Value;

use crate::assess::changes;
use crate::base::BaseFiles;
use crate::distribution::Distribution;
use crate::rehearsal::{Scope, Stage};
use crate::standby::{Settings, Standby};
use crate::working_tree::Edited;

/// One check, or those of `check --watch`. Its servers end when it is dropped.
#[derive(Default)]
pub struct Session {
    pub(crate) standby: Standby,
    pub(crate) base_files: Option<BaseFiles>,
    base: Option<KeptBase>,
    /// The server that stands for a distribution's version. Finding that out may take a download that fails.
    stand_ins: HashMap<Version, Version>,
    edited: Vec<PathBuf>,
    pub(crate) last: Option<Compared>,
}

/// What a check has compared.
pub(crate) struct Compared {
    pub base: Option<Arc<Rendered>>,
    pub head: Rendered,
    pub crds: Vec<Value>,
    pub changes_version: bool,
    pub settings: Settings,
}

struct KeptBase {
    files: BaseFiles,
    /// The options, and today's project file, through which the base may be read.
    how: String,
    rendered: Arc<Rendered>,
    differing: Differing,
}

/// The units in which the working tree differs from the base, and the charts that they have there.
#[derive(PartialEq)]
struct Differing {
    units: BTreeSet<UnitId>,
    charts: BTreeSet<String>,
}

impl Drop for Session {
    fn drop(&mut self) {
        // Nothing need wait while a hundred megabytes of objects are freed.
        let rendered = (self.last.take(), self.base.take().map(|kept| kept.rendered));
        std::thread::spawn(move || drop(rendered));
    }
}

impl Session {
    /// Begins to install the base for another change like the last, or at least to start a server.
    pub fn prepare(&mut self, programs: &Programs, progress: &Progress) {
        let (need, Some(last)) = (self.standby.take_need(), self.last.take()) else { return };
        let Some(need) = need else {
            if !self.standby.has_stage() {
                self.standby.start(&last.settings, programs);
            }
            return;
        };
        let (position, programs, progress) = (need.position, programs.clone(), progress.clone());
        self.standby.stage(need, async move {
            let server = last.settings.start(&programs).await?;
            let change = changes(last.base.as_deref(), &last.head, &last.crds, last.changes_version).nth(position);
            let change = change.context("the cluster is gone")?;
            let stage = Stage::set(server, &change, &Scope::of(&change)).await?;
            progress.say("ready for the next save");
            Ok(stage)
        });
    }

    pub(crate) async fn stand_in(&mut self, found: &Distribution, programs: &Programs) -> Version {
        if let Some(known) = self.stand_ins.get(&found.version) {
            return known.clone();
        }
        let server = found.server(programs).await;
        self.stand_ins.insert(found.version.clone(), server.clone());
        server
    }

    /// Starts a server while the units render, if these files suggest that one is needed.
    pub(crate) fn anticipate(&mut self, edited: &[Edited], settings: &Settings, programs: &Programs) {
        let deployed: Vec<_> =
            edited.iter().filter(|one| one.seems_deployed()).map(|one| one.file.path.clone()).collect();
        if !deployed.is_empty() && (deployed != self.edited || !self.standby.has_stage()) {
            self.standby.start(settings, programs);
        }
        self.edited = deployed;
    }

    /// The units of `old`, which is the project in the base's files.
    pub(crate) async fn render_base(
        &mut self,
        (today, head, twins): (&Project, &Rendered, Twins),
        old: &Project,
        programs: &Programs,
        options: render::Options,
    ) -> Result<Arc<Rendered>> {
        let how = format!("{options:?} {:?}", checkout::read(today, Path::new(project::FILE_NAME)).ok());
        let is_current = |kept: &KeptBase| {
            self.base_files.as_ref().is_some_and(|files| files.are_those_of(&kept.files))
                && kept.how == how
                // A source that has moved on, or is within reach again, would be so for the base too.
                && kept.differing == differing(&kept.rendered, head)
        };
        if let Some(kept) = self.base.as_ref().filter(|kept| is_current(kept)) {
            return Ok(kept.rendered.clone());
        }
        self.base = None;
        let rendered = Arc::new(render_base(old, programs, options, twins).await?);
        let differing = differing(&rendered, head);
        // What has failed may work next time, and a unit without a base is rehearsed only as a first install.
        let has_failed = |unit: &Unit| unit.content.is_err() && differing.units.contains(&unit.id);
        let is_whole = !rendered.units.is_empty() && !rendered.units.iter().any(has_failed);
        let files = self.base_files.clone().filter(|_| is_whole);
        self.base = files.map(|files| KeptBase { files, how, rendered: rendered.clone(), differing });
        Ok(rendered)
    }
}

fn differing(base: &Rendered, head: &Rendered) -> Differing {
    fn state(unit: &Unit) -> (&UnitId, &str, Option<&str>) {
        (&unit.id, &unit.cluster, unit.content.as_ref().ok().map(|content| content.digest.as_str()))
    }
    let [old, new] = [base, head].map(|side| side.units.iter().map(state).collect::<BTreeSet<_>>());
    let units: BTreeSet<_> = old.symmetric_difference(&new).map(|(id, ..)| (*id).clone()).collect();
    let charts = head.units.iter().filter(|unit| units.contains(&unit.id)).flat_map(render::used_charts);
    Differing { charts: charts.map(|chart| chart.digest.to_owned()).collect(), units }
}

/// An entry point that the change brings is no fault of the base.
async fn render_base(
    project: &Project,
    programs: &Programs,
    mut options: render::Options,
    twins: Twins,
) -> Result<Rendered> {
    let named = !options.entries.is_empty();
    options.entries.retain(|entry| project.root.join(entry).exists());
    if named && options.entries.is_empty() {
        return Ok(Rendered::default());
    }
    match render::render_second(project, programs, &options, twins).await {
        Err(error)
            if Refusal::within(&error)
                .is_some_and(|refusal| refusal.findings.iter().all(|finding| finding.rule != "missing-program")) =>
        {
            Ok(Rendered::default())
        }
        rendered => rendered,
    }
}
