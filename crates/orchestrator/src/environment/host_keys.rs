//! Machines' host keys: a provider's record tells the key of a machine that is new to us, and never changes a pin.

use anyhow::Result;
use engine::{Finding, Refusal};
use model::Observation;
use programs::Unreachable;

use super::Environment;

const RULE: &str = "host-key";

impl Environment {
    /// Pins the keys of machines that others have made.
    pub(crate) fn learn_keys(&self, seen: &Observation) -> Result<()> {
        for (name, machine) in &seen.machines {
            if let Some(key) = &machine.instance.host_key {
                self.keys.learn(name, key)?;
            }
        }
        if self.keys.has_identity() || seen.machines.is_empty() { Ok(()) } else { self.keys.offer_users() }
    }

    /// Refuses where a machine and its record have both left the pin: a colleague replaced it, or somebody poses as it.
    pub(super) fn require_pinned_keys(&self, seen: &Observation) -> Result<()> {
        let mut findings = Vec::new();
        for (name, machine) in &seen.machines {
            let Some(recorded) = &machine.instance.host_key else { continue };
            if !self.keys.contradicts(name, recorded)? {
                continue;
            }
            let message = format!("the provider's record of {name} has another host key than the pinned one");
            if machine.facts.as_ref().is_err_and(|why| Unreachable::is_about_the_key(why)) {
                let hint = format!(
                    "if a colleague has replaced it, ask for its line of their .hullwright/{}/known-hosts, and run \
                     `hullwright ssh {name} --host-key 'LINE' -- true`",
                    self.project.environment
                );
                findings.push(Finding::error(RULE, format!("{message}, and so has the machine")).hint(hint));
            } else {
                self.events.progress(format!("machine/{name}")).say(format!("warning: {message}, which stays"));
            }
        }
        Ok(Refusal::unless_empty(findings)?)
    }

    /// Makes `key` the only one that the machine `name` may show from now on.
    pub fn pin_host_key(&self, name: &str, key: &str) -> Result<()> {
        if !providers::is_host_key(key) {
            let hint = "give the machine's line of a colleague's known-hosts, or its /etc/ssh/ssh_host_ed25519_key.pub";
            return Err(Refusal::new("usage", "--host-key is not a public SSH key", hint).into());
        }
        self.keys.pin(name, key)
    }
}
