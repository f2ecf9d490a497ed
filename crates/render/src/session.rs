//! What all units of one run share, and what rendering one of them gathers.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use engine::{Finding, Location, Refusal};
use indexmap::IndexSet;
use model::{ChartRender, Content, Object, Release, Unit, UnitId};
use programs::Programs;
use project::Project;
use semver::Version;
use serde_json::Value;

use crate::Options;
use crate::failure::{Failure, Outcome, rule};
use crate::fetch::Fetcher;
use crate::helm::Chart;
use crate::limits::{Budget, MAX_TOTAL_BYTES, weight};
use crate::memo::Memo;
use crate::sops::Revealed;
use crate::tree::Tree;

const MAX_OBJECTS: usize = 50_000;
/// In memory, where each document may have grown by its aliases or variables.
const MAX_CONTENT_BYTES: usize = 256 << 20;

pub(crate) struct Session {
    pub project: Project,
    pub programs: Programs,
    pub options: Options,
    pub checkout: Tree,
    pub fetcher: Fetcher,
    /// Charts by their folder.
    pub charts: Memo<Arc<Chart>>,
    pub revealed: Revealed,
    /// The ids of the units that secrets have gone into.
    pub with_secrets: Mutex<HashSet<UnitId>>,
}

impl Session {
    pub fn new(project: &Project, programs: &Programs, options: &Options) -> Result<Self, Refusal> {
        Ok(Self {
            project: project.clone(),
            programs: programs.clone(),
            options: options.clone(),
            checkout: Tree::checkout(project),
            fetcher: Fetcher::new(project, programs, options)?,
            charts: Memo::default(),
            revealed: Revealed::default(),
            with_secrets: Mutex::default(),
        })
    }

    pub fn kubernetes_version(&self) -> Version {
        self.options.kubernetes_version.clone().unwrap_or_else(|| self.project.spec.kubernetes.version_or_default())
    }
}

/// The rendering of one unit.
pub(crate) struct Job {
    pub session: Arc<Session>,
    pub has_placeholders: bool,
    pub has_secrets: bool,
    pub charts: Vec<ChartRender>,
    pub release: Option<Release>,
    /// For the manifests and values files that it reads.
    pub reading: Budget,
    content: Budget,
    objects: usize,
    warnings: IndexSet<Finding>,
    inputs: Vec<String>,
}

/// A unit that is rendered, or is known not to render, with what was found on the way.
pub(crate) struct Finished {
    pub unit: Unit,
    pub findings: Vec<Finding>,
}

impl Job {
    pub fn new(session: &Arc<Session>) -> Self {
        Self {
            session: session.clone(),
            has_placeholders: false,
            has_secrets: false,
            charts: Vec::new(),
            release: None,
            reading: Budget::new("what this unit reads", MAX_TOTAL_BYTES),
            content: Budget::new("what this unit renders", MAX_CONTENT_BYTES),
            objects: 0,
            warnings: IndexSet::new(),
            inputs: Vec::new(),
        }
    }

    /// Whether what it renders from here on may be kept on disk.
    pub fn may_cache(&self) -> bool {
        !self.has_secrets && self.session.options.live_objects.is_none()
    }

    /// Counts `input` towards the unit's digest.
    pub fn depends_on(&mut self, input: impl Into<String>) {
        self.inputs.push(input.into());
    }

    /// Counts one more of the unit's objects towards its limits.
    pub fn admit(&mut self, object: &Value) -> Outcome<()> {
        self.objects += 1;
        if self.objects > MAX_OBJECTS {
            let message = format!("this unit holds more than the limit of {MAX_OBJECTS} objects");
            return Err(Failure::broken(rule::LIMIT, message).hint("split it"));
        }
        self.content.spend(weight(object))
    }

    pub fn warn(&mut self, warning: Finding) {
        self.warnings.insert(warning);
    }

    /// Says that something had to be guessed.
    pub fn assume(&mut self, message: impl AsRef<str>, location: Location) {
        self.warn(Finding::warning(rule::ASSUMED, message).at(location));
    }

    pub fn finish(self, mut unit: Unit, objects: Outcome<Vec<Object>>) -> Result<Finished, Refusal> {
        if self.has_secrets {
            self.session.with_secrets.lock().unwrap_or_else(PoisonError::into_inner).insert(unit.id.clone());
        }
        let mut findings = Vec::from_iter(self.warnings);
        unit.content = match objects.map_err(|failure| failure.at(unit.location.clone())) {
            Ok(objects) => Ok(Content {
                objects,
                release: self.release,
                charts: self.charts,
                digest: engine::digest(self.inputs.iter().chain([&unit.namespace, &format!("{:?}", unit.applier)])),
                has_placeholders: self.has_placeholders,
                has_secrets: self.has_secrets,
                provenance: None,
            }),
            Err(Failure::Host(refusal)) => return Err(refusal),
            Err(Failure::Unit(finding)) => Err(findings.push_mut(*finding).message.clone()),
        };
        Ok(Finished { unit, findings })
    }
}

impl Finished {
    /// Takes the unit's objects away, for a fault that shows only among other units.
    pub fn fail(&mut self, finding: Finding) {
        self.unit.content = Err(finding.message.clone());
        self.findings.push(finding);
    }
}

/// The results of `tasks` in their order, run on all threads. Dropping the call ends them.
pub(crate) async fn in_parallel<T: Send + 'static>(
    tasks: impl IntoIterator<Item = impl Future<Output = Result<T, Refusal>> + Send + 'static>,
) -> Result<Vec<T>, Refusal> {
    let mut running = tokio::task::JoinSet::new();
    for (position, task) in tasks.into_iter().enumerate() {
        running.spawn(system::log::in_this_step(async move { (position, task.await) }));
    }
    let mut results = running.join_all().await;
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
