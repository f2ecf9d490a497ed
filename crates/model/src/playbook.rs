//! What a playbook last ran with, and what it would run with now.

use serde::{Deserialize, Serialize};

use crate::Facts;

const FORMAT: u32 = 1;

/// All that decides whether a playbook runs again.
#[derive(Debug, Clone)]
pub struct Fingerprint {
    /// A digest of its files.
    pub files: String,
    /// Its variables, as JSON.
    pub variables: String,
    /// A digest of its inventory.
    pub hosts: String,
}

/// The fingerprint of a run that succeeded.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlaybookRecord {
    format: u32,
    files: String,
    /// Variables may be passwords, whose plain digest could be looked up.
    salt: String,
    variables: String,
    hosts: String,
}

impl PlaybookRecord {
    /// That of the playbook `name` on the machine that told `facts`.
    pub fn on_machine(name: &str, facts: &Facts) -> Option<Self> {
        Self::parse(facts.other(&format!("playbook/{name}.json"))?.as_bytes())
    }

    /// A damaged one is none, which costs no more than another run.
    pub fn parse(text: &[u8]) -> Option<Self> {
        serde_json::from_slice::<Self>(text).ok().filter(|record| record.format == FORMAT)
    }
}

impl Fingerprint {
    /// What to keep once the run has succeeded.
    pub fn record(&self, salt: String) -> PlaybookRecord {
        let Self { files, hosts, .. } = self;
        let variables = engine::digest([&salt, &self.variables]);
        PlaybookRecord { format: FORMAT, files: files.clone(), salt, variables, hosts: hosts.clone() }
    }

    /// Which of `files`, `variables` and `hosts` are not as in `record`.
    pub fn differences(&self, record: &PlaybookRecord) -> Vec<&'static str> {
        let parts = [
            ("files", self.files != record.files),
            ("variables", engine::digest([&record.salt, &self.variables]) != record.variables),
            ("hosts", self.hosts != record.hosts),
        ];
        parts.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
    }
}
