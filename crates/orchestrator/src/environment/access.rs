//! Finding a way to the API server of a cluster of ours, wherever its control planes are by now.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use futures::future::join_all;
use model::{API_PORT, Instance, Membership};
use nodes::api::{Api, OUTAGE_LIMIT};
use programs::Host;
use project::Role;
use serde_json::{Value, json};
use system::Probe;

use super::Environment;
use super::identity::KUBECONFIG;
use super::secret_file::SecretFile;

fn parsed(kubeconfig: &str) -> Result<Value> {
    // The parser's own message may quote the file, keys included.
    Ok(yaml::parse_one(kubeconfig).ok().context("the cluster's kubeconfig is damaged")?.to_json())
}

fn server_of(kubeconfig: &Value) -> Option<SocketAddrV4> {
    kubeconfig.pointer("/clusters/0/cluster/server")?.as_str()?.strip_prefix("https://")?.parse().ok()
}

fn with_server(kubeconfig: &Value, settings: &Value) -> Result<String> {
    let mut kubeconfig = kubeconfig.clone();
    let cluster = kubeconfig.pointer_mut("/clusters/0/cluster").and_then(Value::as_object_mut);
    cluster.context("the kubeconfig has no cluster")?.extend(settings.as_object().cloned().unwrap_or_default());
    Ok(yaml::to_string(&kubeconfig)?)
}

pub(super) async fn answers(api: &Api) -> bool {
    matches!(api.probe().await, Ok(Probe::Ready(())))
}

impl Environment {
    /// A kubeconfig that works from here during this run, maybe through a tunnel.
    pub async fn working_kubeconfig(&self) -> Result<PathBuf> {
        if let Some(external) = self.external().await? {
            return Ok(external.kubeconfig_file());
        }
        let tunnels = self.access.tunnels.borrow();
        let tunnel = tunnels.last().filter(|_| !self.access.is_direct.get());
        Ok(tunnel.map_or_else(|| self.kubeconfig_file(), |(_, file)| file.path().to_owned()))
    }

    /// A connection to the cluster on the machines that the provider has now, if it answers.
    pub(crate) async fn find_api(&self) -> Result<Option<Api>> {
        self.reach_api_patiently(self.observe_inventory().await?.running_control_planes()).await
    }

    /// Repeats `look` until it finds the API server. None once that has been unavailable for [`OUTAGE_LIMIT`].
    pub(crate) async fn await_return<T>(&self, look: impl AsyncFn() -> Result<Option<T>>) -> Result<Option<T>> {
        let since = &self.access.missed_since;
        let is_missing = |found: &Result<Option<T>>| {
            if matches!(found, Ok(None)) && since.get().is_none() {
                since.set(Some(Instant::now()));
                let words = format!("the API server is unavailable; waiting up to {} s for it", OUTAGE_LIMIT.as_secs());
                self.events.progress("cluster").say(words);
            }
            matches!(found, Ok(None)) && since.get().is_some_and(|then| then.elapsed() < OUTAGE_LIMIT)
        };
        let found = api::retry(OUTAGE_LIMIT, || look(), is_missing).await?;
        Ok(found.inspect(|_| since.set(None)))
    }

    /// Whether the API server has been waited for, and has not come.
    pub fn misses_api(&self) -> bool {
        self.access.missed_since.get().is_some()
    }

    /// As [`Self::reach_api`], but waits for an API server that may be restarting.
    pub(crate) async fn reach_api_patiently(&self, running: Vec<Instance>) -> Result<Option<Api>> {
        let api = self.reach_api(running.clone()).await?;
        if api.is_some() || !self.may_come_back(&running).await {
            return Ok(api);
        }
        self.await_return(async || self.reach_api(running.clone()).await).await
    }

    /// Whether enough of the control planes are in order for the API server to return by itself.
    async fn may_come_back(&self, running: &[Instance]) -> bool {
        let is_in_order = async |found| {
            nodes::facts::gather(&self.host_of(found)).await.is_ok_and(|facts| {
                facts.membership == Membership::Member
                    && facts.kubelet_runs()
                    && !facts.exited().any(|exited| exited.keeps_api_down())
                    && facts.certificates_expire.is_none_or(|expiry| expiry > jiff::Timestamp::now())
            })
        };
        let in_order = join_all(running.iter().map(is_in_order)).await.into_iter().filter(|is| *is).count();
        let desired = self.project.machines().iter().filter(|machine| machine.role == Role::ControlPlane).count();
        in_order > desired.max(running.len()) / 2
    }

