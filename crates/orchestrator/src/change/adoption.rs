//! Planning `adopt`: asking each host what it is, and holding the project against that.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use engine::{Finding, Refusal};
use futures::{StreamExt, stream};
use model::{ClusterSettings, FoundNode, Membership, NodeSettings, NodeSpec, Observation, Overrides};
use nodes::survey::{Cluster, Difference, Survey};
use planner::Planner;
use programs::{Host, PARALLEL_HOSTS};
use project::{Machine, PoolHost, Project, Provider, Role};
use render::Options;
use yaml::path;

use super::Change;
use crate::environment::Environment;

const RULE: &str = "adopted";

/// One of the project's hosts that is a node.
struct Visit<'a> {
    machine: &'a Machine,
    listed: &'a PoolHost,
    host: Host,
    survey: Survey,
}

fn about(project: &Project, machine: &Machine, finding: Finding) -> Finding {
    finding.at(project.locate(&path!["machines", &machine.pool, "hosts", machine.position as usize]))
}

impl Environment {
    /// Plans to take over the cluster on the project's `ssh` hosts. Changes nothing.
    pub async fn plan_adoption(&self) -> Result<Change<'_>> {
        let (change, seen) = (self.change_in(None, Rc::default(), &Options::default()), self.observe(&[]).await?);
        let (visits, mut findings) = self.visit_hosts(&seen).await?;
        self.require_claimed()?;
        let first = visits.iter().find(|visit| visit.survey.role() == Role::ControlPlane).ok_or_else(|| {
            Refusal::new(RULE, "none of the project's hosts is a control plane", "list them in a pool of that role")
        })?;
        let cluster = first.survey.cluster(&first.host).await.context("cannot read the cluster")?;
        let is_noted = |visit: &&Visit<'_>| {
            seen.facts(&visit.machine.name).is_some_and(|facts| facts.membership == Membership::Member)
        };
        let left: Vec<_> = visits.iter().filter(|visit| !is_noted(visit)).collect();
        let mut faults: Vec<_> = left.iter().flat_map(|visit| self.faults_of(visit, first, &cluster, &seen)).collect();
        faults.extend(self.unlisted_nodes(&cluster));
        if !left.is_empty() {
            faults.extend(self.other_settings(&cluster)?);
            findings.extend(self.caveats(&visits));
        }
        let (faults, warnings) = faults.into_iter().partition(Finding::is_error);
        Refusal::unless_empty(faults)?;
        findings.extend::<Vec<_>>(warnings);
        let mut found = BTreeMap::new();
        for visit in left {
            let differences = self.differences(visit).await?;
            findings.extend(self.describe(visit.machine, &differences));
            // A kubelet that its packages have taken ahead must not stand for an upgrade that has not run.
            let version = visit.survey.version().context("its kubelet has no version")?;
            let version = version.min(self.project.spec.kubernetes.version_or_default());
            found.insert(visit.machine.name.clone(), FoundNode { version, has_settings: differences.is_empty() });
        }
        let plan = Planner::new(&change.desired, &seen).adopt(&found)?;
        Ok(Change { plan, seen, findings, adopts: true, ..change })
    }

    /// The hosts that are nodes, and a note on each that is none. Refuses if one does not answer.
    async fn visit_hosts(&self, seen: &Observation) -> Result<(Vec<Visit<'_>>, Vec<Finding>)> {
        let project = &self.project;
        let listed = project.machines().iter().filter_map(|machine| {
            let Some(Provider::Ssh(settings)) = project.spec.provider(&machine.provider) else { return None };
            let hosts = project.spec.machines[&machine.pool].hosts.as_ref()?;
            Some((machine, settings, hosts.get(machine.position as usize)?))
        });
        let asked = stream::iter(listed).map(async |(machine, settings, listed)| {
            let visit = async {
                let host = match seen.machines.get(&machine.name) {
                    Some(claimed) => self.host_of(&claimed.instance),
                    None => providers::first_contact(project, &settings, &listed.login).await?,
                };
                anyhow::Ok(Survey::of(&host).await?.map(|survey| Visit { machine, listed, host, survey }))
            };
            (machine, visit.await)
        });
        let (mut visits, mut notes, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        for (machine, visit) in asked.buffered(PARALLEL_HOSTS).collect::<Vec<_>>().await {
            match visit {
                Ok(Some(visit)) => visits.push(visit),
                Ok(None) => {
                    let note = Finding::warning(RULE, format!("{} is no node, and is not adopted", machine.name));
                    notes.push(about(project, machine, note.hint("`hullwright apply` joins it")));
                }
                Err(error) => {
                    let fault = Finding::error(RULE, format!("{} cannot be read: {error:#}", machine.name));
                    let hint = "make `host` what plain `ssh` logs in to, with passwordless sudo, and run `hullwright adopt` again";
                    faults.push(about(project, machine, fault.hint(hint)));
                }
            }
        }
        Refusal::unless_empty(faults)?;
        Ok((visits, notes))
    }

    fn faults_of(&self, visit: &Visit<'_>, first: &Visit<'_>, cluster: &Cluster, seen: &Observation) -> Vec<Finding> {
        let Visit { machine, listed, survey, .. } = visit;
        let (mut faults, node) = (survey.obstacles(), cluster.nodes.iter().find(|node| node.name == survey.node));
        let address = survey.address().or(node.and_then(|node| node.address));
        if survey.is_claimed() && !seen.machines.contains_key(&machine.name) {
            faults.push("belongs to another cluster of hullwright's".to_owned());
        } else if !survey.shares_cluster_with(&first.survey) || node.is_none() {
            faults.push(format!("is no node of the cluster of {}", first.machine.name));
        } else if survey.node != machine.name {
            faults.push(format!("is the node {0}, and needs `name: {0}`", survey.node));
        } else if survey.role() != machine.role {
            faults.push(format!("is a {}, and its pool's role is {}", survey.role(), machine.role));
        } else if let Some(address) = address.filter(|address| listed.address != Some(*address)) {
            faults.push(format!("is a node at {address}, and needs `address: {address}`"));
        }
        let error = |fault| Finding::error(RULE, format!("{} {fault}", listed.login)).hint("nothing was changed");
        faults.into_iter().map(|fault| about(&self.project, machine, error(fault))).collect()
    }

    fn unlisted_nodes(&self, cluster: &Cluster) -> Vec<Finding> {
        let unlisted =
            cluster.nodes.iter().filter(|node| self.project.machines().iter().all(|it| it.name != node.name));
        let findings = unlisted.map(|node| match node.role {
            Role::ControlPlane => Finding::error(RULE, format!("the control plane {} is in no pool", node.name))
                .hint("list it; or, if it is gone for good, take it out of etcd and delete its Node"),
            Role::Worker => Finding::warning(RULE, format!("the node {} is in no pool", node.name))
                .hint("hullwright leaves it alone, so upgrade it yourself"),
        });
        findings.map(|finding| finding.at(self.project.locate(&path!["machines"]))).collect()
    }

    /// What no later `apply` could change has to be right from the start.
    fn other_settings(&self, cluster: &Cluster) -> Result<Vec<Finding>> {
        let mut as_found = self.project.clone();
        as_found.spec.kubernetes = serde_json::from_value(cluster.stored_settings())?;
        let (has, said) = (ClusterSettings::of(&as_found), ClusterSettings::of(&self.project));
        let mut differences = has.lasting_differences(&said);
        differences.retain(|(key, ..)| !["artifacts", "network"].contains(key));
        differences.extend(
            (has.version != said.version).then(|| ("version", has.version.to_string(), said.version.to_string())),
        );
        let refuse = |(key, has, said): (&str, String, String)| {
            Finding::error(RULE, format!("the cluster's `{key}` is {has}, not {said}"))
                .hint("adopt it as it is")
                .at(self.project.locate(&path!["kubernetes", key]))
        };
        Ok(differences.into_iter().map(refuse).collect())
    }

    /// What the user would otherwise learn from a new node.
    fn caveats(&self, visits: &[Visit<'_>]) -> Vec<Finding> {
        let settings = ClusterSettings::of(&self.project);
        let kubelet = visits.iter().find_map(|visit| visit.survey.own_kubelet_config()).map(|file| {
            let message =
                format!("new nodes get the ConfigMap kubelet-config, and nothing of the adopted ones' {file}");
            (message, "put what they need of it in `kubernetes.kubelet`")
        });
        let ahead = visits.iter().find(|visit| visit.survey.version().is_some_and(|it| it > settings.version));
        let ahead = ahead.map(|visit| {
            (format!("the kubelet of {} is newer than the cluster", visit.machine.name), "raise `version` to match it")
        });
        let endpoint = settings.adopted.and_then(|adopted| adopted.control_plane_endpoint).unwrap_or_default();
        let addresses: Vec<_> = visits.iter().filter_map(|visit| visit.survey.address()).collect();
        let lone =
            addresses.iter().find(|it| addresses.len() > 1 && endpoint.split(':').next() == Some(&it.to_string()));
        let lone = lone.map(|address| {
            let message = format!("new nodes reach the API server at {address} alone, and lose it while that is down");
            (message, "their pods keep running for the minutes of a reboot")
        });
        let place = self.project.locate(&path!["kubernetes"]);
        let all = [kubelet, ahead, lone].into_iter().flatten();
        all.map(|(message, hint)| Finding::warning(RULE, message).hint(hint).at(place.clone())).collect()
    }

    async fn differences(&self, Visit { machine, host, survey, .. }: &Visit<'_>) -> Result<Vec<Difference>> {
        let Some(address) = survey.address() else { return Ok(Vec::new()) };
        let spec = NodeSpec::new(&self.project, machine, self.project.spec.kubernetes.pods());
        let differences = survey.differences(host, &NodeSettings { spec, address, public: None, api: None }).await;
        differences.with_context(|| format!("kubeadm on {} does not take the project's settings", machine.name))
    }

    fn describe(&self, machine: &Machine, differences: &[Difference]) -> Vec<Finding> {
        let describe = |difference: &Difference| {
            let message = format!("{} differs from the project; with the next `apply`, {difference}", machine.name);
            let finding = match difference {
                Difference::Flag { name, .. } if name == Overrides::ENCRYPTION => Finding::error(RULE, message)
                    .hint("its Secrets could then not be read; give all control planes one file, and name it here"),
                _ => Finding::warning(RULE, message)
                    .hint("that restarts the control plane; to keep it, say so in `kubeadm`"),
            };
            finding.at(self.project.locate(&path!["kubernetes", "kubeadm"]))
        };
        differences.iter().map(describe).collect()
    }
}
