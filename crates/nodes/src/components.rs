//! The kubelet and a control plane's static pods: whether they run, and the words that one has exited with.

use model::{Facts, Membership, NodeSettings};
use project::Role;

use crate::{control_plane, encryption, kubeadm};

pub(crate) const FUNCTIONS: &str = include_str!("node/components.sh");
/// The static pods that the node should have, and whose manifests are gone.
pub(crate) fn lacking_manifests<'a>(node: &NodeSettings, facts: &'a Facts) -> &'a [String] {
    let has_any = node.machine.role == Role::ControlPlane && facts.membership == Membership::Member;
    if has_any { facts.all("no-manifest") } else { &[] }
}

/// Commands that write the [`lacking_manifests`], for the version that the node has.
pub(crate) fn restore_manifests(node: &NodeSettings, facts: &Facts) -> String {
    let lacking = lacking_manifests(node, facts);
    if lacking.is_empty() {
        return String::new();
    }
    let mut present = node.clone();
    present.spec.cluster.version = facts.version.clone().unwrap_or(node.cluster.version.clone());
    let mut script = kubeadm::write_init(&present, facts) + &encryption::prepare_for_clusters_settings(node);
    if !control_plane::is_current(node, facts) {
        script += &control_plane::note_unknown_settings();
    }
    for name in lacking {
        let phase = match name.strip_prefix("kube-") {
            Some(component) => format!("control-plane {}", shell_words::quote(component)),
            None => {
                script += FUNCTIONS;
                script += "has_etcd_data ||
                    { echo 'etcd has lost its manifest and its data: replace this machine, or `restore` a backup' >&2; exit 1; }\n";
                "etcd local".to_owned()
            }
        };
        script += &kubeadm::logged(&format!("kubeadm init phase {phase} --config {}", kubeadm::INIT_CONFIG));
    }
    script
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_that_waiting_does_not_mend_are_final() {
        let final_words = |log: &str| {
            let script = format!("set -euo pipefail\n{FUNCTIONS}\nfinal_words <<<\"$0\"");
            let ran = std::process::Command::new("bash").args(["-c", &script, log]).output().unwrap();
            assert!(ran.status.success());
            String::from_utf8(ran.stdout).unwrap().trim().to_owned()
        };
        let failed =
            |why: &str| format!("I1231 starting\nE1231 10:00:00.1 1 run.go:72] \"command failed\" err=\"{why}\"");
        for flag in
            ["Error: unknown flag: --leader-elect-lease", r#"Error: invalid argument "30" for "--request-timeout""#]
        {
            assert_eq!(final_words(flag), flag);
        }
        assert_eq!(final_words(&failed("jwt: Forbidden: not here")), "\"jwt: Forbidden: not here\"");
        assert_eq!(
            final_words("flag provided but not defined: -x\nUsage:\n  etcd"),
            "flag provided but not defined: -x"
        );
        assert_eq!(final_words(&failed("unknown authorization mode")), "\"unknown authorization mode\"");
        for passing in [
            "F1231 10:00:00.1 1 instance.go:232] Error creating leases: context deadline exceeded".to_owned(),
            "E1231 10:00:00.1 1 reflector.go:205] \"Failed to watch\"".to_owned(),
            failed("listen tcp 127.0.0.1:10259: bind: address already in use"),
            "F1231 10:00:00.1 1 hooks.go:204] PostStartHook \"start-service-ip-repair-controllers\" failed".to_owned(),
            r#"{"level":"fatal","error":"listen tcp 192.0.2.1:2380: bind: cannot assign requested address"}"#
                .to_owned(),
            failed("finished without leader elect"),
        ] {
            assert_eq!(final_words(&passing), "");
        }
    }
}
