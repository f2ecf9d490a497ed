//! Several people on one cluster: taking up one that a colleague made, and taking turns.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::Result;
use engine::{Finding, Refusal};
use model::{Observation, Power, Site};
use nodes::api::{Api, Lease};
use system::GaveUp;
use yaml::path;

use super::Environment;
use super::access::answers;

const RULE: &str = "state-format";
/// The providers whose only record of a machine is OpenTofu's state.
const WITH_TOFU_STATE: [&str; 4] = ["aws", "azure", "maas", "module"];

impl Environment {
    /// Carries on with the cluster of this project's and environment's name, if a key that the project names gets in.
    pub(super) async fn adopt_by_name(mut self) -> Result<Self> {
        let has_keys = !self.project.spec.ssh.authorized_keys.is_empty() || self.provider.capabilities().borrows;
        // On one host, two projects may well have the same name. Elsewhere their machines would collide.
        let may_be_ours = has_keys || (!self.is_known && self.provider_kinds() != ["local"]);
        if self.project.machines().is_empty() || !may_be_ours {
            return Ok(self);
        }
        let folder = self.state.path("");
        let (message, hint) = match self.provider.clusters().await.as_deref() {
            Ok([]) => return Ok(self),
            Ok(ids) if ids.contains(&self.cluster_id) => return Ok(self),
            Err(_) if self.is_known => return Ok(self),
            Err(error) => (
                format!("cannot tell whether this environment has a cluster already: {error:#}"),
                "try again".to_owned(),
            ),
            Ok([id, ..]) if self.is_known => (
                format!("this environment's cluster is gone, and somebody has made another, {id}"),
                format!("to continue with theirs, remove {}", folder.display()),
            ),
            Ok(ids) => {
                let pinned = self.keys.pinned_names()?;
                for id in ids {
                    let theirs =
                        Self::of_cluster(Some(id.clone()), self.project.clone(), &self.programs, &self.events)?;
                    if has_keys && theirs.logs_in().await? {
                        theirs.write_id()?;
                        self.events.progress("state").say(format!("continuing with the cluster {id}"));
                        return Ok(theirs);
                    }
                    // Another cluster's machines have the same names.
                    self.keys.keep_only_pins_of(&pinned)?;
                }
                let way_in =
                    "have your SSH key added to `ssh.authorizedKeys` and applied, and keep it in ~/.ssh or the agent";
                (
                    format!(
                        "this project and environment have a cluster, {}, and none of your SSH keys can log in to its machines",
                        ids[0]
                    ),
                    format!(
                        "{way_in}; or copy {} from a colleague; if it is not your cluster, change `name`",
                        folder.display()
                    ),
                )
            }
        };
        self.unclaimed = Some(Finding::error(RULE, message).hint(hint).at(self.project.locate(&path!["name"])));
        Ok(self)
    }

    async fn logs_in(&self) -> Result<bool> {
        let seen = self.observe_inventory().await?;
        let running =
            seen.machines.values().filter(|one| one.instance.power == Power::Running && seen.site != Site::Down);
        for machine in running {
            let host = self.host_of(&machine.instance);
            let read = programs::Script::new(&[]).call("authorized_keys_of", &[&host.user]);
            if let Ok(authorized) = host.run("read authorized_keys", &read, Duration::from_secs(30)).await {
                self.keys.learn_identity(&authorized)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Refuses while this environment may have a cluster that is out of sight.
    pub(crate) fn require_claimed(&self) -> Result<(), Refusal> {
        Refusal::unless_empty(self.unclaimed.iter().cloned().collect())
    }

    /// Refuses to plan where machines would be made a second time, or could not be logged in to.
    pub(crate) fn require_access(&self, seen: &Observation) -> Result<()> {
        self.require_claimed()?;
        self.require_pinned_keys(seen)?;
        if seen.answering_control_planes().next().is_none() {
            self.require_no_restore_left()?;
        }
        let has_key = self.keys.has_identity() || !self.project.spec.ssh.authorized_keys.is_empty();
        if !seen.machines.is_empty() && !has_key && !self.provider.capabilities().borrows {
            let message =
                format!("the SSH key of this cluster's machines is missing from {}", self.state.path("").display());
            return Err(Refusal::new(
                RULE,
                message,
                "put `ssh-key` back; without it, the machines can only be destroyed",
            )
            .into());
        }
        let nodes = seen.cluster.iter().flat_map(|cluster| &cluster.nodes).filter(|_| self.has_tofu_state());
        let lost =
            nodes.filter(|(name, node)| node.ready && node.declared.is_some() && !seen.machines.contains_key(*name));
        match lost.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => Ok(()),
            names => Err(Refusal::new(
                RULE,
                format!(
                    "the cluster has the working nodes {names}, but their OpenTofu state is not here, so they would be made a second time"
                ),
                "get the state folder from whoever made them; to share it, give the provider a remote `backend`",
            ).into()),
        }
    }

    pub(crate) fn has_tofu_state(&self) -> bool {
        !self.is_external() && self.provider_kinds().iter().any(|kind| WITH_TOFU_STATE.contains(kind))
    }

    /// Takes the cluster's lease, if this run may change the cluster and that answers.
    pub(super) async fn acquire_lease(&self) -> Result<()> {
        if self.lock.is_none() || self.access.lease.borrow().is_some() {
            return Ok(());
        }
        // Whatever keeps the cluster from being reached is for the plan to report.
        let api = match self.external().await {
            Ok(Some(external)) => Api::connect(&fs_err::read_to_string(external.kubeconfig_file())?).await.ok(),
            Ok(None) => match self.observe_inventory().await {
                Ok(seen) => match self.reach_api_patiently(seen.running_control_planes()).await {
                    // A kubeconfig that is refused must not stand in the way of `destroy`.
                    Err(_) if self.has_own_distribution() => None,
                    reached => reached?,
                },
                Err(_) => None,
            },
            Err(_) => None,
        };
        let Some(api) = api else { return Ok(()) };
        match self.take_lease(&api).await {
            // It has gone since it answered, as when a killed run was deleting its machine.
            Err(error) if error.is::<GaveUp>() && !answers(&api).await => Ok(()),
            taken => taken,
        }
    }

    /// Takes the lease, or moves its renewal to the connection `api`.
    pub(crate) async fn take_lease(&self, api: &Api) -> Result<()> {
        self.access.require_lease()?;
        let name = match self.is_external() {
            true => format!("hullwright.{}.{}", self.project.spec.name, self.project.environment),
            false => "hullwright".to_owned(),
        };
        let lease = Lease::take(api, &name, &self.holder()?).await?;
        self.access.lease.replace(lease);
        Ok(())
    }

    /// The same for each run from this very state folder: its lock shows that the earlier ones have ended.
    fn holder(&self) -> Result<String> {
        let lock = self.state.path("lock");
        let (file, host) =
            (fs_err::metadata(&lock)?, rustix::system::uname().nodename().to_string_lossy().into_owned());
        let folder =
            engine::sha256(format!("{} {} {} {:?}", lock.display(), file.dev(), file.ino(), file.created().ok()));
        let user = ["SUDO_USER", "USER"].into_iter().find_map(|name| std::env::var(name).ok());
        Ok(format!("{}@{host} ({folder:.8})", user.as_deref().unwrap_or("somebody")))
    }
}
