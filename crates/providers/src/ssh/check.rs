//! All that stands in the way of the project's hosts, at once.

use std::net::Ipv4Addr;

use engine::Finding;
use programs::Unreachable;
use project::{Login, Machine, PoolHost};
use yaml::path;

use super::Hosts;
use super::census::Census;
use super::fitness::{Fault, faults};
use super::roster::Member;
use super::survey::Survey;

const RULE: &str = "host";

impl Hosts {
    pub(super) fn findings(&self, census: &Census) -> Vec<Finding> {
        let (project, mut findings) = (&self.context.project, Vec::new());
        let members = census.members(&self.context.owner.cluster);
        let surveys: Vec<_> =
            self.listed().filter_map(|(_, host)| Some((host, census.of(&host.login)?.answer.as_ref().ok()?))).collect();
        let looks: Vec<_> = surveys.into_iter().map(Look::of).collect();
        for (machine, host) in self.listed() {
            let namesake = members.get(&machine.name).map(|(member, _)| member);
            let place = project.locate(&path!["machines", &machine.pool, "hosts", machine.position as usize]);
            findings.extend(self.faults_of(machine, host, namesake, census, &looks).into_iter().map(
                |(fault, hint)| {
                    let finding = Finding::error(RULE, format!("{} {fault}", host.login));
                    finding.hint(hint).unit(format!("machine/{}", machine.name)).at(place.clone())
                },
            ));
        }
        findings
    }

    fn faults_of(
        &self,
        machine: &Machine,
        host: &PoolHost,
        namesake: Option<&Member>,
        census: &Census,
        looks: &[Look],
    ) -> Vec<Fault> {
        let (owner, name) = (&self.context.owner, &machine.name);
        if self.settings.abandon.contains(name) {
            return vec![(
                format!("is in a pool as {name}, and in the provider's `abandon`"),
                "take it out of one of them",
            )];
        }
        if let Some(member) = namesake.filter(|member| member.login == host.login) {
            let moved = host.address.filter(|address| *address != member.address);
            let fault = |address| format!("is a node at {}, and cannot move to {address}", member.address);
            return Vec::from_iter(
                moved.map(|address| (fault(address), "remove it with one `apply`, and add it with the next")),
            );
        }
        let survey = match census.of(&host.login).map(|sighting| &sighting.answer) {
            Some(Ok(survey)) => survey,
            Some(Err(error)) => return vec![silence(error)],
            None => return Vec::new(),
        };
        let fault = match (&survey.claim, namesake) {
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
                let mut faults = faults(survey, machine.role, host.address, &self.context.project.spec);
                faults.extend(Look::of((host, survey)).twin(looks));
                return faults;
            }
        };
        vec![fault]
    }
}

/// What tells one host from another.
struct Look<'a> {
    login: &'a Login,
    identity: &'a str,
    address: Option<Ipv4Addr>,
}

impl<'a> Look<'a> {
    fn of((host, survey): (&'a PoolHost, &'a Survey)) -> Self {
        Self { login: &host.login, identity: survey.text("identity"), address: host.address.or(survey.usual_address()) }
    }

    /// An earlier entry among `all` that leads to the same host, or to the same address.
    fn twin(&self, all: &[Look]) -> Option<Fault> {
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

fn silence(error: &anyhow::Error) -> Fault {
    let text = format!("{error:#}");
    // A jump host's ssh does not get our log level, and adds its notices.
    let why = text.split_once(": ").map_or(&*text, |(_, why)| why).lines();
    let why = why.filter(|line| !line.starts_with("Warning: Permanently added")).collect::<Vec<_>>().join("; ");
    match error.downcast_ref::<Unreachable>() {
        Some(_) => (format!("cannot be reached: {why}"), "plain `ssh` must log in to it without a question"),
        None if text.contains("sudo") => {
            (format!("gives no root: {why}"), "log in as root, or as an account that has sudo without a password")
        }
        None => (format!("cannot be checked: {text}"), "hosts need Debian or Ubuntu, with bash"),
    }
}
