//! The `proxmox` provider: virtual machines from a cloud image, with an API token alone.

mod api;
mod check;
mod config;
mod create;
mod failure;
mod files;
mod guard;
mod iso;
mod locks;
mod placement;
mod privileges;
mod record;
mod remove;
mod shape;
mod tls;
mod update;
mod vm;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use engine::{Finding, Progress, Refusal};
use futures::{StreamExt, TryStreamExt, stream};
use model::{Capabilities, Impact, Instance, Site, Tags};
use project::{Pool, ProxmoxProvider};
use serde::Deserialize;
use tokio::sync::{Mutex, MutexGuard, OnceCell};

use self::api::Api;
use self::record::{PREFIX, Record, tags_of};
use self::shape::Shape;
use self::vm::{Listed, Vm};
use crate::{Context, Inventory, Preload, Provider, UserData};

const PARALLEL_READS: usize = 8;

/// The VMs of one cluster.
struct Proxmox {
    context: Context,
    settings: ProxmoxProvider,
    api: OnceCell<Api>,
    disk_lock: Mutex<()>,
    /// The last record that was seen at each id, so that looking for one VM or placing a new one need not read all.
    seen: RefCell<BTreeMap<u32, Record>>,
}

#[derive(Deserialize)]
struct Host {
    node: String,
    status: String,
}

pub(crate) fn open(context: Context, settings: ProxmoxProvider) -> Box<dyn Provider> {
    Box::new(Proxmox { context, settings, api: OnceCell::new(), disk_lock: Mutex::new(()), seen: RefCell::default() })
}

impl Proxmox {
    async fn api(&self) -> Result<&Api> {
        let Context { project, programs, .. } = &self.context;
        let connect = async || {
            Api::new(
                &self.settings,
                &checkout::read_secret(&self.settings.token, project, programs).await?,
                &project.root,
            )
        };
        Ok(self.api.get_or_try_init(connect).await.map_err(|error| {
            let finding = Finding::error("proxmox", format!("cannot log in to Proxmox: {error:#}"));
            Refusal::from(finding.at(self.context.locate(&[])))
        })?)
    }

    fn pool(&self, name: &str) -> Result<&Pool> {
        self.context.project.spec.machines.get(name).with_context(|| format!("the project has no pool {name}"))
    }

    fn shape(&self, pool: &Pool) -> Shape {
        Shape::of(&self.context.name, &self.settings, pool)
    }

    async fn hosts(&self) -> Result<Vec<Host>> {
        let mut hosts: Vec<Host> = self.api().await?.get("/nodes", &[]).await?;
        hosts.sort_by(|one, other| one.node.cmp(&other.node));
        Ok(hosts)
    }

    async fn online_hosts(&self) -> Result<Vec<String>> {
        Ok(self.hosts().await?.into_iter().filter(|host| host.status == "online").map(|host| host.node).collect())
    }

    /// The hosts that may get a new VM, in the project's order.
    async fn usable_hosts(&self) -> Result<Vec<String>> {
        let online = self.online_hosts().await?;
        let named = self.settings.hosts.iter().filter(|host| online.contains(host)).cloned().collect();
        Ok(if self.settings.hosts.is_empty() { online } else { named })
    }

    /// Lets one step at a time make or delete disks, since side by side they would run into the storage's lock and
    /// choose the same id, host and address. What an earlier run left running ends first.
    async fn lock_disks(&self) -> Result<MutexGuard<'_, ()>> {
        let (lock, api) = (self.disk_lock.lock().await, self.api().await?);
        for host in self.online_hosts().await? {
            api.await_earlier_tasks(&host).await?;
        }
        Ok(lock)
    }

    /// The VMs with `tag` whose ids `may_be_meant` accepts, on whichever hosts they are by now.
    async fn tagged(&self, tag: &str, may_be_meant: impl Fn(u32) -> bool) -> Result<Vec<Vm<'_>>> {
        let api = self.api().await?;
        let (mut listed, ()) = tokio::try_join!(Listed::all(api), self.require_vm_audit())?;
        listed.retain(|guest| {
            guest.tags().any(|its| its == tag)
                && guest.tags().any(|its| its.starts_with(PREFIX))
                && may_be_meant(guest.vmid)
        });
        let reads = stream::iter(&listed).map(|guest| Vm::read(api, guest));
        let vms: Vec<_> = reads.buffered(PARALLEL_READS).try_collect().await?;
        Ok(vms.into_iter().flatten().collect())
    }

    /// This cluster's VMs whose names `is_meant` accepts, by name, also those that are half made.
    async fn vms_where(&self, is_meant: impl Fn(&str) -> bool) -> Result<Vec<Vm<'_>>> {
        let [by_id, _] = tags_of(&self.context.owner);
        let may_be_meant = |id| self.seen.borrow().get(&id).is_none_or(|record| is_meant(&record.tags.name));
        let mut vms = self.tagged(&by_id, may_be_meant).await?;
        vms.iter().for_each(|vm| self.remember(vm));
        vms.retain(|vm| vm.record.owner.cluster == self.context.owner.cluster && is_meant(vm.name()));
        vms.sort_by(|one, other| one.name().cmp(other.name()));
        Ok(vms)
    }

    fn remember(&self, vm: &Vm<'_>) {
        self.seen.borrow_mut().insert(vm.record.id, vm.record.clone());
    }

    async fn vms(&self) -> Result<Vec<Vm<'_>>> {
        self.vms_where(|_| true).await
    }

    async fn vm(&self, name: &str) -> Result<Option<Vm<'_>>> {
        Ok(self.vms_where(|its| its == name).await?.pop())
    }
}

