//! Reading a VM as a machine, and changing it.

use anyhow::{Context, Result};
use engine::Progress;
use model::{Impact, Instance, Pending, Power, Tags};

use super::Proxmox;
use super::config::mebibytes;
use super::vm::Vm;

impl Proxmox {
    /// What the project wants of `vm` and its tags do not tell.
    fn pending(&self, vm: &Vm<'_>) -> Vec<Pending> {
        let Some(machine) = self.context.machine(vm.name()) else { return Vec::new() };
        let pool = &self.context.project.spec.machines[&machine.pool];
        let mut pending = vm.record.shape.pending(&self.shape(pool), pool);
        if let (Some(range), Some(address)) = (pool.addresses, vm.record.address)
            && !range.contains(address)
        {
            pending.push(Pending {
                impact: Impact::Replace,
                reason: format!("its address {address} is not among its pool's"),
            });
        }
        pending
    }

    /// The machine that `vm` is, with the size that it really has.
    pub(super) async fn look_at(&self, vm: &Vm<'_>) -> Result<Instance> {
        let (power, mut address) = (vm.power().await?, vm.record.address);
        if power == Power::Running && vm.record.shape.network.is_none() {
            address = vm.ask_address(self.context.project.spec.kubernetes.endpoint).await.ok().or(address);
        }
        let mut found = vm.record.found(&vm.host, address.context("its record has no address")?, power);
        found.tags.cores = vm.config.cores();
        if vm.config.memory() != mebibytes(found.tags.memory) {
            found.tags.memory = vm.config.memory() << 20;
        }
        Ok(Instance { pending: self.pending(vm), ..found })
    }

    /// Notes that the running `vm` is a whole machine, and where it is.
    pub(super) async fn settle(&self, mut vm: Vm<'_>, progress: &Progress) -> Result<Instance> {
        let mut record = vm.record.clone();
        record.is_made = true;
        if record.shape.network.is_none() {
            progress.say("waiting for its address from the guest agent");
            record.address = Some(vm.await_address(self.context.project.spec.kubernetes.endpoint).await?);
        }
        vm.save(record).await?;
        self.remember(&vm);
        self.look_at(&vm).await
    }

    pub(super) async fn change(&self, tags: &Tags, progress: &Progress) -> Result<Instance> {
        let find = async || self.vm(&tags.name).await?.with_context(|| format!("{} does not exist", tags.name));
        let mut vm = find().await?;
        let cost = self.pending(&vm).iter().map(|pending| pending.impact).max();
        let mut record = vm.record.clone();
        record.tags = tags.clone();
        if cost != Some(Impact::Replace) {
            record.shape = self.shape(self.pool(&tags.pool)?);
        }
        let restarts = cost == Some(Impact::Reboot) || !vm.config.has_size(tags);
        if restarts || record != vm.record {
            vm = self.unlocked(vm).await?;
            if vm.is_hibernated() {
                vm.start().await?;
            }
            // First what Proxmox may refuse, while the VM still runs. The record is last, so a cut-off change is redone.
            let lock = self.lock_disks().await?;
            vm.converge(|config| config.changes(tags, &vm.record.shape, &record.shape, &self.settings.storage)).await?;
            vm.grow_disks(&record.shape).await?;
            drop(lock);
            if restarts {
                progress.say("restarting");
                vm.shut_down().await?;
            }
            vm.save(record).await?;
        } else if vm.power().await? == Power::Running {
            return self.look_at(&vm).await;
        }
        self.unlocked(vm).await?.start().await?;
        self.settle(find().await?, progress).await
    }
}
