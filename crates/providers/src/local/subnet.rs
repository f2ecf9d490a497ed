//! Choosing the machines' addresses, so that they hide no network of this host.

use std::net::Ipv4Addr;

use anyhow::Result;
use engine::Finding;
use ipnet::Ipv4Net;
use yaml::path;

use super::Local;

const POOL: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 77, 0, 0), 16);

fn overlap(one: Ipv4Net, other: Ipv4Net) -> bool {
    one.contains(&other) || other.contains(&one)
}

impl Local {
    /// The cluster's subnet: the one it has, the one the project names, or a free one.
    pub(super) async fn choose_subnet(&self) -> Result<Result<Ipv4Net, Finding>> {
        let kubernetes = &self.context.project.spec.kubernetes;
        let mut taken = vec![
            (kubernetes.pods(), "the pod range".to_owned()),
            (kubernetes.services(), "the Service range".to_owned()),
        ];
        taken.extend(
            self.network()
                .other_routes()
                .await?
                .into_iter()
                .map(|(range, link)| (range, format!("this host's route through {link}"))),
        );
        // Without root no cluster's record can be read; `apply` has root, and looks again.
        let mut existing = None;
        if rustix::process::geteuid().is_root() {
            let others = self.records.others()?.into_iter();
            taken.extend(others.map(|other| (other.subnet, format!("the cluster of {}", other.folder.display()))));
            existing = self.records.cluster()?.map(|cluster| cluster.subnet);
        }
        let around_endpoint =
            kubernetes.endpoint.filter(|_| existing.is_none()).map(|one| Ipv4Net::new_assert(one, 24).trunc());
        let addresses = self.context.project.machines().len() + usize::from(kubernetes.endpoint.is_some());
        let chosen = choose(existing, self.settings.subnet.or(around_endpoint), addresses, &taken);
        if let Some((subnet, endpoint)) = chosen.as_ref().ok().zip(kubernetes.endpoint)
            && !subnet.hosts().skip(1).any(|address| address == endpoint)
        {
            let finding =
                Finding::error("address-range", format!("{endpoint} is no address for a machine of {subnet}"));
            let hint = format!("use a free one, such as {}", subnet.hosts().next_back().unwrap_or(endpoint));
            return Ok(Err(finding.hint(hint).at(self.context.project.locate(&path!["kubernetes", "endpoint"]))));
        }
        let place = self.context.locate(&["subnet"]);
        Ok(chosen.map_err(|(message, hint)| Finding::error("address-range", message).hint(hint).at(place)))
    }
}

fn choose(
    existing: Option<Ipv4Net>,
    wanted: Option<Ipv4Net>,
    machines: usize,
    taken: &[(Ipv4Net, String)],
) -> Result<Ipv4Net, (String, &'static str)> {
    let clash = |subnet| taken.iter().find(|(range, _)| overlap(*range, subnet));
    let subnet = match (existing, wanted) {
        (Some(existing), Some(wanted)) if existing != wanted => {
            return Err((
                format!("the machines are in {existing}, and cannot move to {wanted}"),
                "put it back, or run `hullwright destroy` first",
            ));
        }
        (Some(subnet), _) | (None, Some(subnet)) => subnet,
        (None, None) => {
            let free = POOL.subnets(24).into_iter().flatten().find(|subnet| clash(*subnet).is_none());
            free.ok_or_else(|| {
                (format!("no part of {POOL} is free for the machines"), "set the provider's `subnet` to a free range")
            })?
        }
    };
    if let Some((range, user)) = clash(subnet) {
        let hint = if existing.is_some() {
            "free that range, or run `hullwright destroy`"
        } else {
            "choose another `subnet`, or leave it out to get a free one"
        };
        return Err((format!("the machines' range {subnet} overlaps {range}, {user}"), hint));
    }
    // The first address is this host's.
    let room = subnet.hosts().count() - 1;
    if machines > room {
        return Err((format!("{subnet} has room for {room} of the {machines} machines"), "set a larger `subnet`"));
    }
    Ok(subnet)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn net(text: &str) -> Ipv4Net {
        text.parse().unwrap()
    }

    #[test]
    fn skips_what_is_taken() {
        let taken = [(net("10.77.0.0/23"), String::new()), (net("10.77.2.128/25"), String::new())];
        assert_eq!(choose(None, None, 3, &taken), Ok(net("10.77.3.0/24")));
    }

    #[test]
    fn refuses_a_clash_a_move_and_a_crowd() {
        let taken = [(net("10.0.0.0/8"), "the office".to_owned())];
        let (small, other) = (Some(net("192.0.2.0/29")), Some(net("192.0.2.8/29")));
        assert!(choose(None, None, 1, &taken).unwrap_err().0.contains("no part of"));
        assert!(choose(None, Some(net("10.1.0.0/24")), 1, &taken).unwrap_err().0.contains("the office"));
        assert!(choose(small, other, 1, &taken).unwrap_err().0.contains("cannot move"));
        assert!(choose(None, small, 6, &taken).unwrap_err().0.contains("room for 5"));
        assert_eq!(choose(small, None, 5, &taken).ok(), small);
    }
}
