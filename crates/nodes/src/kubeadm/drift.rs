//! How a machine's facts differ from what kubeadm should have made of it. The planner asks this.

use std::net::Ipv4Addr;

use jiff::Timestamp;
use model::{Drift, Exited, Facts, Firewall, NodeSettings, Route, RuntimeDrift};
use project::RENEWAL_MARGIN;

use super::{Kubeadm, config, encryption, firewall, routes, runtime};
use crate::files::NETWORK;

impl Drift for Kubeadm {
    fn runtime(&self, node: &NodeSettings, facts: &Facts) -> RuntimeDrift {
        runtime::differences(node, facts)
    }

    fn control_plane(&self, node: &NodeSettings, facts: &Facts, now: Timestamp) -> Vec<String> {
        let changes = !self.has_settings(node, facts);
        let due = facts.certificates_expire.filter(|expiry| *expiry < now + RENEWAL_MARGIN);
        let renewal = due.map(|expiry| format!("renew its certificates, which expire on {}", expiry.strftime("%F")));
        let repair = facts
            .exited()
            .find(Exited::may_be_for_its_manifest)
            .map(|exited| format!("write its manifests, as {exited}"));
        changes.then(|| "its settings change".to_owned()).into_iter().chain(renewal).chain(repair).collect()
    }

    fn has_settings(&self, node: &NodeSettings, facts: &Facts) -> bool {
        config::is_current(node, facts)
    }

    /// For expired certificates, half a change of settings, or a manifest that its program refuses.
    fn needs_recovery(&self, facts: &Facts, now: Timestamp) -> bool {
        facts.certificates_expire.is_some_and(|expiry| expiry < now)
            || facts.other("control-plane").is_none_or(|digest| digest == config::UNKNOWN_DIGEST)
            || facts.exited().any(|exited| exited.may_be_for_its_manifest())
    }

    fn other_encryption<'a>(&self, facts: &'a Facts) -> Option<&'a str> {
        facts.other("encryption-in-use").filter(|file| !file.is_empty() && *file != encryption::FILE)
    }

    fn has_routes(&self, facts: &Facts, address: Ipv4Addr, all: &[Route]) -> bool {
        !routes::file(address, all).differs(facts) && !facts.stale.contains(NETWORK)
    }

    fn has_keys(&self, facts: &Facts, authorized_keys: &[String]) -> bool {
        !runtime::keys_file(authorized_keys).differs(facts)
    }

    fn has_firewall(&self, facts: &Facts) -> bool {
        firewall::is_present(facts)
    }

    fn has_rules(&self, firewall: Firewall<'_>, facts: &Facts) -> bool {
        firewall::is_current(firewall, facts)
    }

    fn corefile(&self, facts: &Facts) -> String {
        // CoreDNS does not start if it finds no server to forward to, and the node that it runs on may have none.
        let forward = match facts.resolvers.iter().find_map(|server| server.parse::<std::net::Ipv4Addr>().ok()) {
            Some(last) => {
                format!("    forward . /etc/resolv.conf {last} {{\n        policy sequential\n    }}\n    loop\n")
            }
            None if facts.resolvers.is_empty() => String::new(),
            None => "    forward . /etc/resolv.conf\n    loop\n".to_owned(),
        };
        format!(
            ".:53 {{
    errors
    health {{
        lameduck 5s
    }}
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {{
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }}
    prometheus :9153
{forward}    cache 5
    reload
    loadbalance
}}
"
        )
    }
}
