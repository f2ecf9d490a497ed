//! The model as one run meets it: its calls take a random while, and the run can be killed at any of them.

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use model::Quorum;
use programs::Host;
use system::{Probe, wait_until};
use tokio_util::sync::CancellationToken;

use crate::state::{Cluster, Machine, State};

/// What the plan of a run has promised.
#[derive(Default)]
pub struct Promises {
    /// The machines that it says that it destroys.
    pub destroys: BTreeSet<String>,
    /// The workers that were available at its start, and stay.
    pub workers: BTreeSet<String>,
    pub max_unavailable: usize,
    /// Whether the whole cluster is destroyed or stopped.
    pub is_teardown: bool,
    /// Whether etcd has no member to spare before or after, so that a restart among two members may pause it.
    pub may_pause: bool,
}

pub struct Model {
    pub state: RefCell<State>,
    pub promises: Promises,
    pub random: RefCell<fastrand::Rng>,
    /// How many pauses are left until the run is killed.
    pub kill_in: Cell<usize>,
    pub killed: CancellationToken,
    pub is_connected: Cell<bool>,
}

impl Model {
    /// Lets other steps run. A run that is killed gets no further.
    pub async fn pause(&self) {
        let length = self.random.borrow_mut().u64(1..200);
        tokio::time::sleep(Duration::from_millis(length)).await;
        if self.kill_in.replace(self.kill_in.get().wrapping_sub(1)) == 0 {
            self.killed.cancel();
        }
        if self.killed.is_cancelled() {
            std::future::pending().await
        }
    }

    /// Makes one change, which a kill can come before or after, and checks what must always hold.
    pub async fn change<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.pause().await;
        let result = {
            let state = &mut *self.state.borrow_mut();
            let (had_quorum, result) = (state.has_quorum(), change(state));
            let Promises { workers, max_unavailable, is_teardown, may_pause, .. } = &self.promises;
            let members = Quorum::of(&state.members()).members;
            let is_pause = members == 1 || (*may_pause && members == 2 && state.control_planes().count() >= 2);
            let keeps_quorum = !had_quorum || state.has_quorum() || is_pause;
            assert!(keeps_quorum || *is_teardown, "etcd has lost its quorum");
            let ranges = Vec::from_iter(
                state
                    .machines
                    .values()
                    .filter(|machine| machine.answers())
                    .filter_map(|machine| machine.facts.pod_range()),
            );
            assert_eq!(ranges.len(), BTreeSet::from_iter(&ranges).len(), "two machines have one podCIDR");
            let unavailable = workers - &state.available_workers();
            assert!(unavailable.len() <= *max_unavailable, "{unavailable:?} are unavailable at once");
            result
        };
        self.pause().await;
        result
    }

    /// Changes a machine over SSH.
    pub async fn on<T>(&self, host: &Host, change: impl FnOnce(&mut Machine) -> T) -> Result<T> {
        self.change(|state| Ok(change(reach(state, host)?))).await
    }

    /// Takes a machine's kubelet and static pods away for a while.
    pub async fn restart(&self, host: &Host) -> Result<()> {
        self.on(host, |machine| (machine.is_restarting, machine.is_unverified) = (true, true)).await?;
        self.on(host, |machine| machine.is_restarting = false).await
    }

    pub async fn until(&self, what: &str, holds: impl Fn(&State) -> bool) -> Result<Ref<'_, State>> {
        self.pause().await;
        let look = async || Ok(Probe::of(holds(&self.state.borrow()).then_some(()).ok_or("it is not so")));
        wait_until(what, Duration::from_secs(20), look).await?;
        Ok(self.state.borrow())
    }

    /// As the real client, it waits for an API server that is away.
    pub async fn read(&self) -> Result<Ref<'_, State>> {
        ensure!(self.is_connected.get(), "the API server has not answered");
        self.until("the API server", State::has_quorum).await
    }

    pub async fn write<T>(&self, change: impl FnOnce(&mut Cluster) -> T) -> Result<T> {
        drop(self.read().await?);
        self.change(|state| Ok(change(state.cluster.as_mut().context("there is no cluster")?))).await
    }

    /// Pods may go with their node only if they have no other.
    pub fn require_drained(&self, state: &State, name: &str) {
        let cluster = state.cluster.as_ref().filter(|cluster| cluster.nodes.contains_key(name));
        let has_pods = state.machines.get(name).is_some_and(Machine::works)
            && cluster.is_some_and(|cluster| !cluster.evicted.contains(name));
        assert!(!has_pods || self.promises.workers.iter().all(|other| other == name), "{name} was not drained");
    }
}

pub fn reach<'a>(state: &'a mut State, host: &Host) -> Result<&'a mut Machine> {
    let is_it = |machine: &&mut Machine| machine.answers() && machine.instance.address == host.address;
    state.machines.get_mut(&host.name).filter(is_it).with_context(|| format!("cannot reach {}", host.name))
}