#[async_trait::async_trait(?Send)]
impl Provider for Proxmox {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            site: "the VMs' cloud-init ISOs",
            resize: Impact::Reboot,
            stops: true,
            ..Capabilities::default()
        }
    }

    fn check_host(&self) -> Vec<Finding> {
        let missing = ["ssh", "ssh-keygen"].into_iter().find(|program| programs::find_on_path(program).is_none());
        let finding = |program| {
            Finding::error("host", format!("Proxmox machines need {program} here")).hint("install the OpenSSH client")
        };
        missing.map(finding).into_iter().collect()
    }

    async fn check_project(&self) -> Result<Vec<Finding>> {
        self.check().await
    }

    async fn check_deletion(&self, name: &str) -> Result<Vec<Finding>> {
        let Some(vm) = self.vm(name).await? else { return Ok(Vec::new()) };
        let warn = |lock| {
            let message = format!("VM {} is locked ({lock}), and is deleted only if that ends in time", vm.record.id);
            Finding::warning("proxmox", message).hint(vm.way_to_unlock())
        };
        Ok(self.obstacles(&vm).await?.into_iter().chain(vm.lock().map(warn)).collect())
    }

    async fn fetch(&self, _: &Preload, progress: &Progress) -> Result<()> {
        self.fetch_images(progress).await
    }

    async fn observe(&self) -> Result<Inventory> {
        let vms = self.vms().await?;
        self.refuse_lone_clones(&vms).await?;
        self.require_server(&vms)?;
        let looks = stream::iter(vms.iter().filter(|vm| vm.record.is_made)).map(|vm| self.look_at(vm));
        let (machines, unused): (Vec<_>, _) =
            tokio::try_join!(looks.buffered(PARALLEL_READS).try_collect(), self.unused_isos(&vms))?;
        let site = if machines.len() < vms.len() || !unused.is_empty() {
            Site::Stale("an interrupted run has left a half-made VM or an ISO, which is deleted".to_owned())
        } else if vms.is_empty() {
            Site::Absent
        } else {
            Site::Ready
        };
        Ok(Inventory { site, machines })
    }

    async fn clusters(&self) -> Result<Vec<String>> {
        let [_, by_names] = tags_of(&self.context.owner);
        let owners = self.tagged(&by_names, |_| true).await?.into_iter().map(|vm| vm.record.owner);
        let ids = owners.filter(|owner| tags_of(owner)[1] == by_names).map(|owner| owner.cluster);
        Ok(ids.collect::<BTreeSet<_>>().into_iter().collect())
    }

    async fn prepare(&self, _: &Progress) -> Result<()> {
        self.sweep().await
    }

    async fn create(
        &self,
        tags: &Tags,
        userdata: Option<&UserData>,
        _: &Preload,
        progress: &Progress,
    ) -> Result<Instance> {
        self.settle(self.make(tags, userdata, progress).await?, progress).await
    }

    async fn booted(&self, name: &str) -> Result<()> {
        self.eject(name).await
    }

    async fn update(&self, tags: &Tags, progress: &Progress) -> Result<Instance> {
        self.change(tags, progress).await
    }

    async fn stop(&self, name: &str) -> Result<()> {
        let vm = self.vm(name).await?.with_context(|| format!("{name} does not exist"))?;
        self.unlocked(vm).await?.shut_down().await
    }

    async fn start(&self, name: &str, progress: &Progress) -> Result<Instance> {
        let find = async || self.vm(name).await?.with_context(|| format!("{name} does not exist"));
        self.unlocked(find().await?).await?.start().await?;
        self.settle(find().await?, progress).await
    }

    async fn delete(&self, name: &str, _: &Progress) -> Result<()> {
        let _lock = self.lock_disks().await?;
        self.remove(|other| other == name).await
    }

    async fn clear(&self, _: &Progress) -> Result<()> {
        let _lock = self.lock_disks().await?;
        self.remove(|_| true).await?;
        self.forget_server()
    }
}
