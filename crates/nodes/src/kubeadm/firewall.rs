//! A pool's `ports`, enforced by nftables on its nodes.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::Result;
use ipnet::Ipv4Net;
use model::{API_PORT, ClusterSettings, Facts, Firewall};
use programs::Host;
use project::{Port, Role};

use super::script::{exclusively, run};
use crate::files::{self, FIREWALL, FIREWALL_RULES, FIREWALL_UNIT, File};

const TABLE: &str = "inet hullwright-ports";

/// Whether the machine has the rules that it should, or none if it should not.
pub fn is_current(firewall: Firewall<'_>, facts: &Facts) -> bool {
    match wanted_files(firewall, facts) {
        None => !is_present(facts),
        Some(files) => {
            facts.others.contains_key("filters")
                && !facts.stale.contains(FIREWALL)
                && !files.iter().any(|file| file.differs(facts))
        }
    }
}

/// Whether the machine has any rules of ours.
pub fn is_present(facts: &Facts) -> bool {
    facts.others.contains_key("filters")
        || [FIREWALL_RULES, FIREWALL_UNIT].iter().any(|file| facts.files.contains_key(*file))
}

/// Gives the machine its rules, now and after each boot, or takes them away.
pub async fn converge(host: &Host, firewall: Firewall<'_>, facts: &Facts) -> Result<()> {
    // No runtime of ours has brought it.
    if firewall.cluster.has_own_distribution() && firewall.ports.is_some() && facts.lacks.contains("nftables") {
        crate::os::install_packages(host, &["nftables"]).await?;
    }
    // The facts may be older than an earlier step's rules, so these are written even if they seem current.
    let script = match wanted_files(firewall, facts) {
        Some(wanted) => files::write_all(exclusively(), &wanted).call("load_firewall", &[]),
        None if is_present(facts) => exclusively().call("remove_firewall", &[]),
        None => return Ok(()),
    };
    // It may have to wait for kubeadm.
    run(host, "write the firewall", &script, 1200).await
}

fn wanted_files(firewall: Firewall<'_>, facts: &Facts) -> Option<[File; 2]> {
    let Firewall { cluster: ClusterSettings { pods, services, endpoint, .. }, role, ports, peers } = firewall;
    let connection = facts.other("connection").unwrap_or_default();
    let nodes = peers.iter().chain(endpoint).map(|address| Ipv4Net::from(*address));
    let cluster = set(nodes.chain([*pods]));
    let open: String =
        openings(ports?, role, connection).iter().map(|rule| format!("        {rule} accept\n")).collect();
    // A NodePort, host port or balancer's address is translated before either hook, so ports are matched as they were sent.
    let rules = format!(
        "table {TABLE}
delete table {TABLE}
table {TABLE} {{
    chain input {{
        type filter hook input priority filter - 10
        iifname lo accept
        meta l4proto {{ 1, 2, 58 }} accept comment \"ICMP and IGMP\"
        udp sport . udp dport {{ 67 . 68, 547 . 546 }} accept comment \"DHCP\"
        goto admit
    }}
    chain forward {{
        type filter hook forward priority filter - 10
        ct status dnat goto admit
        ip daddr {pods} goto admit
    }}
    chain admit {{
        ip saddr {cluster} accept
        ct state established,related accept
        ct original ip daddr {{ {pods}, {services} }} drop
{open}        drop
    }}
}}
"
    );
    // It follows nftables.service, which flushes all rules when it restarts or reloads.
    let unit = include_str!("installed/ports.service");
    Some([File::new(FIREWALL_RULES, rules, Some(FIREWALL)), File::new(FIREWALL_UNIT, unit, Some(FIREWALL))])
}

/// nftables refuses ranges that overlap.
fn set(ranges: impl IntoIterator<Item = Ipv4Net>) -> String {
    let merged: Vec<_> = Ipv4Net::aggregate(&ranges.into_iter().collect()).iter().map(ToString::to_string).collect();
    format!("{{ {} }}", merged.join(", "))
}

/// What is let in from outside. `connection` is sshd's account of ours: client, its port, server, its port.
fn openings(ports: &[Port], role: Role, connection: &str) -> BTreeSet<String> {
    let to = |protocol: &str, port: u16| format!("meta l4proto {protocol} ct original proto-dst {port}");
    let mut rules = BTreeSet::new();
    for Port { port, from } in ports {
        let sources = from.as_ref().map(|from| format!("ip saddr {} ", set(from.iter().copied()))).unwrap_or_default();
        rules.extend(["tcp", "udp"].map(|protocol| format!("{sources}{}", to(protocol, *port))));
    }
    let words: Vec<_> = connection.split(' ').collect();
    let client = words[0].split('%').next().and_then(|address| address.parse::<IpAddr>().ok());
    let ssh_port = words.get(3).and_then(|port| port.parse().ok()).unwrap_or(22);
    for own in [ssh_port].into_iter().chain((role == Role::ControlPlane).then_some(API_PORT)) {
        let listed: Vec<_> = ports.iter().filter(|listed| listed.port == own).collect();
        let admits = |address| {
            listed
                .iter()
                .any(|port| port.from.as_ref().is_none_or(|from| from.iter().any(|range| range.contains(&address))))
        };
        // Where the user has limited one of our own ports, only our own address is added.
        let sources = match client.filter(|_| !listed.is_empty()) {
            None => String::new(),
            Some(IpAddr::V4(client)) if admits(client) => continue,
            Some(IpAddr::V4(client)) => format!("ip saddr {client} "),
            Some(IpAddr::V6(client)) => format!("ip6 saddr {client} "),
        };
        rules.insert(sources + &to("tcp", own));
    }
    rules
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(ports: &[Port], role: Role, connection: &str) -> Vec<String> {
        let tcp = openings(ports, role, connection).into_iter().filter(|rule| rule.contains("tcp"));
        tcp.map(|rule| rule.replace("meta l4proto tcp ct original proto-dst ", "")).collect()
    }

    #[test]
    fn our_own_access_stays_open() {
        let office =
            |port| [Port { port, from: Some(vec!["192.0.2.0/24".parse().unwrap(), "192.0.2.9/32".parse().unwrap()]) }];
        assert_eq!(open(&[], Role::ControlPlane, "192.0.2.1 5 192.0.2.2 2222"), ["2222", "6443"]);
        assert_eq!(open(&office(22), Role::Worker, "192.0.2.1 5 192.0.2.2 22"), ["ip saddr { 192.0.2.0/24 } 22"]);
        assert_eq!(
            open(&office(6443), Role::ControlPlane, "198.51.100.1 5 192.0.2.2 22"),
            ["ip saddr 198.51.100.1 6443", "ip saddr { 192.0.2.0/24 } 6443", "22"]
        );
        assert_eq!(open(&office(22), Role::Worker, "fe80::1%eth0 5 fe80::2%eth0 22")[1], "ip6 saddr fe80::1 22");
    }
}
