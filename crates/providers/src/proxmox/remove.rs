//! Deleting VMs and their ISOs, and nothing else.

use anyhow::Result;
use engine::{Finding, Refusal};

use super::Proxmox;
use super::config::{CD_DRIVE, goes_with};
use super::files::File;
use super::vm::Vm;

impl Proxmox {
    /// Why deleting `vm` would be refused, or would take along a disk that we did not make.
    pub(super) async fn obstacles(&self, vm: &Vm<'_>) -> Result<Vec<Finding>> {
        let (id, mut findings) = (vm.record.id, self.missing_deletion_privileges().await?);
        let mut refuse = |what: &str, hint: &str| {
            findings.push(Finding::error("protected", format!("{}, VM {id}, {what}", vm.name())).hint(hint));
        };
        if vm.config.get("protection") == "1" {
            refuse("is protected in Proxmox", "if you mean to delete it, turn that off in its Options");
        }
        if vm.config.get("template") == "1" {
            refuse("has been made a template", "remove hullwright's tags from it");
        }
        for (slot, volume) in vm.config.other_disks(&vm.record.shape) {
            if goes_with(volume, id) {
                let what = "has a disk that hullwright did not make and Proxmox would delete with it";
                refuse(&format!("{what}: {volume} ({slot})"), "give the disk to another VM, or remove it");
            }
        }
        Ok(findings)
    }

    /// Our ISO in the drive of `vm`.
    pub(super) fn iso_in(&self, vm: &Vm<'_>) -> Option<File> {
        let file = File { host: vm.host.clone(), volume: vm.config.first_of(CD_DRIVE).to_owned() };
        (self.machine_of(&file) == Some(vm.name())).then_some(file)
    }

    /// Takes the ISO, and with it the private host key, away from a VM that has read it.
    pub(super) async fn eject(&self, name: &str) -> Result<()> {
        if let Some(vm) = self.vm(name).await?
            && let Some(iso) = self.iso_in(&vm)
        {
            let vm = self.unlocked(vm).await?;
            vm.set(&[(CD_DRIVE, "none,media=cdrom")]).await?;
            iso.delete(self.api().await?).await?;
        }
        Ok(())
    }

    /// The ISOs that are in the drive of no machine among `vms`.
    pub(super) async fn unused_isos(&self, vms: &[Vm<'_>]) -> Result<Vec<File>> {
        let used: Vec<_> = vms.iter().filter_map(|vm| self.iso_in(vm)).map(|iso| iso.volume).collect();
        Ok(self.isos().await?.into_iter().filter(|iso| !used.contains(&iso.volume)).collect())
    }

    /// Deletes the VMs and the ISOs of the machines whose names `is_meant` accepts.
    pub(super) async fn remove(&self, is_meant: impl Fn(&str) -> bool) -> Result<()> {
        let api = self.api().await?;
        for vm in self.vms_where(&is_meant).await? {
            let vm = &self.unlocked(vm).await?;
            // Asked again, because the plan may be old.
            Refusal::unless_empty(self.obstacles(vm).await?)?;
            // A guest that holds volumes gets the time to write them out.
            if vm.config.other_disks(&vm.record.shape).is_empty() {
                vm.turn_off().await?;
            } else {
                vm.shut_down().await?;
            }
            vm.destroy().await?;
            if let Some(iso) = self.iso_in(vm) {
                iso.delete(api).await?;
            }
        }
        for iso in self.isos().await?.iter().filter(|iso| self.machine_of(iso).is_some_and(&is_meant)) {
            iso.delete(api).await?;
        }
        Ok(())
    }

    /// Deletes what a run that was cut off has left.
    pub(super) async fn sweep(&self) -> Result<()> {
        let _lock = self.lock_disks().await?;
        let vms = self.vms().await?;
        self.remove(|name| !vms.iter().any(|vm| vm.record.is_made && vm.name() == name)).await?;
        for iso in self.unused_isos(&vms).await? {
            iso.delete(self.api().await?).await?;
        }
        Ok(())
    }
}
