//! Checks `kubernetes.distribution`, and the settings that go with one distribution alone.

use yaml::path;

use crate::problem::Problems;
use crate::{KubeconfigSource, Machine, Mirrors, Provider, Role, Spec};

impl Spec {
    pub(super) fn validate_distribution(&self, machines: &[Machine], problems: &mut Problems) {
        let (kubernetes, here) = (&self.kubernetes, path!["kubernetes", "distribution"]);
        if !kubernetes.has_own_distribution() {
            if kubernetes.kubeconfig.as_ref().is_some_and(|source| source.machine().is_some()) {
                problems
                    .add(&path!["kubernetes", "kubeconfig"], "`machine` is for a cluster that kubeadm does not form")
                    .hint("add `distribution: own`, or remove `kubeconfig`");
            }
            return;
        }
        self.refuse_kubeadm_settings(problems);
        if self.machines.is_empty() {
            return problems
                .add(&here, "there are no machines to form a cluster on")
                .hint("add `machines`; for a cluster that exists, keep `kubeconfig` alone");
        }
        self.validate_kubeconfig_on_machine(machines, problems);
        for (name, pool) in self.machines.iter().filter(|(_, pool)| pool.hosts.is_some()) {
            if pool.provider.as_ref().is_some_and(|it| matches!(self.provider(it), Some(Provider::Ssh(_)))) {
                problems
                    .add(
                        &path!["machines", name, "provider"],
                        "hullwright could not take your distribution off these hosts again",
                    )
                    .hint("form the cluster yourself, and name it with `kubernetes.kubeconfig` in place of `machines`");
            }
        }
        let filtered = self.machines.iter().find(|(_, pool)| pool.ports.is_some());
        if let Some((name, _)) = filtered.filter(|_| kubernetes.pod_cidr.is_none()) {
            problems
                .add(
                    &path!["machines", name, "ports"],
                    "the firewall would lock out pods, whose addresses are not known",
                )
                .hint("set `kubernetes.podCIDR` to the range that your distribution uses");
        }
    }

    fn refuse_kubeadm_settings(&self, problems: &mut Problems) {
        let kubernetes = &self.kubernetes;
        let settings = [
            ("network", kubernetes.network.as_deref() == Some("bridge")),
            ("artifacts", kubernetes.artifacts.is_some()),
            ("mirrors", kubernetes.mirrors != Mirrors::default()),
        ];
        let written = settings.into_iter().filter_map(|(key, is_written)| is_written.then_some(key));
        for key in written.chain(kubernetes.keys_for_kubeadm()) {
            let what = if key == "network" { "network: bridge" } else { key };
            problems
                .add(&path!["kubernetes", key], format!("`{what}` would have no effect with `distribution: own`"))
                .hint("remove it, and set this where your `userdata` or playbook forms the cluster");
        }
    }

    fn validate_kubeconfig_on_machine(&self, machines: &[Machine], problems: &mut Problems) {
        let key = |key: &str| path!["kubernetes", "kubeconfig", key];
        let source = self.kubernetes.kubeconfig.as_ref();
        let Some((source, name)) = source.and_then(|source| Some((source, source.machine()?))) else {
            return problems
                .add(
                    &path!["kubernetes", "kubeconfig"],
                    "with `distribution: own`, the kubeconfig comes from a machine",
                )
                .hint("set `kubeconfig` to {machine: NAME, file: PATH} or {machine: NAME, command: [PROGRAM, …]}");
        };
        match source.machine_among(machines) {
            Some(machine) if machine.role == Role::ControlPlane => {}
            Some(Machine { name, .. }) => {
                problems.add(&key("machine"), format!("{name} is a worker")).hint("name a control plane")
            }
            None => {
                let known = machines.iter().filter(|machine| machine.role == Role::ControlPlane);
                problems
                    .add(&key("machine"), format!("there is no machine `{name}`, and no pool of that name has one"))
                    .suggest(name, known.flat_map(|machine| [&*machine.name, &*machine.pool]));
            }
        }
        match source {
            KubeconfigSource::File { file, .. } if !file.is_absolute() => {
                problems.add(&key("file"), "a file on a machine needs an absolute path");
            }
            KubeconfigSource::Command { command, .. } if command.is_empty() => {
                problems.add(&key("command"), "the command is empty");
            }
            _ => {}
        }
    }
}
