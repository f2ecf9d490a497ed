//! What the operations of one run share: the observation, which each keeps up to date for those that follow.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use model::{ClusterSettings, Facts, Instance, NodeSettings, NodeSpec, Observation, Route, Topology};
use nodes::Moment;
use programs::{Host, PARALLEL_HOSTS};
use tokio::sync::Mutex;

use super::World;
use super::broadcast::Broadcast;

pub(super) const API_LIMIT: Duration = Duration::from_secs(300);

pub(crate) struct Executor<'a> {
    pub world: World<'a>,
    pub seen: RefCell<Observation>,
    pub(super) topology: &'a Topology,
    /// Holding it keeps two steps from writing routes or rules at once.
    pub(super) peers: Mutex<Peers>,
    /// The machines that are still to be rebooted or replaced.
    pub(super) rolled: RefCell<HashSet<&'a str>>,
    /// The machines that got their first runtime in this run, and on which no join can have begun yet.
    pub untouched: RefCell<HashSet<String>>,
    /// Whether kube-proxy has been seen to keep up since an API server was last away. Of an earlier run, nothing is known.
    pub(super) routing_is_current: Cell<bool>,
    /// Held while that is found out.
    pub(super) probing: Mutex<()>,
}

/// What this run has told which machines about the others.
#[derive(Default)]
pub(super) struct Peers {
    /// The machines whose runtime it has set up.
    pub set_up: HashSet<String>,
    pub routes: Broadcast<Vec<Route>>,
    pub addresses: Broadcast<Vec<Ipv4Addr>>,
}

/// Does `work` for each of `hosts`, with a bounded number of logins at once.
pub(crate) async fn on_each<'a, T, F>(hosts: &'a [T], work: impl Fn(&'a T) -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    stream::iter(hosts).map(work).buffer_unordered(PARALLEL_HOSTS).try_collect().await
}

impl<'a> Executor<'a> {
    pub fn new(world: World<'a>, topology: &'a Topology, mut seen: Observation) -> Self {
        seen.pod_ranges.extend(topology.machines.iter().filter_map(|peer| Some((peer.name.clone(), peer.pod_range?))));
        let rolled = topology.machines.iter().filter(|peer| peer.is_rolled).map(|peer| peer.name.as_str());
        Self {
            world,
            topology,
            seen: RefCell::new(seen),
            peers: Mutex::default(),
            rolled: RefCell::new(rolled.collect()),
            untouched: RefCell::default(),
            routing_is_current: Cell::default(),
            probing: Mutex::default(),
        }
    }

    pub(super) fn cluster(&self) -> Result<&ClusterSettings> {
        self.topology.cluster.as_ref().context("the plan has no cluster of ours")
    }

    pub(super) fn instance(&self, name: &str) -> Result<Instance> {
        Ok(self.seen.borrow().machines.get(name).with_context(|| format!("{name} does not exist"))?.instance.clone())
    }

    pub(super) fn host(&self, name: &str) -> Result<Host> {
        Ok(self.world.machines.host(&self.instance(name)?))
    }

    /// `spec` with its machine's addresses. Its pod range stays that machine's, whatever else comes and goes in this run.
    pub(super) fn settings(&self, spec: &NodeSpec) -> Result<NodeSettings> {
        let (name, mut seen) = (&spec.machine.name, self.seen.borrow_mut());
        seen.pod_ranges.insert(name.clone(), spec.pod_range);
        seen.settings(spec.clone()).with_context(|| format!("{name} does not exist"))
    }

    pub(super) fn facts(&self, name: &str) -> Result<Facts> {
        self.seen.borrow().facts(name).cloned().with_context(|| format!("{name} has not answered"))
    }

    pub async fn refresh_facts(&self, name: &str) -> Result<Facts> {
        self.note_facts(name, self.world.nodes.facts(&self.host(name)?, Moment::Now).await?)
    }

    pub(super) fn note_facts(&self, name: &str, facts: Facts) -> Result<Facts> {
        let instance = self.instance(name)?;
        self.seen.borrow_mut().see(instance, Ok(facts.clone()));
        Ok(facts)
    }

    /// The control planes that have formed and answer.
    pub(super) fn control_planes(&self) -> Vec<(Host, Facts)> {
        let seen = self.seen.borrow();
        seen.answering_control_planes().map(|(one, facts)| (self.world.machines.host(one), facts.clone())).collect()
    }

    /// A control plane to run commands on: a healthy one, and if possible one that stays and is not `busy`.
    pub(super) fn control_plane(&self, busy: &str) -> Result<Host> {
        let seen = self.seen.borrow();
        let is_healthy = |address| {
            seen.etcd
                .as_ref()
                .is_none_or(|all| all.iter().any(|member| member.healthy && member.address == Some(address)))
        };
        let best = seen.answering_control_planes().min_by_key(|(Instance { tags, address, .. }, _)| {
            (!is_healthy(*address), tags.name == busy, self.topology.machine(&tags.name).is_none())
        });
        Ok(self.world.machines.host(best.context("no control plane answers")?.0))
    }
}
