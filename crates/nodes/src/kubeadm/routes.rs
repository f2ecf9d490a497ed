//! The built-in pod network: a bridge on each node, and a route to each other node's pods.

use std::net::Ipv4Addr;

use model::{NodeSettings, Route};
use serde_json::json;

use crate::files::{self, File, NETWORK};

/// The routes of the node at the address `own` to the others among `all`.
pub fn file(own: Ipv4Addr, all: &[Route]) -> File {
    let mut lines: Vec<_> =
        all.iter().filter(|(_, node)| *node != own).map(|(range, node)| format!("{range} {node}\n")).collect();
    lines.sort();
    File::new(files::ROUTES, lines.concat(), Some(NETWORK))
}

/// The files that do not depend on other nodes.
pub fn node_files(node: &NodeSettings) -> [File; 2] {
    let plugins = json!({
        // The newest that the plugins of Ubuntu 22.04 speak.
        "cniVersion": "0.4.0",
        "name": "hullwright",
        "plugins": [
            {
                "type": "bridge",
                "bridge": "cni0",
                "isDefaultGateway": true,
                "hairpinMode": true,
                "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam", "ranges": [[{"subnet": node.pod_range}]]},
            },
            {"type": "portmap", "capabilities": {"portMappings": true}},
        ],
    });
    let pods = node.cluster.pods;
    let rules = format!(
        "table ip hullwright
delete table ip hullwright
table ip hullwright {{
    chain postrouting {{
        type nat hook postrouting priority srcnat + 10
        ip saddr {pods} ip daddr != {pods} masquerade
        # Without br_netfilter, a Service's reply from a pod on the same bridge would bypass the translation.
        iifname cni0 oifname cni0 ct status dnat masquerade
    }}
}}
"
    );
    [
        File::new(files::CNI_CONFIG, format!("{plugins:#}\n"), None),
        File::new(files::NETWORK_RULES, rules, Some(NETWORK)),
    ]
}
