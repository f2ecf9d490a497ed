//! Whether a control plane's settings, certificates and manifests are as they should be.

use jiff::Timestamp;
use model::{Exited, Facts, Membership, NodeSettings};
use project::{RENEWAL_MARGIN, Role};

use super::config;

/// Stands for the digest of settings that have not been seen to work.
pub const UNKNOWN: &str = "unknown";

/// Why it must be reconfigured at the time `now`, in words.
pub fn differences(node: &NodeSettings, facts: &Facts, now: Timestamp) -> Vec<String> {
    let changes = !is_current(node, facts);
    let due = facts.certificates_expire.filter(|expiry| *expiry < now + RENEWAL_MARGIN);
    let renewal = due.map(|expiry| format!("renew its certificates, which expire on {}", expiry.strftime("%F")));
    let repair =
        facts.exited().find(Exited::may_be_for_its_manifest).map(|exited| format!("write its manifests, as {exited}"));
    changes.then(|| "its settings change".to_owned()).into_iter().chain(renewal).chain(repair).collect()
}

/// Whether it has the project's settings.
pub fn is_current(node: &NodeSettings, facts: &Facts) -> bool {
    facts.other("control-plane") == Some(&config::settings_digest(node))
}

/// Whether it may be down for something that a recovery fixes: expired certificates, half a change of settings, or a
/// manifest that its program refuses.
pub fn needs_recovery(facts: &Facts, now: Timestamp) -> bool {
    facts.certificates_expire.is_some_and(|expiry| expiry < now)
        || facts.other("control-plane").is_none_or(|digest| digest == UNKNOWN)
        || facts.exited().any(|exited| exited.may_be_for_its_manifest())
}

/// The static pods that the node should have, and whose manifests are gone.
pub fn lacking_manifests<'a>(node: &NodeSettings, facts: &'a Facts) -> &'a [String] {
    let has_any = node.machine.role == Role::ControlPlane && facts.membership == Membership::Member;
    if has_any { facts.all("no-manifest") } else { &[] }
}
