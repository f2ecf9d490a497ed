//! Opening an environment, and remembering which cluster is its own.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use engine::{Events, Finding, Refusal};
use model::Instance;
use nodes::backup::Backup;
use programs::{Host, Programs};
use project::Project;
use providers::{Keys, Noted, Owner, Provider};
use semver::Version;
use system::{Lock, StateDir};
use tokio::sync::OnceCell;

use super::connection::{Access, External};

const CLUSTER_ID: &str = "cluster-id";
pub(super) const KUBECONFIG: &str = "kubeconfig";
/// Twelve hex digits, which with a prefix still fit in the name of a network link.
const ID_BYTES: usize = 6;

/// A project in one environment, and what was made for it.
pub struct Environment {
    pub(crate) project: Project,
    pub(crate) programs: Programs,
    pub(crate) events: Events,
    pub(crate) state: StateDir,
    pub(crate) keys: Keys,
    /// All of `provider_names` as one.
    pub(crate) provider: Box<dyn Provider>,
    provider_names: Vec<String>,
    pub(super) cluster_id: String,
    /// False until the first `apply`: the id is then a fresh one that nothing carries.
    pub(crate) is_known: bool,
    /// Why a cluster that may be this environment's could not be taken up.
    pub(super) unclaimed: Option<Finding>,
    /// What a new cluster starts from, in place of nothing.
    pub(crate) restores: Option<Backup>,
    pub(super) external: OnceCell<External>,
    pub(super) access: Rc<Access>,
    pub(super) lock: Option<Rc<Lock>>,
}

impl Environment {
    /// Opens it to look at. Without a state folder, it looks for a cluster that a colleague has made.
    pub async fn open(project: Project, programs: &Programs, events: &Events) -> Result<Self> {
        let state = StateDir::open(&project.root, &project.environment)?;
        let environment = Self::of_cluster(cluster_id(&state)?, project, programs, events)?;
        if environment.is_known {
            Refusal::unless_empty(environment.provider.check_host())?;
        }
        environment.adopt_by_name().await
    }

    pub(super) fn of_cluster(
        known_id: Option<String>,
        project: Project,
        programs: &Programs,
        events: &Events,
    ) -> Result<Self> {
        let state = StateDir::open(&project.root, &project.environment)?;
        let cluster_id = known_id.clone().map_or_else(|| system::random_hex(ID_BYTES), Ok)?;
        let owner = Owner {
            project: project.spec.name.clone(),
            environment: project.environment.clone(),
            cluster: cluster_id.clone(),
        };
        let provider_names = match known_id {
            Some(_) => Noted { project: &project, state: &state }.providers()?,
            None => project.providers_in_use().into_iter().map(str::to_owned).collect(),
        };
        let keys = Keys::new(state.clone(), &project.spec.ssh.authorized_keys);
        let context = providers::Context {
            project: project.clone(),
            name: String::new(),
            owner,
            programs: programs.clone(),
            state: state.clone(),
            keys: keys.clone(),
            events: events.clone(),
        };
        let provider = providers::open_all(context, &provider_names)?;
        Ok(Self {
            programs: programs.clone(),
            events: events.clone(),
            is_known: known_id.is_some(),
            unclaimed: None,
            restores: None,
            external: OnceCell::new(),
            access: Rc::default(),
            lock: None,
            project,
            state,
            keys,
            provider,
            provider_names,
            cluster_id,
        })
    }

    /// Makes this process the only one that changes it. Refuses if the host is not fit to.
    pub async fn lock(self) -> Result<Self> {
        if self.is_known || !self.project.spec.machines.is_empty() {
            Refusal::unless_empty(self.provider.check_host())?;
        }
        // Opened again, because another process may have made or destroyed the cluster just before the lock.
        let locked = Self { lock: Some(Rc::new(self.state.lock()?)), ..self };
        locked.reopen(locked.project.clone()).await
    }

    /// The same environment, under the same lock and lease, for a project of which more is known now.
    pub async fn reopen(&self, project: Project) -> Result<Self> {
        let (lock, access, restores) = (self.lock.clone(), self.access.clone(), self.restores.clone());
        let environment = Self { lock, access, restores, ..Self::open(project, &self.programs, &self.events).await? };
        // Before anything is observed, so that what is observed stays true.
        environment.acquire_lease().await?;
        Ok(environment)
    }

    /// The way to `machine`.
    pub(crate) fn host_of(&self, machine: &Instance) -> Host {
        self.provider.route(machine, self.keys.host(machine))
    }

