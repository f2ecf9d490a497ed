//! All that the project says of a VM beyond its tags, and what changing it costs.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use model::{Impact, Pending};
use project::{Pool, ProxmoxImage, ProxmoxProvider};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::provider::pending_changes;

/// The one option that Proxmox takes only for a new VM.
pub(super) const RESOURCE_POOL: &str = "pool";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Shape {
    /// A digest of the pool's `image`. None for the default.
    pub image: Option<String>,
    pub region: String,
    /// In GiB, as are `disks`.
    pub disk: u64,
    pub disks: Vec<u64>,
    pub bridge: String,
    pub vlan: Option<u16>,
    /// None for DHCP.
    pub network: Option<StaticNetwork>,
    pub options: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct StaticNetwork {
    pub range: Ipv4Net,
    pub gateway: Ipv4Addr,
    pub dns: Vec<Ipv4Addr>,
}

/// The same however the image is spelled, and whoever logs in to fetch it.
fn image_digest(pool: &Pool) -> Option<String> {
    let written = pool.image.as_ref().filter(|image| *image != ProxmoxImage::DEFAULT)?;
    let Ok(mut url) = Url::parse(written) else { return Some(engine::sha256(written)) };
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(url.fragment().map(str::to_lowercase).as_deref());
    Some(engine::sha256(url.as_str()))
}

impl Shape {
    /// What the provider called `name` gives the machines of `pool`.
    pub fn of(name: &str, settings: &ProxmoxProvider, pool: &Pool) -> Self {
        let gibibytes = |bytes: u64| bytes.div_ceil(1 << 30);
        let network = pool.addresses.zip(pool.gateway).map(|(addresses, gateway)| StaticNetwork {
            range: addresses.network(),
            gateway,
            dns: pool.dns.clone().unwrap_or_else(|| vec![gateway]),
        });
        let mut options = settings.options();
        options.remove(RESOURCE_POOL);
        Self {
            image: image_digest(pool),
            region: settings.region.clone().unwrap_or_else(|| name.to_owned()),
            disk: gibibytes(pool.disk_or_default()),
            disks: pool.disks.iter().flatten().map(|disk| gibibytes(disk.size.0)).collect(),
            bridge: settings.bridge().to_owned(),
            vlan: settings.vlan,
            network,
            options,
        }
    }

    pub fn has_image(&self, pool: &Pool) -> bool {
        // Older records have a digest of the image as it was written.
        let as_written = engine::sha256(pool.image.as_deref().unwrap_or(ProxmoxImage::DEFAULT));
        self.image == image_digest(pool) || self.image == Some(as_written)
    }

    /// What stands between this and `wanted`, which is of `pool`.
    pub fn pending(&self, wanted: &Self, pool: &Pool) -> Vec<Pending> {
        let region = format!(
            "its region, which is part of its provider id, changes; `region: {}` in the provider keeps it",
            self.region
        );
        let disks = || self.disks.iter().zip(&wanted.disks);
        let loses_space = wanted.disks.len() < self.disks.len() || disks().any(|(had, wanted)| wanted < had);
        let growth = format!("its system disk grows from {} to {} GiB", self.disk, wanted.disk);
        pending_changes([
            (!self.has_image(pool), Impact::Replace, "its image changes"),
            (self.region != wanted.region, Impact::Replace, &region),
            (
                self.network != wanted.network,
                Impact::Replace,
                "its network settings change, which act only on a first boot",
            ),
            (wanted.disk < self.disk, Impact::Replace, "its system disk shrinks"),
            (loses_space, Impact::Replace, "one of its further disks shrinks or goes"),
            // The file system grows at the next boot.
            (wanted.disk > self.disk, Impact::Reboot, &growth),
            ((&self.bridge, self.vlan) != (&wanted.bridge, wanted.vlan), Impact::Reboot, "its bridge or VLAN changes"),
            (self.options != wanted.options, Impact::Reboot, "its options change"),
            (self.disks != wanted.disks && !loses_space, Impact::InPlace, "its further disks grow in size or number"),
        ])
    }

    /// Each disk's slot and size. Further disks are on a bus of their own, as the CSI driver fills the SCSI slots.
    pub fn drives(&self) -> impl Iterator<Item = (String, u64)> {
        let further = self.disks.iter().enumerate().map(|(index, size)| (format!("virtio{index}"), *size));
        [("scsi0".to_owned(), self.disk)].into_iter().chain(further)
    }
}
