//! What the providers share that run an OpenTofu module for each machine.

mod changes;
mod guard;
mod inputs;
mod kind;
mod leftovers;
mod limits;
mod reach;
mod record;
mod removal;
mod root;
mod values;

use std::collections::BTreeSet;

use anyhow::Result;
use engine::{Finding, Progress};
use futures::{StreamExt, TryStreamExt, stream};
use model::{Capabilities, Impact, Instance, Pending, Power, Site, Tags};
use tokio::sync::Mutex;
use yaml::path;

use self::inputs::Inputs;
pub(crate) use self::kind::{Cloud, Kind, Size, Start, UserModule, without_credentials};
use self::record::{Listing, Machine, Record};
use self::root::{NETWORK, Root};
pub(crate) use self::values::secret_in;
use crate::cloud_init::first_boot;
use crate::{Context, Inventory, Preload, Provider, UserData};

const PARALLEL_READS: usize = 8;

pub(crate) fn open(context: Context, kind: Kind) -> Box<dyn Provider> {
    Box::new(Modules { root: Root::new(context, kind), listing: Mutex::default() })
}

struct Modules {
    root: Root,
    listing: Mutex<Option<Listing>>,
}

impl Modules {
    /// What the module of `machine` would be given now.
    fn wanted(&self, machine: &project::Machine) -> Result<Inputs> {
        Inputs::of(&self.root.kind, &self.root.context.project, machine)
    }

    /// None for a machine that is half made, or that the cloud no longer has.
    async fn found(&self, machine: &Machine) -> Result<Option<Instance>> {
        let (Some(made), kind) = (&machine.made, &self.root.kind) else { return Ok(None) };
        let power = match self.is_running(&machine.name).await? {
            None if kind.cloud.is_some() => return Ok(None),
            Some(false) => Power::Stopped,
            _ => Power::Running,
        };
        let mut pending = Vec::new();
        if let Some(wanted) = self.root.context.machine(&machine.name) {
            pending = made.inputs.pending(&self.wanted(wanted)?, kind);
        }
        if machine.inputs != made.inputs {
            pending.push(Pending { impact: Impact::Reboot, reason: "an earlier change did not finish".to_owned() });
        }
        let reached = reach::resolve(&made.reached_as).await.unwrap_or(made.address);
        Ok(Some(Instance {
            public: made.internal.map(|_| reached),
            host_key: Some(machine.host_key.clone()),
            pending,
            ..Instance::new(made.tags.clone(), made.internal.unwrap_or(reached), power)
        }))
    }

