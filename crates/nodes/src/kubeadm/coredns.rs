//! CoreDNS's configuration.

use model::Facts;

/// For a cluster whose control plane has these facts.
pub fn corefile(facts: &Facts) -> String {
    // CoreDNS does not start if it is told to forward and finds no server to forward to.
    let forward = if facts.has_resolver { "    forward . /etc/resolv.conf\n    loop\n" } else { "" };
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
