//! The `multipass` provider. An instance's name says whose it is, because Multipass has no tags.

mod client;
mod records;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use engine::{Finding, Progress, Refusal};
use model::{Capabilities, Impact, Instance, Pending, Power, Site, Tags};
use project::{Bytes, MultipassProvider};
use system::{Probe, wait_until};
use yaml::path;

use self::client::{Client, Listed, Size};
use self::records::{Record, Records};
use crate::cloud_init::{Seed, first_boot};
use crate::{Context, Inventory, Preload, Provider, UserData};

const DEFAULT_IMAGE: &str = "24.04";
/// Multipass makes an instance's name its first host name.
const LONGEST_INSTANCE_NAME: usize = 63;
const ADDRESS_LIMIT: Duration = Duration::from_secs(120);
const EARLIER_LAUNCH_LIMIT: Duration = Duration::from_secs(1800);

pub(crate) fn open(context: Context, settings: MultipassProvider) -> Box<dyn Provider> {
    let program = settings.program.map(|file| checkout::from_root_or_home(&context.project.root, &file));
    Box::new(Multipass { client: Client { program }, records: Records(context.state.clone()), context })
}

struct Multipass {
    context: Context,
    client: Client,
    records: Records,
}

impl Multipass {
    /// How the instances' names begin in this project and environment.
    fn family(&self) -> String {
        format!("hw{}-", &engine::digest([&self.context.owner.project, &self.context.owner.environment])[..6])
    }

    fn instance_name(&self, name: &str) -> String {
        format!("{}{}-{name}", self.family(), self.context.owner.cluster)
    }

    /// This cluster's instances, by their machines' names.
    async fn ours(&self) -> Result<Vec<(String, Listed)>> {
        let prefix = self.instance_name("");
        let named = |instance: Listed| Some((instance.name.strip_prefix(&prefix)?.to_owned(), instance));
        Ok(self.client.list().await?.into_iter().filter_map(named).collect())
    }

    async fn instance(&self, name: &str) -> Result<Option<Listed>> {
        Ok(self.ours().await?.into_iter().find_map(|(found, instance)| (found == name).then_some(instance)))
    }

    /// The record of a machine that has an instance.
    fn record(&self, name: &str) -> Result<Record> {
        let lost = || {
            let hint = format!(
                "bring back .hullwright/{}, or delete it: multipass delete --purge {}",
                self.context.owner.environment,
                self.instance_name(name)
            );
            Refusal::new("machine-state", format!("{name} exists, but the state folder has no record of it"), hint)
        };
        Ok(self.records.get(name)?.ok_or_else(lost)?)
    }

    /// The image and disk that the project gives the machine `name`.
    fn wanted(&self, name: &str) -> Option<(&str, u64)> {
        let pool = &self.context.project.spec.machines[&self.context.machine(name)?.pool];
        Some((pool.image.as_deref().unwrap_or(DEFAULT_IMAGE), pool.disk_or_default()))
    }

    /// None for a half-made machine.
    fn found(&self, record: &Record, instance: &Listed) -> Option<Instance> {
        let address = instance.address().unwrap_or(record.address?);
        let power = if instance.is_on() { Power::Running } else { Power::Stopped };
        let mut found = Instance::new(record.tags.clone(), address, power);
        let (image, disk) = self.wanted(&record.tags.name).unwrap_or((&record.image, record.disk));
        if release(image) != release(&record.image) {
            found.pending.push(Pending { impact: Impact::Replace, reason: format!("its image becomes {image}") });
        }
        if disk != record.disk {
            let impact = if disk > record.disk { Impact::Reboot } else { Impact::Replace };
            let reason = format!("its disk goes from {} to {}", Bytes(record.disk), Bytes(disk));
            found.pending.push(Pending { impact, reason });
        }
        Some(Instance { host_key: Some(record.host_key.clone()), ..found })
    }

    /// The half-made machines that have left the project, so that no `create` will come back to them.
    fn abandoned(&self, instances: &[(String, Listed)]) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (name, instance) in instances {
            if self.wanted(name).is_none() && self.found(&self.record(name)?, instance).is_none() {
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    /// Records a machine that has been told to run, once it does.
    async fn settle(&self, mut record: Record) -> Result<Instance> {
        let name = &record.tags.name;
        let instance = wait_until(&format!("the address of {name}"), ADDRESS_LIMIT, || async {
            let instance =
                self.instance(name).await?.context("multipass reported success, but lists no such machine")?;
            let is_up = instance.is_on() && instance.address().is_some();
            Ok(if is_up { Probe::Ready(instance) } else { Probe::Waiting(format!("its state is {}", instance.state)) })
        })
        .await?;
        record.address = instance.address();
        self.records.put(&record)?;
        self.found(&record, &instance).context("it has no address")
    }
}

/// One name for each of Ubuntu's long-term releases. `lts` and `default` move on, and stay as they are.
fn release(image: &str) -> &str {
    match image.strip_prefix("release:").unwrap_or(image) {
        "jammy" => "22.04",
        "noble" => "24.04",
        "resolute" => "26.04",
        other => other,
    }
}

fn size(record: &Record) -> Size {
    Size { cpus: record.tags.cores.into(), memory: record.tags.memory, disk: record.disk }
}

#[async_trait::async_trait(?Send)]
impl Provider for Multipass {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            site: "the records of the Multipass machines",
            resize: Impact::Reboot,
            stops: true,
            ..Default::default()
        }
    }

