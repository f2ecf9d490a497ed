//! Making and changing the network and the machines.
//!
//! Each change is two applies: the resources, and once they are verified, the record that says so.

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use engine::Progress;
use model::{Instance, Tags};
use serde_json::Value;
use tofu::{Applied, Goal, Plan, Tofu};

use super::Modules;
use super::inputs::Inputs;
use super::kind::Start;
use super::reach::Addresses;
use super::record::{Machine, Made, Network, Part, Record};
use super::root::{NETWORK, seed_file};
use crate::cloud_init::{Seed, first_boot};
use crate::{Context, UserData};

/// After a provisioner has failed, a machine that is not there yet is unlikely to come.
const LIMIT_AFTER_FAILURE: Duration = Duration::from_secs(30);

impl Modules {
    /// tofu in the workspace `name`, which is to hold `part`.
    async fn tofu_for(&self, name: &str, part: Part) -> Result<Tofu> {
        let record = Record { owner: self.root.context.owner.clone(), place: self.place().await?, part };
        self.root.part(name, &record).await
    }

    fn inputs(&self, name: &str) -> Result<Inputs> {
        self.wanted(self.root.context.machine(name).with_context(|| format!("the project has no machine {name}"))?)
    }

    /// The record of `name`, if it has one.
    pub(super) async fn find(&self, name: &str) -> Result<Option<Record>> {
        let is_listed = self.root.names().await?.iter().any(|listed| listed == name);
        let record = if is_listed { self.root.record(name).await? } else { None };
        if let Some(record) = &record {
            self.require_place(record).await?;
        }
        Ok(record)
    }

    /// Changes the record alone, whatever the module would like to change.
    async fn confirm(&self, name: &str, part: Part) -> Result<()> {
        self.tofu_for(name, part).await?.apply_only("terraform_data.record").await
    }

    pub(super) async fn make_network(&self, progress: &Progress) -> Result<()> {
        let (Some(cloud), Context { project, owner, .. }) = (&self.root.kind.cloud, &self.root.context) else {
            return Ok(());
        };
        if self.network().await?.is_some() {
            return Ok(());
        }
        let network = Network {
            name: format!("{}-{}-{}", owner.project, owner.environment, owner.cluster),
            region: cloud.settings.region.clone(),
            subnet: cloud.settings.subnet_or_default(),
            pods: project.spec.kubernetes.pods(),
            made: None,
        };
        let tofu = self.tofu_for(NETWORK, Part::Network(network.clone())).await?;
        let made = tofu
            .apply_without_plan(Goal::Apply, progress)
            .await?
            .outputs
            .remove("network")
            .and_then(|output| output.value);
        self.confirm(NETWORK, Part::Network(Network { made, ..network })).await
    }

    /// The outputs of a network that is whole.
    async fn network(&self) -> Result<Option<Value>> {
        Ok(self.find(NETWORK).await?.and_then(|record| record.network()?.made.clone()))
    }

    pub(super) async fn make(&self, tags: &Tags, userdata: Option<&UserData>, progress: &Progress) -> Result<Instance> {
        let (Context { keys, .. }, kind, name) = (&self.root.context, &self.root.kind, &tags.name);
        if let Some(record) = self.find(name).await? {
            let machine = record.machine().context("its state holds no machine")?;
            if let Some(found) = self.found(machine).await? {
                ensure!(found.tags == *tags, "{name} exists, and is not as the project wants it; plan again");
                return Ok(found);
            }
            progress.say("removing what is left of an earlier one");
            let was_listed = self.is_running(name).await?.is_some();
            self.destroy(name, &record, progress).await?;
            if was_listed {
                // What the cloud listed need not be what the state held.
                *self.listing.lock().await = None;
            }
        }
        if self.is_running(name).await?.is_some() {
            bail!(self.missing_state(name));
        }
        let network = match kind.cloud {
            Some(_) => self.network().await?.context("the machines' network is missing")?,
            None => Value::Null,
        };
        let seed = Seed::new(tags, userdata, keys).await?;
        let machine = Machine {
            name: name.clone(),
            seed: seed_file(name),
            user: tags.user.clone(),
            login_key: keys.first_logins().await?.into_iter().next().context("there is no key to log in with")?,
            host_key: seed.host_key.clone(),
            network,
            inputs: self.inputs(name)?,
            made: None,
        };
        let is_user_module = kind.user_module.is_some();
        let text = if is_user_module { first_boot::mapping(&seed, tags)? } else { first_boot::archive(seed, tags) };
        let tofu = self.tofu_for(name, Part::Machine(machine.clone().into())).await?;
        self.root.write_seed(name, Some(&text))?;
        let applied = match is_user_module {
            true => self.run_user_module(name, &tofu, progress).await,
            false => tofu.apply_without_plan(Goal::Apply, progress).await,
        };
        self.root.write_seed(name, None)?;
        let applied = applied?;
        let made = self.verify(tags, &machine.inputs, &applied, progress).await?;
        tofu.untaint(&applied).await?;
        self.finish(Machine { made: Some(made), ..machine }).await
    }

