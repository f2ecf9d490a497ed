//! Making a VM.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use engine::Progress;
use model::Tags;
use project::{Pool, ProxmoxImage};
use reqwest::Method;
use serde_json::{Value, json};
use system::{Probe, wait_until};

use super::config::{CD_DRIVE, Config};
use super::failure::retrying;
use super::placement::{self, Place};
use super::record::{PREFIX, Record, tags_of};
use super::shape::{RESOURCE_POOL, Shape, StaticNetwork};
use super::vm::{Listed, Vm};
use super::{Proxmox, iso};
use crate::UserData;
use crate::cloud_init::Seed;

/// The CSI driver names its volumes after this id, so a VM that had it would take them along when deleted.
const CSI_OWNER: u32 = 9999;

/// What a guest needs besides the usual seed.
fn guest_settings(shape: &Shape) -> Value {
    // Without this, a boot without the ISO would count as a new machine's, and renew the host key and the network.
    let keep =
        json!({"path": "/etc/cloud/cloud.cfg.d/90-hullwright-instance.cfg", "content": "manual_cache_clean: true\n"});
    let mut settings = json!({"manual_cache_clean": true, "write_files": [keep]});
    if shape.network.is_none() {
        settings["packages"] = json!(["qemu-guest-agent"]);
        settings["runcmd"] = json!([["systemctl", "start", "qemu-guest-agent"]]);
    }
    settings
}

/// cloud-init's network configuration, version 2, for the card with the address `hardware`.
fn network_config(hardware: &str, network: Option<(&StaticNetwork, Ipv4Addr)>) -> Value {
    let mut card = match network {
        Some((StaticNetwork { range, gateway, dns }, address)) => json!({
            "addresses": [format!("{address}/{}", range.prefix_len())],
            "routes": [{"to": "0.0.0.0/0", "via": gateway}],
            "nameservers": {"addresses": dns},
        }),
        // So that a reservation by hardware address works.
        None => json!({"dhcp4": true, "dhcp-identifier": "mac"}),
    };
    card["match"] = json!({"macaddress": hardware});
    card["set-name"] = "eth0".into();
    json!({"version": 2, "ethernets": {"eth0": card}})
}

fn choose_host(usable: &[String], placed: &[Place], pool: &str) -> Result<String> {
    placement::host(usable, placed, pool).cloned().context("none of the provider's hosts is online")
}

impl Proxmox {
    /// The same for each machine of this name, so that it keeps its DHCP lease when it is replaced.
    fn hardware_address(&self, name: &str) -> String {
        let digest = engine::digest([&self.context.owner.cluster, name]);
        (0..5).fold("02".to_owned(), |address, byte| format!("{address}:{}", &digest[2 * byte..][..2]))
    }

    /// The places and addresses of this cluster's VMs. Only those that are new to this run are read.
    async fn neighbours(&self) -> Result<(Vec<Place>, Vec<Ipv4Addr>)> {
        self.vms_where(|_| false).await?;
        let (listed, [our_tag, _]) = (Listed::all(self.api().await?).await?, tags_of(&self.context.owner));
        let (seen, mut places, mut addresses) = (self.seen.borrow(), Vec::new(), Vec::new());
        for guest in listed.iter().filter(|guest| guest.tags().any(|tag| tag == our_tag)) {
            if let Some(record) = seen.get(&guest.vmid).filter(|it| it.owner.cluster == self.context.owner.cluster) {
                places.push((record.tags.pool.clone(), guest.node.clone()));
                addresses.extend(record.address);
            }
        }
        Ok((places, addresses))
    }

    /// Has the hosts that the missing machines will be on download their images.
    pub(super) async fn fetch_images(&self, progress: &Progress) -> Result<()> {
        let (vms, hosts, mut fetched) = (self.vms().await?, self.usable_hosts().await?, Vec::new());
        let mut placed: Vec<_> = vms.iter().map(|vm| (vm.record.tags.pool.clone(), vm.host.clone())).collect();
        for machine in self.context.project.machines() {
            let pool = self.pool(&machine.pool)?;
            let host = match vms.iter().find(|vm| vm.name() == machine.name) {
                Some(vm) if vm.record.shape.has_image(pool) => continue,
                Some(vm) => vm.host.clone(),
                None => {
                    let host = choose_host(&hosts, &placed, &machine.pool)?;
                    placed.push((machine.pool.clone(), host.clone()));
                    host
                }
            };
            if !fetched.contains(&(&machine.pool, host.clone())) {
                self.ensure_image(&host, &ProxmoxImage::of(pool)?, progress).await?;
                fetched.push((&machine.pool, host));
            }
        }
        Ok(())
    }