    fn check_host(&self) -> Vec<Finding> {
        self.client.command().err().map(|refusal| refusal.findings).unwrap_or_default()
    }

    async fn check_project(&self) -> Result<Vec<Finding>> {
        let (project, room) = (&self.context.project, LONGEST_INSTANCE_NAME - self.instance_name("").len());
        let too_long = project.machines().iter().find(|machine| machine.name.len() > room).map(|machine| {
            Finding::error("project-file", format!("`{}` is too long a name for Multipass", machine.name))
                .hint(format!("set a `hostname` of at most {room} characters"))
                .at(project.locate(&path!["machines", &machine.pool, "hostname"]))
        });
        Ok(self.check_host().into_iter().chain(too_long).chain(first_boot::unmappable(project)).collect())
    }

    /// Multipass has no command that only fetches an image.
    async fn fetch(&self, _: &Preload, _: &Progress) -> Result<()> {
        Ok(())
    }

    async fn observe(&self) -> Result<Inventory> {
        let (instances, mut machines) = (self.ours().await?, Vec::new());
        for (name, instance) in &instances {
            machines.extend(self.found(&self.record(name)?, instance));
        }
        let site = match self.abandoned(&instances)? {
            names if !names.is_empty() => Site::with_leftovers(&names),
            _ if self.records.any() => Site::Ready,
            _ => Site::Absent,
        };
        Ok(Inventory { site, machines })
    }

    async fn clusters(&self) -> Result<Vec<String>> {
        let family = self.family();
        let id = |instance: Listed| Some(instance.name.strip_prefix(&family)?.split('-').next()?.to_owned());
        Ok(self.client.list().await?.into_iter().filter_map(id).collect::<BTreeSet<_>>().into_iter().collect())
    }

    async fn prepare(&self, progress: &Progress) -> Result<()> {
        for name in self.abandoned(&self.ours().await?)? {
            self.delete(&name, progress).await?;
        }
        self.records.begin()
    }

    async fn create(
        &self,
        tags: &Tags,
        userdata: Option<&UserData>,
        _: &Preload,
        progress: &Progress,
    ) -> Result<Instance> {
        let name = &tags.name;
        if let Some(instance) = self.instance(name).await?
            && let Some(found) = self.found(&self.record(name)?, &instance)
        {
            ensure!(found.tags == *tags, "{name} exists, and is not as the project wants it; plan again");
            return Ok(found);
        }
        let (image, disk) = self.wanted(name).with_context(|| format!("the project has no machine {name}"))?;
        let seed = Seed::new(tags, userdata, &self.context.keys).await?;
        let cloud_init = first_boot::mapping(&seed, tags)?;
        let record =
            Record { tags: tags.clone(), image: image.to_owned(), disk, host_key: seed.host_key, address: None };
        self.records.put(&record)?;
        progress.say(format!("launching {image}"));
        // The daemon goes on with a launch whose client was interrupted, and lists the instance only later.
        wait_until("an earlier launch", EARLIER_LAUNCH_LIMIT, || async {
            if let Some(half_made) = self.instance(name).await? {
                self.client.delete(&half_made.name).await?;
            }
            match self.client.launch(&self.instance_name(name), image, size(&record), &cloud_init).await {
                Err(error)
                    if ["is being prepared", "already exists"].iter().any(|it| error.to_string().contains(it)) =>
                {
                    Ok(Probe::Waiting(error.to_string()))
                }
                launched => launched.map(Probe::Ready),
            }
        })
        .await?;
        self.settle(record).await
    }

    async fn update(&self, tags: &Tags, progress: &Progress) -> Result<Instance> {
        let name = &tags.name;
        let instance = self.instance(name).await?.with_context(|| format!("{name} does not exist"))?;
        let had = self.record(name)?;
        let disk = self.wanted(name).map_or(had.disk, |(_, disk)| disk.max(had.disk));
        let record = Record { tags: tags.clone(), disk, ..had.clone() };
        let resizes = size(&record) != size(&had);
        if resizes {
            progress.say("stopping it to change its size");
            self.client.resize(&instance, size(&record)).await?;
        }
        if resizes || !instance.is_on() {
            self.client.start(&instance).await?;
        }
        self.settle(record).await
    }

    async fn stop(&self, name: &str) -> Result<()> {
        let instance = self.instance(name).await?.with_context(|| format!("{name} does not exist"))?;
        if instance.is_on() { self.client.stop(&instance).await } else { Ok(()) }
    }

    async fn start(&self, name: &str, _: &Progress) -> Result<Instance> {
        let instance = self.instance(name).await?.with_context(|| format!("{name} does not exist"))?;
        if !instance.is_on() {
            self.client.start(&instance).await?;
        }
        self.settle(self.record(name)?).await
    }

    async fn delete(&self, name: &str, _: &Progress) -> Result<()> {
        if let Some(instance) = self.instance(name).await? {
            self.client.delete(&instance.name).await?;
        }
        self.records.remove(name)
    }

    async fn clear(&self, _: &Progress) -> Result<()> {
        for (_, instance) in self.ours().await? {
            self.client.delete(&instance.name).await?;
        }
        self.records.clear()
    }
}
