//! One VM: reading it, and the calls that change it.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use model::Power;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use system::{Probe, wait_until};

use super::api::{Api, Parameters};
use super::config::Config;
use super::failure::retrying;
use super::record::Record;
use super::shape::Shape;

/// A first boot installs the agent.
const AGENT_LIMIT: Duration = Duration::from_secs(600);
const SWITCH_LIMIT: Duration = Duration::from_secs(300);
/// Seconds that a guest gets to shut down before it is turned off.
const SHUTDOWN_LIMIT: &str = "120";

/// A guest in the cluster's list, where only these fields are up to date.
#[derive(Debug, Deserialize)]
pub(super) struct Listed {
    pub vmid: u32,
    pub node: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    tags: String,
}

impl Listed {
    pub async fn all(api: &Api) -> Result<Vec<Self>> {
        let guests: Vec<Self> = api.get("/cluster/resources", &[("type", "vm")]).await?;
        Ok(guests.into_iter().filter(|guest| guest.kind == "qemu").collect())
    }

    pub async fn read(&self, api: &Api) -> Result<(Config, Record)> {
        let Self { vmid, node, .. } = self;
        let answer = api.get(&format!("/nodes/{node}/qemu/{vmid}/config"), &[("current", "1")]).await;
        let config = Config::of_answer(answer.with_context(|| format!("cannot read VM {vmid} on {node}"))?);
        let record = Record::read(config.get("description")).with_context(|| {
            format!("VM {vmid} has hullwright's tag, but no readable record in its notes (put the notes back, or remove the tag from a VM that is not the cluster's)")
        })?;
        Ok((config, record))
    }

    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.tags.split([';', ',', ' '])
    }
}

pub(super) struct Vm<'a> {
    api: &'a Api,
    pub host: String,
    /// Its settings in force when it was read, without those that wait for a restart.
    pub config: Config,
    pub record: Record,
}

impl<'a> Vm<'a> {
    /// None if it is a copy of one of ours, which is somebody else's.
    pub async fn read(api: &'a Api, guest: &Listed) -> Result<Option<Self>> {
        let (config, record) = guest.read(api).await?;
        Ok((record.id == guest.vmid).then(|| Self { api, host: guest.node.clone(), config, record }))
    }

    pub fn name(&self) -> &str {
        &self.record.tags.name
    }

    fn path(&self, rest: &str) -> String {
        format!("/nodes/{}/qemu/{}{rest}", self.host, self.record.id)
    }

    /// For a call that does no harm when it is made twice.
    async fn change(&self, method: Method, rest: &str, parameters: Parameters<'_>) -> Result<()> {
        retrying(async || self.api.change(method.clone(), &self.path(rest), parameters).await).await
    }

    pub async fn power(&self) -> Result<Power> {
        let status: Value = self.api.get(&self.path("/status/current"), &[]).await?;
        Ok(if status["status"] == "running" { Power::Running } else { Power::Stopped })
    }

    async fn switch(&self, wanted: Power, action: &str, parameters: Parameters<'_>) -> Result<()> {
        retrying(async || {
            self.api.await_earlier_tasks(&self.host).await?;
            if self.power().await? == wanted {
                return Ok(());
            }
            self.api.change(Method::POST, &self.path(&format!("/status/{action}")), parameters).await
        })
        .await?;
        // For a VM under HA, the task ends as soon as the wish is noted.
        wait_until(&format!("the {action} of VM {}", self.record.id), SWITCH_LIMIT, || async {
            Ok(if self.power().await? == wanted {
                Probe::Ready(())
            } else {
                Probe::Waiting("its power is as before".into())
            })
        })
        .await
    }

    pub async fn start(&self) -> Result<()> {
        self.switch(Power::Running, "start", &[]).await
    }

    pub async fn shut_down(&self) -> Result<()> {
        self.switch(Power::Stopped, "shutdown", &[("timeout", SHUTDOWN_LIMIT), ("forceStop", "1")]).await
    }

    pub async fn turn_off(&self) -> Result<()> {
        self.switch(Power::Stopped, "stop", &[]).await
    }

    pub async fn set(&self, parameters: Parameters<'_>) -> Result<()> {
        self.change(Method::POST, "/config", parameters).await
    }

    /// Sets what `changes` finds missing, which it is asked again after a fault: a new disk must not be made twice.
    pub async fn converge(&self, changes: impl Fn(&Config) -> Config) -> Result<()> {
        retrying(async || {
            self.api.await_earlier_tasks(&self.host).await?;
            let changes = changes(&Config::of_answer(self.api.get(&self.path("/config"), &[]).await?));
            if changes == Config::default() {
                return Ok(());
            }
            self.api.change(Method::POST, &self.path("/config"), &changes.parameters()).await
        })
        .await
    }

    /// Replaces its record, unless that is the same.
    pub async fn save(&mut self, record: Record) -> Result<()> {
        if record != self.record {
            self.set(&[("description", &record.write_into(self.config.get("description"))?)]).await?;
            self.record = record;
        }
        Ok(())
    }

    pub async fn grow_disks(&self, shape: &Shape) -> Result<()> {
        for (slot, size) in shape.drives().filter(|(slot, size)| self.config.is_smaller(slot, *size)) {
            self.change(Method::PUT, "/resize", &[("disk", &slot), ("size", &format!("{size}G"))]).await?;
        }
        Ok(())
    }

    pub async fn destroy(&self) -> Result<()> {
        // Purged from backup jobs and HA, which would otherwise pass to the next VM with this id.
        let parameters = [("purge", "1"), ("destroy-unreferenced-disks", "0")];
        retrying(async || {
            self.api.await_earlier_tasks(&self.host).await?;
            let is_this = |guest: &Listed| {
                guest.vmid == self.record.id && guest.tags().any(|tag| tag.ends_with(&self.record.owner.cluster))
            };
            if Listed::all(self.api).await?.iter().any(is_this) {
                self.api.change(Method::DELETE, &self.path(""), &parameters).await?;
            }
            Ok(())
        })
        .await
    }

    /// The address of its own network card, by the guest agent. `virtual_ip` may be on that card too.
    pub async fn ask_address(&self, virtual_ip: Option<Ipv4Addr>) -> Result<Ipv4Addr> {
        let answer: Value = self.api.get_once(&self.path("/agent/network-get-interfaces"), &[]).await?;
        let is_ours = |card: &&Value| {
            card["hardware-address"]
                .as_str()
                .is_some_and(|its| its.eq_ignore_ascii_case(self.config.hardware_address()))
        };
        let cards = answer["result"].as_array().into_iter().flatten().filter(is_ours);
        let entries = cards.filter_map(|card| card["ip-addresses"].as_array()).flatten();
        let addresses = entries.filter_map(|entry| entry["ip-address"].as_str()?.parse::<Ipv4Addr>().ok());
        addresses
            .filter(|address| !address.is_link_local() && Some(*address) != virtual_ip)
            .min_by_key(|address| Some(*address) != self.record.address)
            .context("its network card has no IPv4 address")
    }

    pub async fn await_address(&self, virtual_ip: Option<Ipv4Addr>) -> Result<Ipv4Addr> {
        let ask = || async { Ok(Probe::of(self.ask_address(virtual_ip).await)) };
        wait_until("the guest agent", AGENT_LIMIT, ask).await.context(
            "the VM told no address; it needs DHCP and a package mirror for qemu-guest-agent, or `addresses` in its pool",
        )
    }
}
