//! What all units of one run share.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use engine::Refusal;
use model::UnitId;
use model::json::Fields;
use programs::Programs;
use project::Project;
use semver::Version;
use serde_json::Value;
use sources::{Fetcher, Packer, Tree};

use super::{Options, Pairing};
use crate::charts::ChartLoader;

pub(crate) struct Renderer {
    pub project: Project,
    pub programs: Programs,
    pub options: Options,
    pub checkout: Tree,
    pub fetcher: Arc<Fetcher>,
    pub packer: Packer,
    pub charts: ChartLoader,
    pub decrypted: DecryptedValues,
    pub pairing: Pairing,
    /// The ids of the units that secrets have gone into.
    pub with_secrets: Mutex<HashSet<UnitId>>,
}

impl Renderer {
    pub fn new(project: &Project, programs: &Programs, options: &Options) -> Result<Self, Refusal> {
        let fetcher =
            Arc::new(Fetcher::new(project, programs, options.trust, options.lock, options.charts.as_deref())?);
        Ok(Self {
            project: project.clone(),
            programs: programs.clone(),
            options: options.clone(),
            checkout: Tree::checkout(project),
            charts: ChartLoader::new(fetcher.clone(), programs),
            fetcher,
            packer: Packer::default(),
            decrypted: DecryptedValues::default(),
            pairing: Pairing::Alone,
            with_secrets: Mutex::default(),
        })
    }

    pub fn kubernetes_version(&self) -> Version {
        self.options.kubernetes_version.clone().unwrap_or_else(|| self.project.spec.kubernetes.version_or_default())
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

/// The decrypted values of this run, to tell which later units are made from one.
#[derive(Default)]
pub(crate) struct DecryptedValues(Mutex<BTreeSet<String>>);

impl DecryptedValues {
    pub fn add(&self, secret: &str) {
        engine::secrets::register(secret);
        let lines = secret.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(lines);
    }

    pub fn occur_in(&self, value: &Value) -> bool {
        let secrets = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut found = false;
        model::json::walk(value, &mut |path, part| {
            let key = path.last().and_then(|last| if let yaml::Segment::Key(key) = last { Some(key) } else { None });
            found = found || part.scalar().iter().chain(key).any(|text| secrets.iter().any(|one| text.contains(one)));
        });
        found
    }
}
