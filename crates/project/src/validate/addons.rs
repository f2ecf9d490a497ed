//! Checks add-ons.

use yaml::path;

use crate::problem::Problems;
use crate::{Addons, AddressRange, Credentials, Spec};

impl Spec {
    pub(crate) fn validate_addons(&self, machines: usize, problems: &mut Problems) {
        let Addons { metallb, proxmox_csi, flux, argocd, .. } = &self.addons;
        if let Some(metallb) = metallb {
            self.validate_addresses(&metallb.addresses, machines, problems);
        }
        if let Some(csi) = proxmox_csi.as_ref().filter(|csi| !csi.url.starts_with("https://")) {
            problems.add(&path!["addons", "proxmox-csi", "url"], format!("`{}` is not an https:// address", csi.url));
        }
        let flux = flux.as_ref().map(|flux| ("flux", &flux.workload, &flux.credentials));
        let argocd = argocd.as_ref().map(|argocd| ("argocd", &argocd.workload, &argocd.credentials));
        for (name, workload, credentials) in flux.into_iter().chain(argocd) {
            self.validate_controller(name, workload, credentials.as_ref(), problems);
        }
    }

    fn validate_addresses(&self, ranges: &[AddressRange], machines: usize, problems: &mut Problems) {
        let mut taken =
            vec![(self.kubernetes.pods().into(), "the pods"), (self.kubernetes.services().into(), "the Services")];
        if self.kubernetes.kubeconfig.is_some() {
            // The defaults say nothing about somebody else's cluster.
            taken.retain(|(range, _)| {
                self.kubernetes.written_ranges().any(|written| AddressRange::from(written) == *range)
            });
        }
        for (_, subnet) in self.local_subnets() {
            let ends = subnet.hosts().next().zip(subnet.hosts().nth(machines));
            taken.extend(ends.map(|(first, last)| (AddressRange { first, last }, "the host and the nodes")));
        }
        if ranges.is_empty() {
            problems.add(&path!["addons", "metallb", "addresses"], "MetalLB needs at least one range");
        }
        for (index, &range) in ranges.iter().enumerate() {
            if let Some((other, owner)) = taken.iter().find(|(other, _)| range.overlaps(*other)) {
                problems
                    .add(
                        &path!["addons", "metallb", "addresses", index],
                        format!("{range} overlaps {other}, the addresses of {owner}"),
                    )
                    .hint("choose addresses of the nodes' network that nothing else uses");
            }
            taken.push((range, "an earlier range"));
        }
    }

    fn validate_controller(
        &self,
        name: &str,
        workload: &str,
        credentials: Option<&Credentials>,
        problems: &mut Problems,
    ) {
        let entries = self
            .workloads
            .iter()
            .filter(|(_, entry)| if name == "flux" { &entry.flux } else { &entry.argocd }.is_some());
        if !entries.clone().any(|(entry, _)| entry == workload) {
            problems
                .add(
                    &path!["addons", name, "workload"],
                    format!("there is no workload `{workload}` with a `{name}` entry point"),
                )
                .suggest(workload, entries.map(|(entry, _)| entry.as_str()));
        }
        if self.repository.urls().is_empty() && (name == "flux" || credentials.is_some()) {
            problems
                .add(&path!["addons", name], "the controller has to be told where this repository is")
                .hint("set `repository` at the top of this file");
        }
        let given = credentials
            .map(|given| [&given.username, &given.password, &given.ssh_key, &given.known_hosts].map(Option::is_some));
        if given.is_some_and(|given| given != [true, true, false, false] && given != [false, false, true, true]) {
            problems.add(
                &path!["addons", name, "credentials"],
                "credentials are `username` and `password`, or `sshKey` and `knownHosts`",
            );
        }
    }
}
