//! The steps that turn machines into a cluster.

use engine::Action;
use model::{ClusterSettings, Facts, Firewall, Membership, RuntimeDrift, Step, Target};
use project::{Machine, Port, Role};

use crate::Planner;

const UP_TO_DATE: &str = "up to date";
const ONCE_UP: &str = "known once the machine is up";

impl Planner<'_> {
    pub(crate) fn runtime_work(&self, machine: &Machine, facts: &Facts) -> RuntimeDrift {
        let compare = || match self.settings(machine) {
            _ if self.has_own_distribution() => RuntimeDrift::default(),
            Some(settings) => self.desired.drift.runtime(&settings, facts),
            None => RuntimeDrift { work: vec!["assign it a pod CIDR".to_owned()], is_risky: false },
        };
        self.runtime_drift.borrow_mut().entry(machine.name.clone()).or_insert_with(compare).clone()
    }

    /// Whether its steps have to wait for machines to come up. An upgrade waits for all of them.
    fn is_undecided(&self, machine: &Machine) -> bool {
        self.is_unknown(machine) || (self.outdated(machine).is_some() && !self.upgrades())
    }

    pub(crate) fn runtime(&self, machine: &Machine) -> Step {
        let id = Target::Runtime(&machine.name);
        let step = match self.settled_facts(machine) {
            _ if self.is_undecided(machine) => Step::new(id, Action::Deferred, ONCE_UP),
            Some(facts) if facts.cluster().is_some() => match self.runtime_work(machine, facts).work {
                work if work.is_empty() => Step::new(id, Action::None, UP_TO_DATE),
                work => Step::new(id, Action::Update, work.join(", ")),
            },
            _ => Step::new(id, Action::Create, format!("containerd and Kubernetes {}", self.version())),
        };
        // A free part of the pod range can be chosen only when every other machine has said which it holds.
        let holds_range = |machine: &Machine| self.seen.pod_ranges.contains_key(&machine.name);
        let others = self.machines().filter(|_| !holds_range(machine));
        let silent = others.filter(|other| !holds_range(other) && self.is_unknown(other) && !self.is_rolled(other));
        step.needs(silent.chain([machine]).map(|machine| Target::Machine(&machine.name)))
    }

    /// With the built-in network, a node is Ready as soon as it has joined, and one step does both.
    pub(crate) fn node(&self, machine: &Machine) -> Step {
        let (id, join) = (Target::Node(&machine.name), self.join(machine));
        match self.desired.network_unit() {
            None => Step { id: id.into(), ..join },
            Some(network) => {
                let reason = if matches!(join.action, Action::None | Action::Deferred) {
                    &join.reason
                } else {
                    "wait until it is Ready"
                };
                Step::new(id, join.action, reason).needs([join.id, network])
            }
        }
    }

    pub(crate) fn nodes(&self) -> Step {
        let all = self.machines().map(|machine| Target::Node(&machine.name));
        Step::new(Target::Nodes, Action::None, "stands for all nodes").needs(all)
    }

    pub(crate) fn join(&self, machine: &Machine) -> Step {
        if self.has_own_distribution() {
            return self.awaited_join(machine);
        }
        let founds = self.seen.control_plane().is_none()
            && self.first_control_plane().is_some_and(|one| one.name == machine.name);
        let step = |action, reason: &str| Step::new(Target::Join(&machine.name), action, reason);
        let step = match (self.member_facts(machine), self.settled_facts(machine)) {
            _ if self.is_undecided(machine) => step(Action::Deferred, ONCE_UP),
            (Some(facts), _) => match self.node_trouble(machine, facts) {
                Some(reason) => step(Action::Update, &reason),
                None => step(Action::None, "Ready"),
            },
            _ if founds => step(Action::Create, "the first control plane's own node"),
            (_, Some(facts)) if facts.membership != Membership::Outside => {
                step(Action::Create, "kubeadm join, after a reset if the last one failed")
            }
            _ if machine.role == Role::ControlPlane => step(Action::Create, "kubeadm join, as a member of etcd"),
            _ => step(Action::Create, "kubeadm join"),
        };
        step.needs([Target::Runtime(&machine.name), Target::Cluster]).needs(self.kubeadm_steps(machine))
    }

    fn node_trouble(&self, machine: &Machine, facts: &Facts) -> Option<String> {
        if facts.has_expired_kubelet() {
            return Some("renew its kubelet's certificate, which has expired".to_owned());
        }
        let wait = "wait until it is Ready";
        let (Some(cluster), Some(settings)) = (&self.seen.cluster, self.settings(machine)) else {
            return Some(wait.to_owned());
        };
        let Some(node) = cluster.nodes.get(&machine.name) else {
            return Some("restart the kubelet, because the cluster does not know the node".to_owned());
        };
        let metadata = settings.metadata.differences(&node.metadata, node.declared.as_ref()).join(", ");
        let is_touched = self.reboots(machine) || !self.kubeadm_steps(machine).is_empty();
        let idle = facts.idle_static_pods().first().map(|name| format!("wait until {name} runs")).unwrap_or_default();
        let troubles = [
            (!facts.kubelet_runs(), "start the kubelet"),
            (!metadata.is_empty(), &metadata),
            (node.drained, "uncordon it after an interrupted drain"),
            (node.pod_range.is_none() && !self.is_adopted(), "set its podCIDR"),
            (is_touched || !node.is_ready_with(facts) || !cluster.kube_proxy_lacks.is_empty(), wait),
            (!idle.is_empty(), &idle),
            (!self.runtime_work(machine, facts).work.is_empty(), "see that it is still Ready"),
        ];
        troubles.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason.to_owned())
    }

    pub(crate) fn bridge(&self) -> Step {
        let routes = self.seen.routes(self.pod_ranges());
        let has_routes = |machine: &Machine| {
            let address = self.seen.machines.get(&machine.name).map(|seen| seen.instance.address);
            self.settled_facts(machine)
                .zip(address)
                .is_some_and(|(facts, address)| self.desired.drift.has_routes(facts, address, &routes))
        };
        let (action, reason) = if self.seen.control_plane().is_none() {
            (Action::Create, "routes between the nodes' pods")
        } else if self.machines().any(|machine| self.is_unknown(machine)) {
            (Action::Deferred, "known once the machines are up")
        } else if self.machines().all(has_routes) {
            (Action::None, UP_TO_DATE)
        } else {
            (Action::Update, "routes to the nodes that changed")
        };
        Step::new(Target::Bridge, action, reason).needs(self.machines().map(|machine| Target::Runtime(&machine.name)))
    }

    pub(crate) fn ports(&self, machine: &Machine) -> Option<&[Port]> {
        self.desired.project.spec.machines.get(&machine.pool)?.ports.as_deref()
    }

    /// Whether any node filters ports, or should.
    pub(crate) fn has_firewall(&self) -> bool {
        let has_rules =
            |name: &String| self.seen.facts(name).is_some_and(|facts| self.desired.drift.has_firewall(facts));
        !self.desired.capabilities.filters_ports
            && (self.desired.project.spec.machines.values().any(|pool| pool.ports.is_some())
                || self.seen.machines.keys().any(has_rules))
    }

    /// It waits for no other machine, or one that fails would leave all open. One that comes up later closes in its own step.
    pub(crate) fn firewall(&self) -> Step {
        let (cluster, peers) = (&ClusterSettings::of(&self.desired.project), self.seen.peers());
        let is_current = |machine: &Machine| {
            let firewall = Firewall { cluster, role: machine.role, ports: self.ports(machine), peers: &peers };
            self.settled_facts(machine).is_some_and(|facts| self.desired.drift.has_rules(firewall, facts))
        };
        let step = |action, reason| Step::new(Target::Firewall, action, reason);
        if self.seen.control_plane().is_none() {
            let first_control_plane = self.first_control_plane().map(|first| match self.has_own_distribution() {
                true => Target::Machine(&first.name),
                false => Target::Runtime(&first.name),
            });
            step(Action::Create, "close all but the pools' ports").needs(first_control_plane)
        } else if self.machines().all(|machine| self.is_unknown(machine) || is_current(machine)) {
            step(Action::None, UP_TO_DATE)
        } else {
            step(Action::Update, "the ports or the nodes change").needs([self.provider_id()])
        }
    }

    pub(crate) fn dns(&self) -> Step {
        if self.is_adopted() {
            return self.adopted_addons();
        }
        let restarts = self.machines().any(|machine| self.is_unknown(machine));
        // The provider decides which name servers the machines have.
        let unsettled = restarts || self.provider().action != Action::None;
        // It is written for whichever of them is asked.
        let known =
            self.desired.control_planes().filter_map(|machine| self.member_facts(machine)).filter(|_| !unsettled);
        let corefiles: Vec<_> = known.map(|facts| self.desired.drift.corefile(facts)).collect();
        let (action, reason) =
            match (self.seen.control_plane(), self.seen.cluster.as_ref().filter(|_| !corefiles.is_empty())) {
                (None, _) => (Action::Create, "cluster DNS"),
                (_, None) => (Action::Deferred, "known once the cluster is up"),
                (_, Some(cluster)) => match &cluster.dns {
                    None => (Action::Create, "cluster DNS"),
                    Some(dns) if !dns.is_whole => (Action::Update, "one of its objects is gone"),
                    Some(dns) if !corefiles.contains(&dns.corefile) => (Action::Update, "its configuration changes"),
                    Some(dns) if dns.version != self.version().to_string() => {
                        (Action::Update, "it and kube-proxy follow Kubernetes' version")
                    }
                    Some(dns) if !dns.available => (Action::Update, "wait until it answers"),
                    Some(_) => (Action::None, UP_TO_DATE),
                },
            };
        // With the built-in network it starts on whichever node is Ready first. Later it waits for restarts to end.
        let awaits_nodes = self.seen.control_plane().is_some() || self.desired.network_unit().is_some();
        Step::new(Target::Dns, action, reason).needs(awaits_nodes.then_some(Target::Nodes)).needs([Target::Cluster])
    }
}
