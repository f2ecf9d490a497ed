//! Telling every node about all the others: the routes to their pods, and the firewall's list of them.

use std::collections::HashSet;

use anyhow::Result;
use model::{Firewall, Peer};

use crate::execute::executor::Executor;

impl Executor<'_> {
    /// The machine may be a new one under an old name, so it has been told nothing.
    pub(super) async fn note_set_up(&self, name: &str) {
        let mut peers = self.peers.lock().await;
        peers.set_up.insert(name.to_owned());
        peers.routes.reached.remove(name);
        peers.addresses.reached.remove(name);
    }

    /// The project's machines that answer and have a runtime, got one in this run, or need none of ours.
    fn listeners(&self, set_up: &HashSet<String>) -> Vec<&Peer> {
        let seen = self.seen.borrow();
        let listens = |Peer { name, .. }: &&Peer| {
            let is_set_up = set_up.contains(name) || self.topology.has_own_distribution();
            seen.facts(name).is_some_and(|facts| facts.cluster().is_some() || is_set_up)
        };
        self.topology.machines.iter().filter(listens).collect()
    }

    pub(super) async fn write_routes(&self) -> Result<()> {
        if !self.cluster()?.has_bridge() {
            return Ok(());
        }
        let mut peers = self.peers.lock().await;
        let (routes, machines) =
            (self.seen.borrow().routes(&self.seen.borrow().pod_ranges), self.listeners(&peers.set_up));
        let write = async |Peer { name, .. }: &Peer| {
            self.world.nodes.write_routes(&self.host(name)?, self.instance(name)?.address, &routes).await
        };
        peers.routes.send(&routes, machines, write).await.pop().map_or(Ok(()), |(_, error)| Err(error))
    }

    pub(super) async fn write_firewall(&self) -> Result<()> {
        let mut peers = self.peers.lock().await;
        let (addresses, mut machines) = (self.seen.borrow().peers(), self.listeners(&peers.set_up));
        machines.retain(|machine| self.filters_ports(machine));
        let rolled = self.rolled.borrow().clone();
        let write = async |Peer { name, role, ports, .. }: &Peer| {
            let firewall =
                Firewall { cluster: self.cluster()?, role: *role, ports: ports.as_deref(), peers: &addresses };
            self.world.nodes.write_rules(&self.host(name)?, firewall, &self.facts(name)?).await
        };
        let failures = peers.addresses.send(&addresses, machines, write).await;
        // One that is rebooted or replaced meanwhile gets its rules when it is back.
        failures
            .into_iter()
            .find(|(machine, _)| !rolled.contains(&*machine.name))
            .map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Gives one machine its rules, unless its facts show them.
    pub(super) async fn filter_ports(&self, name: &str) -> Result<()> {
        let Some(machine) = self.topology.machine(name).filter(|machine| self.filters_ports(machine)) else {
            return Ok(());
        };
        let _alone = self.peers.lock().await;
        let (facts, peers, nodes) = (self.facts(name)?, &self.seen.borrow().peers(), self.world.nodes);
        let firewall =
            Firewall { cluster: self.cluster()?, role: machine.role, ports: machine.ports.as_deref(), peers };
        if nodes.has_rules(firewall, &facts) {
            Ok(())
        } else {
            nodes.write_rules(&self.host(name)?, firewall, &facts).await
        }
    }

    /// A machine whose step fails stays on. It may lack nftables, and the step's own error says more than that one.
    pub(super) async fn filter_ports_of_failed(&self, name: &str) {
        let _ = self.filter_ports(name).await;
    }

    /// Whether the machine has rules, or should.
    fn filters_ports(&self, machine: &Peer) -> bool {
        let has_rules =
            || self.seen.borrow().facts(&machine.name).is_some_and(|facts| self.world.nodes.has_firewall(facts));
        self.topology.filters_ports && (machine.ports.is_some() || has_rules())
    }
}
