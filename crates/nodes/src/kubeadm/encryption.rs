//! Secrets in etcd, encrypted by the API servers with a key that only the control planes and backups hold.
//!
//! A new cluster writes with the key from the start. One that exists gets it in two rounds, so that no API server
//! writes what another cannot read: each learns to read with it when it is reconfigured, and then all write with it.

use model::Overrides;
use serde_json::{Value, json};

pub const ARGUMENT: &str = Overrides::ENCRYPTION;
/// Among the cluster's keys, which kubeadm mounts into the API server's pod.
pub const FILE: &str = "/etc/kubernetes/pki/encryption.yaml";

/// What the API server's `extraArgs` need.
pub fn arguments(overrides: &Overrides) -> Vec<Value> {
    let ours = [(ARGUMENT.to_owned(), FILE), (format!("{ARGUMENT}-automatic-reload"), "true")];
    let ours = ours.into_iter().filter(|_| overrides.own_encryption().is_none());
    ours.map(|(name, value)| json!({"name": name, "value": value})).collect()
}

/// Where the node has the file that the API server's pod sees as `in_pod`.
pub fn path_on_node(overrides: &Overrides, in_pod: &str) -> String {
    let volumes = overrides.kubeadm.get("apiServer").and_then(|server| server["extraVolumes"].as_array());
    let on_node = |volume: &Value| {
        let below = in_pod.strip_prefix(volume["mountPath"].as_str()?.trim_end_matches('/'))?;
        let top = volume["hostPath"].as_str().filter(|_| below.is_empty() || below.starts_with('/'))?;
        Some(format!("{top}{below}"))
    };
    volumes.into_iter().flatten().find_map(on_node).unwrap_or_else(|| in_pod.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubernetes(api_server: Value) -> Overrides {
        Overrides { kubeadm: [("apiServer".to_owned(), api_server)].into_iter().collect(), ..Overrides::default() }
    }

    #[test]
    fn the_users_own_configuration_takes_the_place_of_ours() {
        let other = kubernetes(json!({"extraArgs": [{"name": "v", "value": "2"}]}));
        assert_eq!(arguments(&other)[0], json!({"name": ARGUMENT, "value": FILE}));
        let own = kubernetes(json!({
            "extraArgs": [{"name": ARGUMENT, "value": "/etc/enc/kms.yaml"}],
            "extraVolumes": [{"mountPath": "/etc/en", "hostPath": "/no"}, {"mountPath": "/etc/enc/", "hostPath": "/srv/keys"}],
        }));
        assert!(arguments(&own).is_empty());
        assert_eq!(path_on_node(&own, own.own_encryption().unwrap()), "/srv/keys/kms.yaml");
    }
}
