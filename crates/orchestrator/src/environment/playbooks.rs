//! Running playbooks, and keeping the records of their runs.

use std::collections::BTreeMap;

use ansible::{Inventory, Member, Playbook};
use anyhow::{Context, Result};
use engine::Progress;
use model::{Fingerprint, Observation, PlaybookRecord};
use nodes::RecordStore;
use nodes::api::Api;
use project::{Machine, Project, Stage};

use super::Environment;
use crate::execute::on_each;

fn playbook<'a>(project: &'a Project, name: &str) -> Result<Playbook<'a>> {
    Playbook::all(project).find(|playbook| playbook.name() == name).context("there is no such playbook")
}

impl Environment {
    /// The machines of `project`, each with the way to it if it exists.
    fn inventory(&self, project: &Project, seen: &Observation) -> Inventory {
        let member = |machine: &Machine| Member {
            machine: machine.clone(),
            host: seen.machines.get(&machine.name).map(|seen| self.host_of(&seen.instance)),
        };
        Inventory { members: project.machines().iter().map(member).collect() }
    }

    /// Where records are kept in an external cluster, once the way to that is known.
    async fn cluster_store(&self) -> Result<Option<RecordStore>> {
        if self.project.spec.playbooks.is_empty() || self.external().await?.is_none() {
            return Ok(None);
        }
        Ok(Some(RecordStore::Cluster(Api::connect(&self.kubeconfig().await?).await?)))
    }

    async fn stores(&self, Inventory { members }: &Inventory) -> Result<Vec<RecordStore>> {
        let store = |Member { machine, host }: &Member| {
            Ok(RecordStore::Machine(host.clone().with_context(|| format!("{} does not exist", machine.name))?.into()))
        };
        members.iter().map(store).chain(self.cluster_store().await?.map(Ok)).collect()
    }

    /// The records in an external cluster, by playbook.
    pub(crate) async fn playbook_records(&self) -> Result<BTreeMap<String, PlaybookRecord>> {
        let mut records = BTreeMap::new();
        if let Some(store) = self.cluster_store().await? {
            for playbook in Playbook::all(&self.project) {
                records.extend(store.read(&playbook).await?.map(|record| (playbook.name().to_owned(), record)));
            }
        }
        Ok(records)
    }

    pub(crate) fn fingerprint(&self, project: &Project, name: &str, seen: &Observation) -> Result<Fingerprint> {
        playbook(project, name)?.fingerprint(&self.inventory(project, seen))
    }

    pub(crate) async fn run_playbook(
        &self,
        project: &Project,
        name: &str,
        seen: &Observation,
        progress: &Progress,
    ) -> Result<()> {
        let (playbook, inventory) = (playbook(project, name)?, self.inventory(project, seen));
        let stores = self.stores(&inventory).await?;
        let record = playbook.fingerprint(&inventory)?.record(system::random_hex(16)?);
        let kubeconfig = match self.is_external() || project.spec.playbooks[name].after > Stage::Machines {
            true => Some(fs_err::read_to_string(self.working_kubeconfig().await?)?),
            false => None,
        };
        // After half a run, going back to the old files must not look as if they were still in effect.
        on_each(&stores, |store| store.erase(&playbook)).await?;
        playbook.run(&inventory, kubeconfig.as_deref(), progress).await?;
        on_each(&stores, |store| store.write(&playbook, &record)).await
    }

    pub(crate) async fn forget_playbook(&self, project: &Project, name: &str, seen: &Observation) -> Result<()> {
        let playbook = playbook(project, name)?;
        on_each(&self.stores(&self.inventory(project, seen)).await?, |store| store.erase(&playbook)).await
    }
}
