//! What the token must be allowed, asked before anything changes.

use std::collections::BTreeMap;

use anyhow::Result;
use engine::{Finding, Refusal};
use project::ProxmoxImage;
use serde_json::Value;

use super::Proxmox;

const VMS: &str = "/vms";
const FOR_VMS: [&str; 10] = [
    "VM.Allocate",
    "VM.Audit",
    "VM.Config.CDROM",
    "VM.Config.CPU",
    "VM.Config.Disk",
    "VM.Config.HWType",
    "VM.Config.Memory",
    "VM.Config.Network",
    "VM.Config.Options",
    "VM.PowerMgmt",
];
const FOR_DISKS: [&str; 2] = ["Datastore.AllocateSpace", "Datastore.Audit"];
const FOR_FILES: [&str; 3] = ["Datastore.Allocate", "Datastore.AllocateTemplate", "Datastore.Audit"];
/// The zone of bridges that are not part of an SDN.
const PLAIN_ZONE: &str = "/sdn/zones/localnetwork";

/// By path, each privilege and whether it reaches the paths below.
type Granted = BTreeMap<String, BTreeMap<String, Value>>;

impl Proxmox {
    /// An error that names those of `privileges` that the token lacks on `path`.
    async fn lacks(&self, path: &str, privileges: &[&str]) -> Result<Option<Finding>> {
        let api = self.api().await?;
        let granted: Granted = api.get("/access/permissions", &[("path", path)]).await?;
        // A VM has a path of its own below this one.
        let counts = |reaches_below: &Value| path != VMS || *reaches_below != 0;
        let has = |privilege: &str| granted.get(path).and_then(|there| there.get(privilege)).is_some_and(counts);
        let missing: Vec<_> = privileges.iter().copied().filter(|privilege| !has(privilege)).collect();
        let finding = Finding::error(
            "privilege",
            format!("the token {} lacks {} on {path}", api.token_id, missing.join(", ")),
        )
        .hint("add that to its role; a token with privilege separation needs the role both itself and for its user")
        .at(self.context.locate(&["token"]));
        Ok((!missing.is_empty()).then_some(finding))
    }

    fn file_storage_path(&self) -> String {
        format!("/storage/{}", self.settings.file_storage())
    }

    /// Proxmox leaves out of its list what the token may not see, and that must not pass for absence.
    pub(super) async fn require_vm_audit(&self) -> Result<()> {
        Ok(Refusal::unless_empty(self.lacks(VMS, &["VM.Audit"]).await?.into_iter().collect())?)
    }

    pub(super) async fn missing_deletion_privileges(&self) -> Result<Vec<Finding>> {
        let vms = self.lacks(VMS, &["VM.Allocate", "VM.PowerMgmt"]).await?;
        let files = self.lacks(&self.file_storage_path(), &["Datastore.Allocate", "Datastore.Audit"]).await?;
        Ok(vms.into_iter().chain(files).collect())
    }

    async fn lacks_network(&self) -> Result<Option<Finding>> {
        let bridge = format!(
            "/{}{}",
            self.settings.bridge(),
            self.settings.vlan.map(|tag| format!("/{tag}")).unwrap_or_default()
        );
        let Some(finding) = self.lacks(&format!("{PLAIN_ZONE}{bridge}"), &["SDN.Use"]).await? else { return Ok(None) };
        // The bridge may be a network in a zone whose name we are not told.
        let granted: Granted = self.api().await?.get("/access/permissions", &[]).await?;
        let in_zone = |path: &str| path.starts_with("/sdn/zones/") && !path.starts_with(PLAIN_ZONE);
        Ok((!granted.iter().any(|(path, there)| in_zone(path) && there.contains_key("SDN.Use"))).then_some(finding))
    }

    /// All that the token lacks to make the project's machines on `hosts`, which run the major version `release`.
    pub(super) async fn missing_privileges(&self, hosts: &[String], release: u32) -> Result<Vec<Finding>> {
        let pools = || self.context.project.spec.pools_of(&self.context.name).map(|(_, pool)| pool);
        let mut for_vms = FOR_VMS.to_vec();
        if pools().any(|pool| pool.addresses.is_none()) {
            for_vms.push(if release < 9 { "VM.Monitor" } else { "VM.GuestAgent.Audit" });
        }
        let mut findings = vec![
            self.lacks(VMS, &for_vms).await?,
            self.lacks(&format!("/storage/{}", self.settings.storage), &FOR_DISKS).await?,
            self.lacks(&self.file_storage_path(), &FOR_FILES).await?,
            self.lacks_network().await?,
        ];
        if self.settings.options().contains_key("startup") {
            // It changes how the host boots.
            findings.push(self.lacks("/", &["Sys.Modify"]).await?);
        }
        let downloads = pools().any(|pool| matches!(ProxmoxImage::of(pool), Ok(ProxmoxImage::Download { .. })));
        if downloads && self.lacks("/", &["Sys.Audit", "Sys.Modify"]).await?.is_some() {
            for host in hosts {
                findings.push(self.lacks(&format!("/nodes/{host}"), &["Sys.AccessNetwork"]).await?);
            }
        }
        Ok(findings.into_iter().flatten().collect())
    }
}
