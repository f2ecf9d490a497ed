//! How an environment stands.

use std::net::Ipv4Addr;

use anyhow::Result;
use deploy::UnitStatus;
use model::{FirstBoot, MachineState, Power};
use nodes::diagnosis::Problem;
use render::Options;
use serde::Serialize;

use crate::environment::Environment;

/// Machines, nodes and units, each as it was just observed.
#[derive(Debug, Serialize)]
pub struct Status {
    /// Those that exist, and those of the project that do not.
    pub machines: Vec<MachineStatus>,
    /// Those that the API server knows.
    pub nodes: Vec<NodeStatus>,
    /// Those of the project.
    pub units: Vec<UnitStatus>,
    /// Those of each control plane that answers.
    pub certificates: Vec<CertificateStatus>,
    /// What `diagnose` finds.
    pub problems: Vec<Problem>,
}

impl Status {
    /// Whether all that the project has exists, answers and is healthy.
    pub fn is_healthy(&self) -> bool {
        self.machines.iter().all(|machine| machine.state == "running")
            && self.nodes.iter().all(|node| node.ready)
            && self.units.iter().all(|unit| unit.ready)
            && !self.problems.iter().any(Problem::is_error)
    }
}

/// One control plane's certificates.
#[derive(Debug, Serialize)]
pub struct CertificateStatus {
    /// The control plane.
    pub machine: String,
    /// When the first of them expires.
    pub expires: jiff::Timestamp,
}

/// One machine.
#[derive(Debug, Serialize)]
pub struct MachineStatus {
    /// Its host name.
    pub name: String,
    /// Its pool.
    pub pool: String,
    /// None if it does not exist.
    pub address: Option<Ipv4Addr>,
    /// `running`, `booting`, `unreachable`, `stopped` or `absent`.
    pub state: &'static str,
}

/// One node.
#[derive(Debug, Serialize)]
pub struct NodeStatus {
    /// Its name.
    pub name: String,
    /// Whether it is Ready.
    pub ready: bool,
    /// Its kubelet's version.
    pub version: String,
}

impl MachineStatus {
    fn of(seen: &MachineState) -> Self {
        let state = match (seen.instance.power, &seen.facts) {
            (Power::Stopped, _) => "stopped",
            (_, Err(_)) => "unreachable",
            (_, Ok(facts)) if facts.first_boot == FirstBoot::Running => "booting",
            (_, Ok(_)) => "running",
        };
        let tags = &seen.instance.tags;
        Self { name: tags.name.clone(), pool: tags.pool.clone(), address: Some(seen.instance.address), state }
    }
}

impl Environment {
    /// Looks at everything. Changes nothing.
    pub async fn status(&self, options: &Options) -> Result<Status> {
        // Secrets only tell whether changes are pending, and must not keep anyone from looking.
        let project =
            checkout::with_secrets(&self.project, &[], &self.programs).await.unwrap_or_else(|_| self.project.clone());
        let units = self.render_live(&project, options).await?.units;
        let seen = self.observe(&units).await?;
        let absent = project.machines().iter().filter(|machine| !seen.machines.contains_key(&machine.name));
        let absent = absent.map(|machine| MachineStatus {
            name: machine.name.clone(),
            pool: machine.pool.clone(),
            address: None,
            state: "absent",
        });
        let machines = seen.machines.values().map(MachineStatus::of).chain(absent).collect();
        let certificates = seen.answering_control_planes().filter_map(|(found, facts)| {
            Some(CertificateStatus { machine: found.tags.name.clone(), expires: facts.certificates_expire? })
        });
        let certificates = certificates.collect();
        let problems = self.problems_after(&seen).await;
        let Some(cluster) = &seen.cluster else {
            let reason = if seen.control_plane().is_some() {
                "unknown: the API server does not answer"
            } else {
                "there is no cluster"
            };
            let units =
                units.into_iter().map(|unit| UnitStatus { id: unit.id, ready: false, reason: reason.to_owned() });
            return Ok(Status { machines, nodes: Vec::new(), units: units.collect(), certificates, problems });
        };
        let nodes = cluster.nodes.iter().map(|(name, node)| {
            // The API server takes most of a minute to notice a machine that is off.
            let is_off = seen.machines.get(name).is_some_and(|machine| machine.instance.power == Power::Stopped);
            NodeStatus { name: name.clone(), ready: node.ready && !is_off, version: node.version.clone() }
        });
        Ok(Status {
            machines,
            nodes: nodes.collect(),
            units: deploy::status(&units, &cluster.workloads),
            certificates,
            problems,
        })
    }
}