    /// A connection to the cluster of the `running` control planes, if it answers.
    pub(crate) async fn reach_api(&self, running: Vec<Instance>) -> Result<Option<Api>> {
        let last = self.access.api.borrow().clone();
        if let Some(api) = last
            && answers(&api).await
        {
            return Ok(Some(api));
        }
        if self.has_own_distribution() {
            return self.reach_own_distribution(&running).await;
        }
        if let Some(stored) = self.stored_kubeconfig()?.and_then(|stored| parsed(&stored).ok())
            && let Some(server) = server_of(&stored)
            && let Some(first) = running.first()
            && let Some(api) = self.attempt(&stored, server, Some(&self.host_of(first))).await?
        {
            return Ok(Some(api));
        }
        for control_plane in &running {
            if let Some(api) = self.adopt_kubeconfig(control_plane, None).await? {
                return Ok(Some(api));
            }
        }
        Ok(None)
    }

    /// The cluster that the state folder's kubeconfig leads to, whatever the provider says.
    pub(crate) async fn reach_remembered(&self) -> Result<Option<Api>> {
        let stored = self.stored_kubeconfig()?.and_then(|stored| parsed(&stored).ok());
        match stored.as_ref().and_then(|stored| Some((stored, server_of(stored)?))) {
            Some((stored, server)) => self.attempt(stored, server, None).await,
            None => Ok(None),
        }
    }

    /// Stores the `kubeconfig` of `control_plane`, which is read if none is given, if the cluster answers to it.
    pub(crate) async fn adopt_kubeconfig(
        &self,
        control_plane: &Instance,
        kubeconfig: Option<&str>,
    ) -> Result<Option<Api>> {
        let host = self.host_of(control_plane);
        let kubeconfig = match kubeconfig {
            Some(given) => parsed(given)?,
            None => match nodes::admin_kubeconfig(&host).await {
                Ok(read) => parsed(&read)?,
                Err(_) => return Ok(None),
            },
        };
        let own = control_plane.public.unwrap_or(control_plane.address);
        for address in
            self.project.spec.kubernetes.endpoint.filter(|_| control_plane.public.is_none()).into_iter().chain([own])
        {
            let server = SocketAddrV4::new(address, API_PORT);
            if let Some(api) = self.attempt(&kubeconfig, server, Some(&host)).await? {
                self.state
                    .write(KUBECONFIG, with_server(&kubeconfig, &json!({"server": format!("https://{server}")}))?)?;
                return Ok(Some(api));
            }
        }
        Ok(None)
    }

    pub(super) fn stored_server(&self) -> Option<SocketAddrV4> {
        server_of(&parsed(&self.stored_kubeconfig().ok()??).ok()?)
    }

    async fn attempt(&self, kubeconfig: &Value, server: SocketAddrV4, near: Option<&Host>) -> Result<Option<Api>> {
        let tunnel = match near {
            Some(host) => host.tunnel(server).await,
            None => Ok(None),
        };
        let Ok(tunnel) = tunnel else { return Ok(None) };
        let settings = match &tunnel {
            Some(tunnel) => json!({
                "server": format!("https://{}:{}", Ipv4Addr::LOCALHOST, tunnel.port()),
                "tls-server-name": "kubernetes",
            }),
            None => json!({"server": format!("https://{server}")}),
        };
        let kubeconfig = with_server(kubeconfig, &settings)?;
        let api = Api::connect(&kubeconfig).await?;
        if !answers(&api).await {
            return Ok(None);
        }
        if let Some(tunnel) = tunnel {
            self.access.tunnels.borrow_mut().push((tunnel, SecretFile::new(&kubeconfig)?));
        }
        self.access.api.replace(Some(api.clone()));
        Ok(Some(api))
    }
}