    /// A static address that no VM of hullwright's on this network has, whichever cluster it is of.
    async fn choose_address(&self, name: &str, pool: &Pool, mut taken: Vec<Ipv4Addr>) -> Result<Ipv4Addr> {
        let (api, project) = (self.api().await?, &self.context.project);
        let [our_tag, _] = tags_of(&self.context.owner);
        let listed = Listed::all(api).await?;
        for guest in listed.iter().filter(|guest| guest.tags().any(|tag| tag.starts_with(PREFIX) && tag != our_tag)) {
            // Another cluster's trouble must not stop this one.
            if let Ok(Some(Vm { record: Record { shape, address, .. }, .. })) = Vm::read(api, guest).await
                && (shape.bridge.as_str(), shape.vlan) == (self.settings.bridge(), self.settings.vlan)
            {
                taken.extend(address);
            }
        }
        // Pools that share a range follow one another in it.
        let sharers =
            project.machines().iter().filter(|other| project.spec.machines[&other.pool].addresses == pool.addresses);
        let position = sharers.take_while(|other| other.name != name).count();
        placement::address(|| project.spec.usable_addresses(pool), position, &taken)
            .context("other VMs have all of its pool's `addresses`")
    }

    async fn free_id(&self) -> Result<u32> {
        let api = self.api().await?;
        let id: Value = api.get("/cluster/nextid", &[]).await?;
        let id =
            id.as_str().map_or_else(|| id.to_string(), str::to_owned).parse().context("the next id is no number")?;
        if id != CSI_OWNER {
            return Ok(id);
        }
        for id in (CSI_OWNER + 1..).take(1000) {
            if api.get_once::<Value>("/cluster/nextid", &[("vmid", &id.to_string())]).await.is_ok() {
                return Ok(id);
            }
        }
        anyhow::bail!("found no free id above {CSI_OWNER}")
    }

    /// Makes a VM in place of a half-made one of its name, with all of its disks, and starts it.
    pub(super) async fn make(&self, tags: &Tags, userdata: Option<&UserData>, progress: &Progress) -> Result<Vm<'_>> {
        let _lock = self.lock_disks().await?;
        let existing = self.vms_where(|name| name == tags.name).await?;
        if let Some(vm) = existing.into_iter().find(|vm| vm.record.is_made) {
            ensure!(vm.record.tags == *tags, "{} exists, and is not as the project wants it; plan again", tags.name);
            vm.start().await?;
            return Ok(vm);
        }
        self.remove(|name| name == tags.name).await?;
        let (api, pool, (placed, taken)) = (self.api().await?, self.pool(&tags.pool)?, self.neighbours().await?);
        let (shape, host) = (self.shape(pool), choose_host(&self.usable_hosts().await?, &placed, &tags.pool)?);
        let address = match shape.network {
            Some(_) => Some(self.choose_address(&tags.name, pool, taken).await?),
            None => None,
        };
        let image = self.ensure_image(&host, &ProxmoxImage::of(pool)?, progress).await?;

        let seed = Seed::new(tags, userdata, &self.context.keys).await?.with(guest_settings(&shape));
        let (hardware, disc) = (self.hardware_address(&tags.name), self.iso(&host, &tags.name));
        disc.upload(api, &iso::image(&seed, &network_config(&hardware, shape.network.as_ref().zip(address)))?).await?;

        let mut config = Config::of_new(tags, &shape, &self.settings.storage, &image.volume, &hardware);
        config.set(CD_DRIVE, format!("{},media=cdrom", disc.volume));
        config.set("tags", tags_of(&self.context.owner).join(";"));
        if let Some(resource_pool) = self.settings.options().get(RESOURCE_POOL) {
            config.set(RESOURCE_POOL, resource_pool);
        }
        progress.say(format!("importing its disk on {host}"));
        let record = Record::new(self.context.owner.clone(), tags.clone(), shape, seed.host_key, address);
        self.note_server()?;
        let vm = self.register(&host, &config, &record).await?;
        vm.grow_disks(&record.shape).await?;
        vm.start().await?;
        Ok(vm)
    }

    /// The next free id is not reserved for us: whoever asks for it first has it, and we ask for another.
    async fn register(&self, host: &str, config: &Config, record: &Record) -> Result<Vm<'_>> {
        let (api, name) = (self.api().await?, &record.tags.name);
        retrying(async || {
            api.await_earlier_tasks(host).await?;
            if self.vm(name).await?.is_some() {
                return Ok(());
            }
            let (mut config, mut record) = (config.clone(), record.clone());
            record.id = self.free_id().await?;
            self.seen.borrow_mut().remove(&record.id);
            config.set("vmid", record.id);
            config.set("description", record.write_into("")?);
            api.change(Method::POST, &format!("/nodes/{host}/qemu"), &config.parameters()).await
        })
        .await?;
        // The list is a copy that each host keeps, and the one that we talk to may not be the one that made the VM.
        wait_until("the new VM to be listed", Duration::from_secs(60), || async {
            Ok(Probe::of(self.vm(name).await?.ok_or("no VM has its tag")))
        })
        .await
    }
}