    async fn run_user_module(&self, name: &str, tofu: &Tofu, progress: &Progress) -> Result<Applied> {
        let plan = plan(tofu, progress).await?;
        // A module that knows the address beforehand lets us look whether the machine is there already.
        if let Ok((given, _)) = Addresses::of(&plan.outputs)?.answering().await {
            bail!(self.missing_state(&format!("{name}, though SSH answers at {given}")));
        }
        tofu.apply_and_taint(&plan, progress).await
    }

    pub(super) async fn change(&self, tags: &Tags, progress: &Progress) -> Result<Instance> {
        let (kind, name) = (&self.root.kind, &tags.name);
        let had = self.find(name).await?.and_then(|record| record.machine().cloned());
        let (made, had) =
            had.and_then(|had| Some((had.made.clone()?, had))).with_context(|| format!("{name} does not exist"))?;
        let inputs = self.inputs(name)?;
        let is_stopped = self.is_running(name).await? == Some(false);
        let start = kind.cloud.as_ref().map(|cloud| &cloud.start);
        if let (true, Some(Start::Command(command))) = (is_stopped, start) {
            bail!("{name} is stopped, and OpenTofu cannot start it: use `{command}`");
        }
        let needs_module = kind.cloud.is_some() && (is_stopped || inputs != made.inputs || inputs != had.inputs);
        let renewed = made.inputs.clone().renewed(&inputs, kind);
        if !needs_module && made.tags == *tags && renewed == made.inputs {
            return self.found(&had).await?.with_context(|| format!("{name} no longer exists"));
        }
        self.root.write_seed(name, None)?;
        if !needs_module {
            let made = Some(Made { tags: tags.clone(), inputs: renewed, ..made });
            return self.finish(Machine { made, inputs: had.inputs.renewed(&inputs, kind), ..had }).await;
        }
        let machine = Machine { inputs, ..had };
        let tofu = self.tofu_for(name, Part::Machine(machine.clone().into())).await?;
        let plan = plan(&tofu, progress).await?;
        let mut losses = plan.changes.iter().filter(|change| change.is_destructive());
        if let Some(loss) = losses.find(|loss| !matches!(start, Some(Start::Resource(it)) if loss.address.contains(it)))
        {
            bail!("this was planned as a change in place, but OpenTofu would {loss}; nothing was changed");
        }
        let made = self.verify(tags, &machine.inputs, &tofu.apply(&plan, progress).await?, progress).await?;
        self.finish(Machine { made: Some(made), ..machine }).await
    }

    /// Our own modules are believed, because the cloud's API has answered for them. Of others we trust no exit status.
    async fn verify(&self, tags: &Tags, inputs: &Inputs, applied: &Applied, progress: &Progress) -> Result<Made> {
        let given = Addresses::of(&applied.outputs)?;
        let reached = match &self.root.kind.user_module {
            Some(module) => {
                let most = if applied.failed_provisioners.is_empty() { Duration::MAX } else { LIMIT_AFTER_FAILURE };
                progress.say(format!("looking for the machine at {}", given.addresses.join(" or ")));
                given.await_answer(module.boot_limit.min(most)).await
            }
            None => (given.addresses.iter().find_map(|it| Some((it.clone(), it.parse().ok()?))))
                .context("it gave no IPv4 address"),
        };
        let (reached_as, address) = reached.map_err(|why| {
            anyhow!(
                "the module reported success, but made no machine that can be reached: {why}{}\n\
                 the next `apply` has the module destroy `{}`, and tries again",
                failures(applied),
                tags.name
            )
        })?;
        Ok(Made { tags: tags.clone(), inputs: inputs.clone(), reached_as, address, internal: given.internal })
    }

    async fn finish(&self, machine: Machine) -> Result<Instance> {
        self.confirm(&machine.name, Part::Machine(machine.clone().into())).await?;
        self.note(&machine.name, true).await?;
        self.found(&machine).await?.context("it is gone again")
    }
}

async fn plan(tofu: &Tofu, progress: &Progress) -> Result<Plan> {
    let plan = tofu.plan(Goal::Apply).await?;
    plan.warnings.iter().for_each(|warning| progress.say(format!("warning: {}", warning.message)));
    Ok(plan)
}

pub(super) fn failures(applied: &Applied) -> String {
    applied.failed_provisioners.iter().map(|failure| format!("\n{}", failure.message)).collect()
}
