//! What a VM says about itself, in a line of its notes.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use model::{Instance, Power, Tags};
use serde::{Deserialize, Serialize};

use super::shape::Shape;
use crate::{Owner, stored};

const FORMAT: u32 = 1;
/// Notes are shown as Markdown, where this is a comment.
const OPENING: &str = "<!-- hullwright ";
const CLOSING: &str = " -->";
const HEADING: &str = "Made by hullwright, which needs this VM's tags and the comment below.";

/// Begins the tag of each of our VMs, and the name of each of our files.
pub(super) const PREFIX: &str = "hullwright-";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    format: u32,
    /// A clone has its original's tags and notes, but not this id.
    pub id: u32,
    pub owner: Owner,
    pub tags: Tags,
    pub shape: Shape,
    pub host_key: String,
    /// The static address, or the last one that the guest agent told.
    pub address: Option<Ipv4Addr>,
    /// False until it has been started and has an address. Such a VM never was a node, and holds nothing.
    pub is_made: bool,
}

/// The tags that find a cluster's VMs: by its id, and by its names.
pub(super) fn tags_of(owner: &Owner) -> [String; 2] {
    [format!("{PREFIX}{}", owner.cluster), format!("{}.{}", owner.project, owner.environment)]
}

fn payload(line: &str) -> Option<&str> {
    line.trim().strip_prefix(OPENING)?.strip_suffix(CLOSING)
}

impl Record {
    pub fn new(owner: Owner, tags: Tags, shape: Shape, host_key: String, address: Option<Ipv4Addr>) -> Self {
        Self { format: FORMAT, id: 0, owner, tags, shape, host_key, address, is_made: false }
    }

    pub fn read(notes: &str) -> Result<Self> {
        stored::decode(notes.lines().find_map(payload).context("it is missing")?, FORMAT)
    }

    /// `notes` with this record, and all that a person has added to them.
    pub fn write_into(&self, notes: &str) -> Result<String> {
        let theirs: Vec<_> = notes.lines().filter(|line| payload(line).is_none()).collect();
        let theirs = theirs.join("\n");
        let above = Some(theirs.trim()).filter(|text| !text.is_empty()).unwrap_or(HEADING);
        Ok(format!("{above}\n\n{OPENING}{}{CLOSING}", serde_json::to_string(self)?))
    }

    /// The machine on `host`, as the CSI driver needs to know it.
    pub fn found(&self, host: &str, address: Ipv4Addr, power: Power) -> Instance {
        let topology = [("region", self.shape.region.as_str()), ("zone", host)];
        let labels = topology.map(|(key, value)| (format!("topology.kubernetes.io/{key}"), value.to_owned()));
        Instance {
            host_key: Some(self.host_key.clone()),
            labels: BTreeMap::from(labels),
            provider_id: Some(format!("proxmox://{}/{}", self.shape.region, self.id)),
            ..Instance::new(self.tags.clone(), address, power)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What users' VMs hold. Never edit this: a new format gets a migration, and a sample of its own.
    const FORMAT_1: &str = concat!(
        r#"<!-- hullwright {"format":1,"id":100,"owner":{"project":"lab","environment":"default","cluster":"0123456789ab"},"#,
        r#""tags":{"name":"one","pool":"control","role":"control-plane","cores":2,"memory":2147483648,"protect":true,"#,
        r#""user":"debian","userdata":null},"shape":{"image":null,"region":"pve","disk":32,"disks":[8],"bridge":"vmbr0","#,
        r#""vlan":20,"network":{"range":"192.0.2.0/24","gateway":"192.0.2.1","dns":["192.0.2.1"]},"options":{"cpu":"host"}},"#,
        r#""host_key":"ssh-ed25519 AAAA","address":"192.0.2.10","is_made":true} -->"#
    );

    #[test]
    fn format_1_opens_among_a_persons_notes_and_keeps_them() {
        let notes = format!("Rack 2\r\n{FORMAT_1}\r\nAsk before a reboot\r\n");
        let record = Record::read(&notes).unwrap();
        assert!(record.tags.protect);
        let written = record.write_into(&notes).unwrap();
        assert!(written.starts_with("Rack 2\nAsk before a reboot\n\n<!--"), "{written}");
        assert_eq!(record.write_into(&written).unwrap(), written);
        assert_eq!(Record::read(&written).unwrap(), record);
        let newer = Record::read(&FORMAT_1.replace(r#""format":1"#, r#""format":2"#)).unwrap_err();
        assert!(newer.to_string().contains("from a newer hullwright"));
    }
}
