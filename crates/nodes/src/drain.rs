//! Evicting the pods of a node.

use std::time::Duration;

use anyhow::Result;
use programs::Host;

use crate::kubeadm::ADMIN_KUBECONFIG;

const DRAIN_SECONDS: u64 = 300;

/// Evicts the pods of the cordoned node `name`, within their PodDisruptionBudgets.
pub async fn drain(control_plane: &Host, name: &str) -> Result<()> {
    // kubectl gives up at the first connection that is reset, as one is when the endpoint or etcd's leader moves.
    let script = format!(
        r#"drain() {{
    kubectl --kubeconfig {ADMIN_KUBECONFIG} drain --ignore-daemonsets --delete-emptydir-data --force --timeout=$(({DRAIN_SECONDS} - SECONDS))s -- {name}
}}
tries=0
until said=$(drain 2>&1 >/dev/null); do
    # Only the failures that an API server was there for count.
    if kubectl --kubeconfig {ADMIN_KUBECONFIG} --request-timeout 5s get --raw /readyz &>/dev/null; then ((++tries)); fi
    ((tries < 10 && SECONDS + 10 < {DRAIN_SECONDS})) || {{ echo "$said" >&2; exit 1; }}
    sleep 3
done"#,
        name = shell_words::quote(name)
    );
    control_plane
        .run(&format!("kubectl drain {name}"), &script, Duration::from_secs(DRAIN_SECONDS + 60))
        .await
        .map(drop)
}
