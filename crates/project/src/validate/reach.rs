//! Checks that the machines of different providers can reach each other, as far as the file tells.

use indexmap::IndexMap;
use yaml::path;

use crate::problem::Problems;
use crate::{LocalProvider, Machine, Provider, Spec};

/// Why `one` cannot be in a cluster with `other`, and the way out.
fn obstacle(one: &Provider, other: &Provider) -> Option<(String, &'static str)> {
    const SAME: &str = "give these pools the same provider";
    let kind = one.kind();
    Some(match (one, other) {
        (Provider::Aws(_) | Provider::Azure(_), _) => {
            (format!("`{kind}` machines are in a network of their own"), SAME)
        }
        (Provider::Multipass(_), _) => ("`multipass` machines are behind this host's NAT".to_owned(), SAME),
        _ if kind == other.kind() => (format!("a cluster can have only one `{kind}` provider"), SAME),
        (Provider::Maas(_), Provider::Module(_)) => ("a cluster can have only one that OpenTofu runs".to_owned(), SAME),
        (Provider::Local(LocalProvider { bridge: Some(_), subnet: Some(_), .. }), Provider::Ssh(_)) => return None,
        (Provider::Local(_), _) => (
            "only this host reaches `local` machines".to_owned(),
            "give these pools the same provider; `ssh` hosts can join if the `local` one has a `bridge` and a `subnet`",
        ),
        _ => return None,
    })
}

impl Spec {
    pub(super) fn validate_reach(&self, machines: &[Machine], problems: &mut Problems) {
        let mut firsts = IndexMap::new();
        machines.iter().for_each(|machine| _ = firsts.entry(&machine.provider).or_insert(&machine.pool));
        let used: Vec<_> = firsts.iter().filter_map(|(name, pool)| Some((self.provider(name)?, *pool))).collect();
        for (place, (provider, pool)) in used.iter().enumerate() {
            let refused = used[..place].iter().find_map(|(earlier, other)| {
                Some((obstacle(provider, earlier).or_else(|| obstacle(earlier, provider))?, other))
            });
            if let Some(((why, hint), other)) = refused {
                let message = format!("its machines cannot be in one cluster with those of `{other}`: {why}");
                return problems.add(&path!["machines", *pool, "provider"], message).hint(hint);
            }
        }
        let local = used.iter().find_map(|(it, _)| if let Provider::Local(local) = it { local.subnet } else { None });
        let Some(subnet) = local else { return };
        for Machine { pool, position, .. } in machines {
            let Some(hosts) = &self.machines[pool].hosts else { continue };
            let address = hosts[*position as usize].address;
            // The first address is this host's.
            if used.len() > 1 && !subnet.hosts().skip(1).any(|free| Some(free) == address) {
                problems
                    .add(&path!["machines", pool, "hosts", *position as usize], format!("`local` machines reach only {subnet}"))
                    .hint("give the host a further address from the end of that range, and write {host: HOST, address: ADDRESS}");
            }
        }
    }
}
