//! The cluster that the user's own distribution has formed, reached through the kubeconfig on one of its machines.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use engine::{Finding, Refusal};
use model::Instance;
use nodes::MachineKubeconfig;
use nodes::api::Api;
use programs::{Command, Host, KubernetesPart, Program};
use project::{DEFAULT_ENVIRONMENT, DEFAULT_KUBERNETES};
use system::Probe;
use tokio::net::TcpStream;
use yaml::path;

use super::Environment;
use super::identity::KUBECONFIG;
use super::secret_file::SecretFile;

/// A firewall drops packets, and a request would wait far longer.
const KNOCK_LIMIT: Duration = Duration::from_secs(2);
/// It evicts pods on every version that is in use.
pub(super) const KUBECTL: Program = Program::Kubernetes(KubernetesPart::Kubectl, DEFAULT_KUBERNETES);

async fn connect(kubeconfig: &str) -> Result<Api> {
    let api = Api::connect(kubeconfig).await?;
    match api.probe().await? {
        Probe::Ready(()) => Ok(api),
        Probe::Waiting(why) => anyhow::bail!(why),
    }
}

impl Environment {
    /// Whether the user's own distribution forms its cluster.
    pub fn has_own_distribution(&self) -> bool {
        self.project.spec.kubernetes.has_own_distribution()
    }

    /// A connection by the kubeconfig that `machine` has now, or why there is none yet.
    pub(super) async fn reach_through(&self, machine: &Instance) -> Result<Probe<Api>> {
        let (host, name) = (self.host_of(machine), &machine.tags.name);
        let source = self.project.spec.kubernetes.kubeconfig.as_ref().context("the project names no kubeconfig")?;
        let text = match MachineKubeconfig::read(&host, source).await {
            Ok(text) => text,
            Err(error) => return Ok(Probe::Waiting(format!("cannot read the kubeconfig: {error:#}"))),
        };
        let parsed = MachineKubeconfig::parse(&text).map_err(|error| {
            let finding = Finding::error("kubeconfig", format!("cannot use the kubeconfig on {name}: {error:#}"));
            Refusal::from(finding.at(self.project.locate(&path!["kubernetes", "kubeconfig"])))
        })?;
        let Some(kubeconfig) = parsed else {
            return Ok(Probe::Waiting(format!("what {name} gives is no kubeconfig with a current context")));
        };
        let address = kubeconfig.address_here(machine);
        let direct = kubeconfig.leading_to(&address, &self.context_name())?;
        // Behind a bastion, its address is somebody else's here.
        let is_open = !host.route.as_ref().is_some_and(|route| route.tunnels)
            && matches!(tokio::time::timeout(KNOCK_LIMIT, TcpStream::connect(&address)).await, Ok(Ok(_)));
        let reached = if is_open { connect(&direct).await } else { self.through_tunnel(&host, &kubeconfig).await };
        if let Ok(api) = &reached {
            self.state.write(KUBECONFIG, direct)?;
            self.access.api.replace(Some(api.clone()));
            self.access.is_direct.set(is_open);
        }
        Ok(Probe::of(reached))
    }

    /// For an API server that listens on loopback alone, or whose port is closed.
    async fn through_tunnel(&self, host: &Host, kubeconfig: &MachineKubeconfig) -> Result<Api> {
        let tunnel = host.open_tunnel(&kubeconfig.address_there()).await?;
        let text =
            kubeconfig.leading_to(&format!("{}:{}", Ipv4Addr::LOCALHOST, tunnel.port()), &self.context_name())?;
        let api = connect(&text).await.with_context(|| format!("{} on {}", kubeconfig.address_there(), host.name))?;
        self.access.tunnels.borrow_mut().push((tunnel, SecretFile::new(&text)?));
        Ok(api)
    }

    /// The same, if the machine that has the kubeconfig is among the `running` ones.
    pub(super) async fn reach_own_distribution(&self, running: &[Instance]) -> Result<Option<Api>> {
        let name = self.project.kubeconfig_machine().map(|machine| &machine.name);
        let Some(machine) = running.iter().find(|one| Some(&one.tags.name) == name) else { return Ok(None) };
        Ok(match self.reach_through(machine).await? {
            Probe::Ready(api) => Some(api),
            Probe::Waiting(_) => None,
        })
    }

    fn context_name(&self) -> String {
        match &*self.project.environment {
            DEFAULT_ENVIRONMENT => self.project.spec.name.clone(),
            environment => format!("{}-{environment}", self.project.spec.name),
        }
    }

    /// Its machines may have no kubectl, so this host's evicts the pods.
    pub(super) async fn drain_from_here(&self, name: &str) -> Result<()> {
        let (cache, kubectl) = (tempfile::tempdir()?, Command::new(self.programs.path(KUBECTL).await?));
        let kubectl =
            kubectl.arg("--kubeconfig").arg(self.working_kubeconfig().await?).arg("--cache-dir").arg(cache.path());
        let options = ["--ignore-daemonsets", "--delete-emptydir-data", "--force", "--timeout=300s"];
        kubectl.arg("drain").args(options).args(["--", name]).timeout(Duration::from_secs(360)).run().await.map(drop)
    }

    /// Only the distribution knows where its datastore is.
    pub(super) fn require_kubeadm(&self, rule: &str) -> Result<(), Refusal> {
        let message = "with `distribution: own`, hullwright neither backs up nor restores the cluster";
        let finding = Finding::error(rule, message).hint("use your distribution's own tools");
        let finding = finding.at(self.project.locate(&path!["kubernetes", "distribution"]));
        Refusal::unless_empty(Vec::from_iter(self.has_own_distribution().then_some(finding)))
    }
}