    /// The types of its providers.
    pub(crate) fn provider_kinds(&self) -> Vec<&'static str> {
        self.provider_names.iter().filter_map(|name| Some(self.project.spec.provider(name)?.kind())).collect()
    }

    fn noted(&self) -> Noted<'_> {
        Noted { project: &self.project, state: &self.state }
    }

    /// Whether its cluster is somebody else's.
    pub fn is_external(&self) -> bool {
        self.project.spec.kubernetes.external().is_some()
    }

    /// False while the machines or the kubeconfig await an output, and for a project of stacks alone.
    pub(crate) fn has_known_cluster(&self) -> bool {
        self.project.awaited_by_cluster().is_none() && !self.project.has_only_stacks()
    }

    /// Whether the project has stacks, whose resources may exist without any state of ours.
    pub fn has_stacks(&self) -> bool {
        !self.project.spec.stacks.is_empty()
    }

    /// Whether it has a state folder. Without one, nothing was made and nobody holds its lock.
    pub fn has_state(&self) -> bool {
        self.state.path("").exists()
    }

    /// Where the administrator's kubeconfig of a cluster of our own is kept.
    pub fn kubeconfig_file(&self) -> PathBuf {
        self.state.path(KUBECONFIG)
    }

    /// The administrator's kubeconfig.
    pub async fn kubeconfig(&self) -> Result<String> {
        match self.external().await? {
            Some(external) => Ok(fs_err::read_to_string(external.kubeconfig_file())?),
            None => {
                // The distribution may have renewed its credentials.
                if self.stored_kubeconfig()?.is_none() || self.has_own_distribution() {
                    self.find_api().await?;
                }
                self.stored_kubeconfig()?.ok_or_else(|| self.no_cluster().into())
            }
        }
    }

    /// What tells its cluster from any other, if it has one yet.
    pub(crate) async fn cluster_identity(&self) -> Result<Option<&str>> {
        let own = self.is_known.then_some(self.cluster_id.as_str());
        Ok(self.external().await?.map(|external| external.identity.as_str()).or(own))
    }

    /// The version of the cluster, as it is or will be.
    pub(crate) async fn kubernetes_version(&self) -> Result<Version> {
        let own = || self.project.spec.kubernetes.version_or_default();
        Ok(self.external().await?.map_or_else(own, |external| external.version.clone()))
    }

    /// The way to the machine called `name`.
    pub async fn host(&self, name: &str) -> Result<Host> {
        if !self.is_known {
            return Err(self.no_cluster().into());
        }
        let machines: Vec<_> =
            self.observe_inventory().await?.machines.into_values().map(|seen| seen.instance).collect();
        let names: Vec<_> = machines.iter().map(|machine| machine.tags.name.as_str()).collect();
        let desired = name.strip_prefix("machine/").unwrap_or(name);
        match machines.iter().find(|machine| machine.tags.name == desired) {
            Some(machine) => Ok(self.host_of(machine)),
            None => Err(Refusal::new(
                "usage",
                format!("there is no machine `{name}`"),
                format!("the machines are: {}", names.join(", ")),
            )
            .into()),
        }
    }

    pub(crate) fn no_cluster(&self) -> Refusal {
        if let Some(unclaimed) = &self.unclaimed {
            return unclaimed.clone().into();
        }
        Refusal::new(
            "no-cluster",
            format!("the environment `{}` has no cluster", self.project.environment),
            "run `hullwright apply`",
        )
    }

    pub(super) fn stored_kubeconfig(&self) -> Result<Option<String>> {
        self.state.read(KUBECONFIG)
    }

    /// Must come before anything is made, so that all of it can be found again.
    pub(crate) async fn remember(&self) -> Result<()> {
        if let Some(external) = self.external().await? {
            return self.remember_external(external);
        }
        if !self.is_known {
            self.write_id()?;
        }
        self.note_restoring()?;
        self.note_version()?;
        self.keys.ensure_identity().await
    }

    pub(super) fn write_id(&self) -> Result<()> {
        self.noted().write(&self.provider_names)?;
        self.state.write(CLUSTER_ID, format!("{}\n", self.cluster_id))
    }

    /// The id goes last, so that an interrupted `destroy` still finds what is left.
    pub(crate) fn forget(&self) -> Result<()> {
        self.state.remove(KUBECONFIG)?;
        self.note_restored()?;
        self.forget_version()?;
        self.forget_plan_key()?;
        self.keys.discard()?;
        self.noted().forget()?;
        self.state.remove(CLUSTER_ID)
    }
}

pub(crate) fn cluster_id(state: &StateDir) -> Result<Option<String>> {
    let Some(text) = state.read(CLUSTER_ID)? else { return Ok(None) };
    let id = text.trim();
    // It becomes part of paths that `destroy` removes, and of firewall rules.
    if id.len() != 2 * ID_BYTES || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let finding =
            Finding::error("state-format", format!("{} does not hold a cluster id", state.path(CLUSTER_ID).display()));
        return Err(
            Refusal::from(finding.hint("`hullwright doctor` lists the ids of the clusters on this host")).into()
        );
    }
    Ok(Some(id.to_owned()))
}
