//! Checks the static addresses of pools.

use std::collections::HashMap;

use yaml::path;

use crate::problem::Problems;
use crate::{Addresses, Pool, Spec};

impl Spec {
    /// Checks `addresses`, `gateway` and `dns` in the pools of `provider`.
    pub(crate) fn validate_static_addresses(&self, provider: &str, problems: &mut Problems) {
        let mut users = HashMap::new();
        for pool in self.machines.values() {
            pool.addresses.into_iter().for_each(|addresses| *users.entry(addresses).or_default() += pool.size());
        }
        for (name, pool) in self.pools_of(provider) {
            self.validate_addresses_of(name, pool, &users, problems);
        }
    }

    /// `users` has the number of machines in each range.
    fn validate_addresses_of(
        &self,
        name: &str,
        pool: &Pool,
        users: &HashMap<Addresses, usize>,
        problems: &mut Problems,
    ) {
        let key = |key: &str| path!["machines", name, key];
        let Some(addresses) = pool.addresses else {
            for written in [pool.gateway.map(|_| "gateway"), pool.dns.as_ref().map(|_| "dns")].into_iter().flatten() {
                problems.add(&key(written), format!("`{written}` comes from DHCP, as the pool has no `addresses`"));
            }
            return;
        };
        let network = addresses.network;
        match pool.gateway {
            None => {
                problems.add(&key("addresses"), "static addresses need a `gateway`").hint("add the router's address")
            }
            Some(gateway) if !network.contains(&gateway) => problems
                .add(&key("gateway"), format!("the gateway {gateway} is outside the machines' network {network}"))
                .hint("end `addresses` with the network's prefix length, such as /22"),
            Some(_) => {}
        }
        for (what, range) in [("podCIDR", self.kubernetes.pods()), ("serviceCIDR", self.kubernetes.services())] {
            if range.contains(&network) || network.contains(&range) {
                problems
                    .add(&key("addresses"), format!("the machines' network {network} overlaps {range}"))
                    .hint(format!("choose another `kubernetes.{what}`"));
            }
        }
        let is_within = |other: &Addresses| addresses.contains(other.first) && addresses.contains(other.last);
        let needed = users.iter().filter(|(other, _)| is_within(other)).map(|(_, machines)| machines).sum();
        let room = self.usable_addresses(pool).take(needed).count();
        if room < needed {
            problems
                .add(&key("addresses"), format!("this range has room for {room} of the {needed} machines that use it"))
                .hint("widen it; the gateway, name servers, `kubernetes.endpoint` and MetalLB's addresses are skipped");
        }
    }
}
