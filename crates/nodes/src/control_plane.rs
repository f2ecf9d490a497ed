//! Changing the settings and certificates of a control plane that exists.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use model::{Exited, Facts, NodeSettings};
use programs::Host;
use project::RENEWAL_MARGIN;

use crate::components::FUNCTIONS;
use crate::encryption;
use crate::files::{self, EXCLUSIVELY};
use crate::kubeadm::{self, ADMIN_KUBECONFIG, INIT_CONFIG};

/// Stands for the digest of settings that have not been seen to work.
const UNKNOWN: &str = "unknown";
const LIMIT: Duration = Duration::from_secs(900);

/// What [`reconfigure`] is due for at the time `now`, in words.
pub fn differences(node: &NodeSettings, facts: &Facts, now: Timestamp) -> Vec<String> {
    let changes = !is_current(node, facts);
    let due = facts.certificates_expire.filter(|expiry| *expiry < now + RENEWAL_MARGIN);
    let renewal = due.map(|expiry| format!("renew its certificates, which expire on {}", expiry.strftime("%F")));
    let repair =
        facts.exited().find(Exited::may_be_for_its_manifest).map(|exited| format!("write its manifests, as {exited}"));
    changes.then(|| "its settings change".to_owned()).into_iter().chain(renewal).chain(repair).collect()
}

/// A command that records the settings that the control plane runs with.
pub(crate) fn note_settings(node: &NodeSettings) -> String {
    files::write("/etc/hullwright/control-plane", &kubeadm::settings_digest(node), "644")
}

pub(crate) fn note_unknown_settings() -> String {
    files::write("/etc/hullwright/control-plane", UNKNOWN, "644")
}

/// Whether it has the project's settings.
pub fn is_current(node: &NodeSettings, facts: &Facts) -> bool {
    facts.other("control-plane") == Some(&kubeadm::settings_digest(node))
}

/// Whether it may be down for something that [`recover`] mends: expired certificates, half a change of settings, or a
/// manifest that its program refuses.
pub fn needs_recovery(facts: &Facts, now: Timestamp) -> bool {
    facts.certificates_expire.is_some_and(|expiry| expiry < now)
        || facts.other("control-plane").is_none_or(|digest| digest == UNKNOWN)
        || facts.exited().any(|exited| exited.may_be_for_its_manifest())
}

/// Commands that give the SSH account a copy of the administrator's kubeconfig.
pub(crate) fn share_kubeconfig(host: &Host) -> String {
    format!(
        r#"{}install -d -m 700 -o "$account" "$home/.kube"
install -m 600 -o "$account" {ADMIN_KUBECONFIG} "$home/.kube/config"
"#,
        host.account_variables()
    )
}

fn change(node: &NodeSettings, facts: &Facts, verify: &str) -> String {
    let (config, script) = (kubeadm::write_init(node, facts), include_str!("node/reconfigure.sh"));
    // Until the end it has settings that nobody knows, so a run that is cut off leaves this step to be done.
    let unknown = "had=$(cat /etc/hullwright/control-plane 2>/dev/null || true)
rm -f /etc/hullwright/control-plane
trap '[ -d /etc/hullwright/before ] || [ -e /etc/hullwright/control-plane ] || printf %s \"$had\" >/etc/hullwright/control-plane' EXIT";
    let key = encryption::prepare(node);
    format!(
        "{EXCLUSIVELY}{FUNCTIONS}{config}{key}{unknown}\naddress={} verify={verify}\n{script}had={UNKNOWN}\n",
        node.address
    )
}

/// Restarts it with the project's settings and new certificates. If it does not come up, it gets its old ones back.
pub async fn reconfigure(host: &Host, node: &NodeSettings, facts: &Facts) -> Result<()> {
    let script = [change(node, facts, "yes"), publish(node), share_kubeconfig(host), note_settings(node)];
    host.run("reconfigure the control plane", &script.concat(), LIMIT).await.map(drop)
}

/// As [`reconfigure`] for a cluster that is down, where one control plane cannot come up before the others do.
pub async fn recover(host: &Host, node: &NodeSettings, facts: &Facts) -> Result<()> {
    host.run("recover the control plane", &change(node, facts, "no"), LIMIT).await.map(drop)
}

/// Joins and upgrades take the settings from the cluster.
fn publish(node: &NodeSettings) -> String {
    let upload =
        format!("kubeadm init phase upload-config kubeadm --config {INIT_CONFIG} --kubeconfig {ADMIN_KUBECONFIG}");
    format!("{}{}", await_api(node), kubeadm::repeated(&upload))
}

/// Commands that wait until the machine's own API server is ready, and the cluster's address answers.
pub(crate) fn await_api(node: &NodeSettings) -> String {
    let ask = format!("kubectl --kubeconfig {ADMIN_KUBECONFIG} --request-timeout 5s get --raw /readyz");
    format!(
        r#"until=$((SECONDS + 300))
until answer=$({ask} --server https://{}:{} 2>&1 && {ask} 2>&1); do
    [ $SECONDS -lt $until ] || {{ echo "its API server is not ready: $answer" >&2; exit 1; }}
    sleep 0.5
done
"#,
        node.address,
        kubeadm::API_PORT
    )
}

/// Waits until the machine's own API server is ready.
pub async fn await_health(host: &Host, node: &NodeSettings) -> Result<()> {
    host.run("wait for the API server", &await_api(node), LIMIT).await.map(drop)
}