    async fn records(&self, names: &[String]) -> Result<Vec<Record>> {
        let records = stream::iter(names).map(|name| self.root.record(name)).buffered(PARALLEL_READS);
        Ok(records.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// What is wrong with the user's module, or with our call of it.
    async fn check_module(&self) -> Result<Vec<Finding>> {
        let (project, source) = (&self.root.context.project, self.root.context.locate(&["source"]));
        let mut findings = self.root.unopened().await?.0.validate().await?;
        findings.retain(Finding::is_error);
        if findings.is_empty() {
            return Ok([first_boot::unmappable(project), self.second_attempts().await?].concat());
        }
        let place = |finding: Finding| match finding.file {
            Some(_) => finding,
            None => finding.at(source.clone()).hint(format!(
                "a module takes the inputs {}, and those in `vars`; it has the output ip_vm",
                project::MODULE_INPUTS.join(", ")
            )),
        };
        Ok(findings.into_iter().map(place).chain(first_boot::unmappable(project)).collect())
    }

    async fn check_network(&self, cloud: &project::CloudProvider) -> Result<Option<Finding>> {
        let made = self.find(NETWORK).await?.and_then(|record| record.network().cloned());
        Ok(made.filter(|made| made.subnet != cloud.subnet_or_default() || made.region != cloud.region).map(|made| {
            let message = format!("the machines' network is {} in {}, and cannot change", made.subnet, made.region);
            Finding::error("project-file", message)
                .hint("change it back, or run `hullwright destroy` first")
                .at(self.root.context.locate(&[]))
        }))
    }
}

#[async_trait::async_trait(?Send)]
impl Provider for Modules {
    fn capabilities(&self) -> Capabilities {
        match self.root.kind.cloud {
            Some(_) => Capabilities { resize: Impact::Reboot, filters_ports: true, ..Default::default() },
            // A module may well ignore a new size and report success, so only a new machine is sure to have it.
            None => {
                Capabilities { site: "the machines' OpenTofu states", resize: Impact::Replace, ..Default::default() }
            }
        }
    }

    async fn check_project(&self) -> Result<Vec<Finding>> {
        let (project, kind) = (&self.root.context.project, &self.root.kind);
        if kind.cloud.as_ref().is_some_and(|cloud| cloud.settings.admin_from.is_none()) {
            let finding = Finding::error("project-file", "`adminFrom` is missing, so nobody could reach the machines")
                .hint("list your public address, as in `adminFrom: [192.0.2.1/32]`");
            return Ok(vec![finding.at(self.root.context.locate(&[]))]);
        }
        let unfit = |machine: &project::Machine| {
            let finding = Finding::error("project-file", format!("{:#}", self.wanted(machine).err()?));
            Some(finding.at(project.locate(&path!["machines", &machine.pool])))
        };
        let mut findings: Vec<_> = project.machines().iter().filter_map(unfit).collect();
        findings.extend(kind.cloud.iter().flat_map(|cloud| limits::oversized(cloud, project)));
        findings.dedup();
        if let Some(cloud) = &kind.cloud {
            findings.extend(self.check_network(&cloud.settings).await?);
        } else if kind.user_module.is_some() {
            findings.extend(self.check_module().await?);
        } else if let Some(lender) = kind.lender {
            // This reads the key and fetches the provider.
            self.root.tofu().await?;
            for name in self.abandoned(&self.records(&self.root.names().await?).await?).await? {
                let message = format!("{name} was left half made, and may still hold a {lender} machine");
                findings.push(Finding::warning("machine-state", message).hint(self.way_to_drop(&name, lender)));
            }
        }
        Ok(findings)
    }

    async fn check_deletion(&self, name: &str) -> Result<Vec<Finding>> {
        let Some(record) = self.find(name).await? else { return Ok(Vec::new()) };
        let refuse = |error: anyhow::Error| {
            Finding::error("machine-state", format!("OpenTofu cannot plan to delete {name}: {error:#}"))
        };
        Ok(self.rehearse_removal(name, &record).await.err().map(refuse).into_iter().collect())
    }

    async fn fetch(&self, _: &Preload, _: &Progress) -> Result<()> {
        self.root.tofu().await.map(drop)
    }

    async fn observe(&self) -> Result<Inventory> {
        let names = self.root.names().await?;
        let records = self.records(&names).await?;
        for record in &records {
            self.require_place(record).await?;
        }
        let looks = stream::iter(records.iter().filter_map(Record::machine)).map(|machine| self.found(machine));
        let machines = looks.buffered(PARALLEL_READS).try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
        let recorded: Vec<_> = records.iter().filter_map(|record| Some(record.machine()?.name.as_str())).collect();
        self.require_states(&recorded).await?;
        let has_network = records.iter().filter_map(Record::network).any(|network| network.made.is_some());
        let leftovers = self.sweepable(&records).await?;
        let site = match (names.is_empty(), has_network || self.root.kind.cloud.is_none()) {
            (true, _) => Site::Absent,
            _ if !leftovers.is_empty() => Site::with_leftovers(&leftovers),
            (false, true) => Site::Ready,
            (false, false) => Site::Stale("the machines' network is half made".to_owned()),
        };
        Ok(Inventory { site, machines })
    }

    async fn clusters(&self) -> Result<Vec<String>> {
        let mut ids: BTreeSet<_> = self.root.listed().await?.into_iter().map(|(cluster, _)| cluster).collect();
        ids.extend(self.listing().await?.iter().flat_map(|listing| &listing.machines).map(|seen| seen.cluster.clone()));
        Ok(ids.into_iter().filter(|id| !id.is_empty()).collect())
    }

    async fn prepare(&self, progress: &Progress) -> Result<()> {
        for name in self.sweepable(&self.records(&self.root.names().await?).await?).await? {
            self.remove(&name, progress).await?;
        }
        self.make_network(progress).await
    }

    async fn create(
        &self,
        tags: &Tags,
        userdata: Option<&UserData>,
        _: &Preload,
        progress: &Progress,
    ) -> Result<Instance> {
        self.make(tags, userdata, progress).await
    }

    async fn update(&self, tags: &Tags, progress: &Progress) -> Result<Instance> {
        self.change(tags, progress).await
    }

    async fn delete(&self, name: &str, progress: &Progress) -> Result<()> {
        self.remove(name, progress).await
    }

    async fn clear(&self, progress: &Progress) -> Result<()> {
        let mut names = self.root.names().await?;
        names.sort_by_key(|name| name == NETWORK);
        for name in names {
            self.remove(&name, progress).await?;
        }
        self.forget_notes()
    }
}
