//! A VM's settings, in the words of the Proxmox API.

use std::collections::BTreeMap;

use model::Tags;
use serde_json::Value;

use super::shape::Shape;

/// The CD drive for the cloud-init ISO.
pub(super) const CD_DRIVE: &str = "ide2";
/// What `options` may override.
const DEFAULTS: [(&str, &str); 4] = [
    // Proxmox's own default lacks instructions that many images need.
    ("cpu", "x86-64-v2-AES"),
    ("onboot", "1"),
    ("ostype", "l26"),
    // Cloud images panic without one after their disk has grown.
    ("serial0", "socket"),
];
const DRIVE_BUSES: [&str; 7] = ["efidisk", "ide", "sata", "scsi", "tpmstate", "unused", "virtio"];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Config(BTreeMap<String, String>);

pub(super) fn mebibytes(bytes: u64) -> u64 {
    bytes.div_ceil(1 << 20)
}

/// The options of `shape`, with the defaults that they leave in force.
fn options(shape: &Shape) -> BTreeMap<String, String> {
    // Without an agent in the guest, this would keep Proxmox from shutting it down.
    let agent = shape.network.is_none().then_some(("agent", "1"));
    let defaults = DEFAULTS.into_iter().chain(agent).map(|(key, value)| (key.to_owned(), value.to_owned()));
    defaults.chain(shape.options.clone()).collect()
}

/// A network card, given what it says besides its bridge and VLAN.
fn card(old: &str, shape: &Shape) -> String {
    let kept = old.split(',').filter(|part| !part.starts_with("bridge=") && !part.starts_with("tag="));
    let new = [format!("bridge={}", shape.bridge)].into_iter().chain(shape.vlan.map(|tag| format!("tag={tag}")));
    kept.map(str::to_owned).chain(new).collect::<Vec<_>>().join(",")
}

impl Config {
    pub fn of_answer(answer: BTreeMap<String, Value>) -> Self {
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Self(answer.into_iter().map(|(key, value)| (key, text(value))).collect())
    }

    /// A new VM whose system disk is a copy of `image`, and whose network card has the address `hardware`.
    pub fn of_new(tags: &Tags, shape: &Shape, storage: &str, image: &str, hardware: &str) -> Self {
        let mut config = Self(options(shape));
        config.set("name", &tags.name);
        config.set("boot", "order=scsi0");
        // The CSI driver does not find its volumes behind the default controller.
        config.set("scsihw", "virtio-scsi-single");
        config.set("scsi0", format!("{storage}:0,import-from={image},discard=on,iothread=1"));
        config.set("net0", card(&format!("virtio={hardware}"), shape));
        config.set_size(tags);
        config.add_disks(&Self::default(), shape, storage);
        config
    }

    /// What must be set to bring this VM from the shape that it `had` to the `wanted` one, and to the size in `tags`.
    pub fn changes(&self, tags: &Tags, had: &Shape, wanted: &Shape, storage: &str) -> Self {
        let (old, new) = (options(had), options(wanted));
        let gone: Vec<_> = old.keys().filter(|key| !new.contains_key(*key)).map(String::as_str).collect();
        let mut changes = Self(new.into_iter().filter(|(key, value)| old.get(key) != Some(value)).collect());
        if !gone.is_empty() {
            changes.set("delete", gone.join(","));
        }
        if (&had.bridge, had.vlan) != (&wanted.bridge, wanted.vlan) {
            changes.set("net0", card(self.get("net0"), wanted));
        }
        if !self.has_size(tags) {
            changes.set_size(tags);
        }
        let mut added = Self::default();
        added.add_disks(self, wanted, storage);
        changes.0.extend(added.0.into_iter().filter(|(slot, _)| had.drives().all(|(known, _)| known != *slot)));
        changes
    }

    fn set_size(&mut self, tags: &Tags) {
        self.set("sockets", 1);
        self.set("cores", tags.cores);
        self.set("memory", mebibytes(tags.memory));
    }

    fn add_disks(&mut self, existing: &Self, shape: &Shape, storage: &str) {
        for (number, (slot, size)) in shape.drives().enumerate().skip(1) {
            if existing.get(&slot).is_empty() {
                self.set(&slot, format!("{storage}:{size},serial=disk{number},discard=on,iothread=1"));
            }
        }
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.0.insert(key.to_owned(), value.to_string());
    }

    /// Empty if it is not set.
    pub fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn parameters(&self) -> Vec<(&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
    }

    /// The first part of a setting such as a drive's, which is its volume.
    pub fn first_of(&self, key: &str) -> &str {
        self.get(key).split(',').next().unwrap_or_default()
    }

    pub fn cores(&self) -> u32 {
        self.get("cores").parse().unwrap_or(1) * self.get("sockets").parse().unwrap_or(1)
    }

    /// In MiB.
    pub fn memory(&self) -> u64 {
        self.first_of("memory").trim_start_matches("current=").parse().unwrap_or(512)
    }

    pub fn has_size(&self, tags: &Tags) -> bool {
        (self.cores(), self.memory()) == (tags.cores, mebibytes(tags.memory))
    }

    /// The hardware address of its first network card.
    pub fn hardware_address(&self) -> &str {
        self.first_of("net0").split_once('=').map_or("", |(_, address)| address)
    }

    /// Whether there is a disk in `slot` that has less than `gibibytes`.
    pub fn is_smaller(&self, slot: &str, gibibytes: u64) -> bool {
        let size = self.get(slot).split(',').find_map(|part| part.strip_prefix("size="));
        // Proxmox's K, M, G and T are powers of 1024.
        let bytes = size.and_then(|size| {
            size.parse().ok().or_else(|| Some(format!("{size}iB").parse::<bytesize::ByteSize>().ok()?.0))
        });
        bytes.is_some_and(|bytes: u64| bytes < gibibytes << 30)
    }

    /// The slot and volume of each disk that is not of `shape`.
    pub fn other_disks(&self, shape: &Shape) -> Vec<(&str, &str)> {
        let is_disk = |key: &str| {
            DRIVE_BUSES.contains(&key.trim_end_matches(|letter: char| letter.is_ascii_digit()))
                && !self.get(key).contains("media=cdrom")
        };
        let is_ours = |key: &str| shape.options.contains_key(key) || shape.drives().any(|(slot, _)| slot == key);
        self.0
            .keys()
            .filter(|key| is_disk(key) && !is_ours(key))
            .map(|key| (key.as_str(), self.first_of(key)))
            .collect()
    }
}

/// Whether Proxmox takes `volume` for a part of the VM `id`, and deletes it with that.
pub(super) fn goes_with(volume: &str, id: u32) -> bool {
    volume.contains(&format!(":{id}/")) || volume.contains(&format!("vm-{id}-"))
}
