//! The preflight checks of all the project's hosts, as findings: each host's own, and those between hosts.

use std::net::Ipv4Addr;

use engine::Finding;
use programs::Unreachable;
use project::{Login, Machine, Network, PoolHost};
use yaml::path;

use super::Hosts;
use super::answers::Answers;
use super::facts::HostFacts;
use super::preflight::{Fault, faults};
use super::records::Member;

const RULE: &str = "host";

impl Hosts {
    pub(super) fn findings(&self, answers: &Answers) -> Vec<Finding> {
        let (project, mut findings) = (&self.context.project, Vec::new());
        let members = answers.members(&self.context.owner.cluster);
        let all_facts: Vec<_> =
            self.listed().filter_map(|(_, host)| Some((host, answers.of(&host.login)?.facts.as_ref().ok()?))).collect();
        let identities: Vec<_> = all_facts.into_iter().map(Identity::of).collect();
        for (machine, host) in self.listed() {
            let existing = members.get(&machine.name).map(|(member, _)| member);
            let place = project.locate(&path!["machines", &machine.pool, "hosts", machine.position as usize]);
            findings.extend(self.faults_of(machine, host, existing, answers, &identities).into_iter().map(
                |(fault, hint)| {
                    let finding = Finding::error(RULE, format!("preflight check failed: {} {fault}", host.login));
                    finding.hint(hint).unit(format!("machine/{}", machine.name)).at(place.clone())
                },
            ));
        }
        findings
    }

    /// The hosts that could not work with the machines of another provider at `others`.
    pub(super) fn out_of_reach(&self, answers: &Answers, others: &[(Ipv4Addr, String)]) -> Vec<Finding> {
        let project = &self.context.project;
        let refuse = |(machine, host): (&Machine, &PoolHost)| {
            let facts = answers.of(&host.login)?.facts.as_ref().ok()?;
            let (fault, hint) = others.iter().find_map(|(address, what)| match facts.needs_router_for(*address) {
                _ if facts.addresses().contains(address) => {
                    Some((format!("has {address}, which is an address of {what}"), "give one of them another"))
                }
                None => Some((format!("has no route to {what} at {address}"), "connect the two networks")),
                Some(true) if project.spec.network() == Network::Bridge => Some((
                    format!("reaches {what} at {address} through a router, which the `bridge` network cannot cross"),
                    "put them in one subnet, or add `cilium` or `flannel` to `addons`",
                )),
                Some(_) => None,
            })?;
            let place = project.locate(&path!["machines", &machine.pool, "hosts", machine.position as usize]);
            Some(Finding::error(RULE, format!("{} {fault}", host.login)).hint(hint).at(place))
        };
        self.listed().filter_map(refuse).collect()
    }

    fn faults_of(
        &self,
        machine: &Machine,
        host: &PoolHost,
        existing: Option<&Member>,
        answers: &Answers,
        identities: &[Identity],
    ) -> Vec<Fault> {
        let (owner, name) = (&self.context.owner, &machine.name);
        if self.is_abandoned(name) {
            return vec![(
                format!("is in a pool as {name}, and in the provider's `abandon`"),
                "take it out of one of them",
            )];
        }
        if let Some(member) = existing.filter(|member| member.login == host.login) {
            let moved = host.address.filter(|address| *address != member.address);
            let fault = |address| format!("is a node at {}, and cannot move to {address}", member.address);
            return Vec::from_iter(
                moved.map(|address| (fault(address), "remove it with one `apply`, and add it with the next")),
            );
        }
        let facts = match answers.of(&host.login).map(|answer| &answer.facts) {
            Some(Ok(facts)) => facts,
            Some(Err(error)) => return vec![login_fault(error)],
            None => return Vec::new(),
        };
        let fault = match (&facts.claim, existing) {
            (Some(claim), _) if claim.owner.cluster == owner.cluster => (
                format!("is the node {} already, and cannot be renamed to {name}", claim.tags.name),
                "keep its name with {host: HOST, name: NAME}; or remove it with one `apply`, and add it with the next",
            ),
            (Some(claim), _) => (
                format!(
                    "belongs to the environment `{}` of `{}` (cluster {})",
                    claim.owner.environment, claim.owner.project, claim.owner.cluster
                ),
                "take it out of that one first; a host is in one cluster at a time",
            ),
            (None, Some(member)) => {
                (format!("cannot be named {name}, which is {}", member.login), "give it a name of its own")
            }
            (None, None) => {
                let mut faults = faults(facts, machine.role, host.address, &self.context.project.spec);
                faults.extend(Identity::of((host, facts)).duplicate(identities));
                return faults;
            }
        };
        vec![fault]
    }
}

/// What tells one host from another.
struct Identity<'a> {
    login: &'a Login,
    identity: &'a str,
    address: Option<Ipv4Addr>,
}

impl<'a> Identity<'a> {
    fn of((host, facts): (&'a PoolHost, &'a HostFacts)) -> Self {
        Self { login: &host.login, identity: facts.text("identity"), address: host.address.or(facts.usual_address()) }
    }

    /// An earlier entry among `all` that leads to the same host, or to the same address.
    fn duplicate(&self, all: &[Identity]) -> Option<Fault> {
        all.iter().take_while(|other| other.login != self.login).find_map(|other| {
            if other.identity == self.identity {
                return Some((format!("is the same host as {}", other.login), "list it once"));
            }
            let shared = self.address.filter(|_| self.address == other.address)?;
            let hint = "write both as {host: HOST, address: ADDRESS}, with the ones that the other nodes reach";
            Some((format!("has the address {shared}, as {} has", other.login), hint))
        })
    }
}

fn login_fault(error: &anyhow::Error) -> Fault {
    let text = format!("{error:#}");
    // A jump host's ssh does not get our log level, and adds its notices.
    let why = text.split_once(": ").map_or(&*text, |(_, why)| why).lines();
    let why = why.filter(|line| !line.starts_with("Warning: Permanently added")).collect::<Vec<_>>().join("; ");
    match error.downcast_ref::<Unreachable>() {
        Some(_) => (format!("cannot be reached: {why}"), "plain `ssh` must log in to it without a prompt"),
        None if text.contains("sudo") => {
            (format!("has no passwordless sudo: {why}"), "log in as root, or as an account that has passwordless sudo")
        }
        None => (format!("cannot be checked: {text}"), "hosts need Debian or Ubuntu, with bash"),
    }
}
