//! kubeadm's own add-ons: CoreDNS and kube-proxy.

use std::time::Duration;

use anyhow::Result;
use model::Facts;
use programs::Host;

use crate::files::EXCLUSIVELY;
use crate::kubeadm;

/// CoreDNS's configuration for a cluster whose control plane has these facts.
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

/// CoreDNS's objects, as the control plane's kubeadm would install them.
pub async fn dns_manifest(host: &Host) -> Result<String> {
    let print = format!("kubeadm init phase addon coredns --print-manifest --config {}", kubeadm::INIT_CONFIG);
    host.run("print CoreDNS's manifest", &print, Duration::from_secs(60)).await
}

/// Installs kube-proxy, or takes it to the version of the control plane.
pub async fn install_kube_proxy(host: &Host) -> Result<()> {
    let call = kubeadm::repeated(&format!("kubeadm init phase addon kube-proxy --config {}", kubeadm::INIT_CONFIG));
    host.run("install kube-proxy", &format!("{EXCLUSIVELY}{call}"), Duration::from_secs(1800)).await.map(drop)
}
