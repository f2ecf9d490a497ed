//! Whether the Proxmox cluster has what the project names.

use anyhow::Result;
use engine::Finding;
use project::ProxmoxImage;
use serde_json::Value;
use yaml::path;

use super::Proxmox;
use super::files::Storage;

const RULE: &str = "proxmox";
/// The first release that imports a disk image through the API.
const OLDEST: [u32; 2] = [8, 4];
/// Settings that Proxmox takes only from `root@pam` in person, whatever a token's privileges.
const FOR_ROOT: [&str; 11] = [
    "affinity",
    "amd-sev",
    "arch",
    "args",
    "hookscript",
    "hugepages",
    "intel-tdx",
    "ivshmem",
    "keephugepages",
    "spice_enhancements",
    "vmgenid",
];

impl Proxmox {
    pub(super) async fn check(&self) -> Result<Vec<Finding>> {
        let version: Value = self.api().await?.get("/version", &[]).await?;
        let release = version["release"].as_str().unwrap_or_default();
        let numbers: Vec<u32> = release.split('.').map_while(|number| number.parse().ok()).collect();
        if numbers[..] < OLDEST[..] {
            let message = format!("Proxmox VE {release} cannot import a cloud image with a token alone");
            let finding = Finding::error(RULE, message).hint("upgrade it to 8.4 or later");
            return Ok(vec![finding.at(self.context.locate(&["url"]))]);
        }
        let hosts = self.usable_hosts().await?;
        let (mut findings, privileges) =
            (self.check_hosts(&hosts).await?, self.missing_privileges(&hosts, numbers[0]).await?);
        // A storage that the token may not see would look missing.
        for host in hosts.iter().filter(|_| privileges.is_empty()) {
            findings.extend(self.check_storages(host).await?);
        }
        Ok([findings, self.check_options(), privileges].concat())
    }

    fn check_options(&self) -> Vec<Finding> {
        let refuse = |option: String| {
            Finding::error(RULE, format!("Proxmox lets no token set `{option}`"))
                .hint("remove it; root can set it with `qm set`, and hullwright leaves that alone")
                .at(self.context.locate(&["options", &option]))
        };
        self.settings.options().into_keys().filter(|option| FOR_ROOT.contains(&option.as_str())).map(refuse).collect()
    }

    async fn check_hosts(&self, usable: &[String]) -> Result<Vec<Finding>> {
        let known: Vec<_> = self.hosts().await?.into_iter().map(|host| host.node).collect();
        let finding = |host: &String| {
            if !known.contains(host) {
                Finding::error(RULE, format!("Proxmox has no host `{host}`"))
                    .hint(format!("it has: {}", known.join(", ")))
            } else if usable.is_empty() {
                Finding::error(RULE, format!("the host {host} is offline, and no other can take machines"))
            } else {
                Finding::warning(RULE, format!("the host {host} is offline, so new machines go to the others"))
            }
        };
        let unusable = self.settings.hosts.iter().filter(|host| !usable.contains(host));
        Ok(unusable.map(|host| finding(host).at(self.context.locate(&["hosts"]))).collect())
    }

    async fn check_storages(&self, host: &str) -> Result<Vec<Finding>> {
        let (api, project) = (self.api().await?, &self.context.project);
        let (storages, files) = (Storage::all(api, host).await?, self.settings.file_storage());
        let mut needs = vec![("storage", self.settings.storage.as_str(), "images"), ("fileStorage", files, "iso")];
        let mut findings = Vec::new();
        for (name, pool) in project.spec.pools_of(&self.context.name) {
            match ProxmoxImage::of(pool)? {
                ProxmoxImage::Download { .. } => needs.push(("fileStorage", files, "import")),
                ref image @ ProxmoxImage::Volume(ref volume) => {
                    let is_seen = storages.iter().any(|storage| volume.starts_with(&format!("{}:", storage.storage)));
                    if !is_seen || !self.image_file(host, image).exists(api).await? {
                        let finding = Finding::error(RULE, format!("{host} has no {volume} that the token may see"));
                        findings.push(finding.at(project.locate(&path!["machines", name, "image"])));
                    }
                }
            }
        }
        for (key, name, kind) in needs {
            let finding = match storages.iter().find(|storage| storage.storage == name && storage.is_active()) {
                Some(storage) if storage.takes(kind) => continue,
                Some(_) => Finding::error(RULE, format!("the storage `{name}` does not take `{kind}` content"))
                    .hint(format!("allow it under Datacenter > Storage > Edit > Content, or name another as `{key}`")),
                None => Finding::error(RULE, format!("{host} has no active storage `{name}`"))
                    .hint(format!("name another as `{key}`, or leave {host} out of `hosts`")),
            };
            findings.push(finding.at(self.context.locate(&[key])));
        }
        findings.dedup();
        Ok(findings)
    }
}
