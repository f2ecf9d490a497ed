//! Choosing a new VM's host and address.

use std::net::Ipv4Addr;

/// A machine's pool and host.
pub(super) type Place = (String, String);

/// The first of `hosts` with the fewest machines of `pool`, and among those with the fewest of the cluster.
pub(super) fn host<'a>(hosts: &'a [String], placed: &[Place], pool: &str) -> Option<&'a String> {
    hosts.iter().min_by_key(|host| {
        let there = || placed.iter().filter(|(_, its)| its == *host);
        (there().filter(|(its, _)| its == pool).count(), there().count())
    })
}

/// The first free one from `position` on, so that a machine that is replaced gets its address back.
pub(super) fn address<I: Iterator<Item = Ipv4Addr>>(
    usable: impl Fn() -> I,
    position: usize,
    taken: &[Ipv4Addr],
) -> Option<Ipv4Addr> {
    usable().skip(position).chain(usable()).find(|address| !taken.contains(address))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn each_pool_is_spread_evenly(hosts in 1..6usize, pools in prop::collection::vec("[abc]", 0..30)) {
            let hosts: Vec<_> = (0..hosts).map(|host| host.to_string()).collect();
            let mut placed = Vec::new();
            for pool in pools {
                placed.push((pool.clone(), host(&hosts, &placed, &pool).unwrap().clone()));
                let counts = hosts.iter().map(|host| placed.iter().filter(|place| (&place.0, &place.1) == (&pool, host)).count());
                prop_assert!(counts.clone().max().unwrap() - counts.min().unwrap() <= 1);
            }
        }

        #[test]
        fn every_address_is_handed_out_once(size in 0..20u8, positions in prop::collection::vec(0..30usize, 20)) {
            let usable = || (0..size).map(|last| Ipv4Addr::new(192, 0, 2, last));
            let mut taken = Vec::new();
            for position in positions {
                taken.extend(address(usable, position, &taken));
            }
            taken.sort();
            prop_assert_eq!(taken, usable().collect::<Vec<_>>());
        }
    }
}
