//! What a host says about itself before it is a node, in one round trip.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result};
use programs::{Host, NODE_ARCHITECTURES, Script};
use serde::de::DeserializeOwned;

use super::records::{Claim, HostList, decode};

#[derive(Debug, Clone, Default)]
pub(super) struct HostFacts {
    pub claim: Option<Claim>,
    pub host_list: Option<HostList>,
    /// The seconds by which its clock is at least ahead of ours; behind, if negative.
    pub skew: i64,
    lines: BTreeMap<String, Vec<String>>,
}

impl HostFacts {
    pub async fn of(host: &Host) -> Result<Self> {
        let now = || jiff::Timestamp::now().as_second();
        let (script, asked) = (Script::new(&[include_str!("facts.sh")]).call("preflight_facts", &[]), now());
        let lines = host.run("inspect the host", &script, Duration::from_secs(60)).await?;
        Self::parse(&lines, asked, now())
    }

    /// Reads what the script printed at some time between `asked` and `answered`.
    pub fn parse(lines: &str, asked: i64, answered: i64) -> Result<Self> {
        let mut facts = Self::default();
        for (name, value) in lines.lines().filter_map(|line| line.split_once(' ')) {
            facts.lines.entry(name.to_owned()).or_default().push(value.trim().to_owned());
        }
        facts.claim = facts.record("claim").context("cannot read its claim")?;
        facts.host_list = facts.record("roster").context("cannot read its list of hosts")?;
        let clock: i64 = facts.number("clock").context("it gave no answer; does its account have a shell?")?;
        facts.skew = clock.saturating_sub(clock.clamp(asked.min(answered), answered));
        Ok(facts)
    }

    fn record<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.all(name).first().map(|text| decode(text)).transpose()
    }

    pub fn all(&self, name: &str) -> &[String] {
        self.lines.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn text(&self, name: &str) -> &str {
        self.all(name).first().map_or("", String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.lines.contains_key(name)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name).parse().ok()
    }

    /// Its architecture, if Kubernetes' programs are fetched for it.
    pub fn architecture(&self) -> Option<&str> {
        Some(self.text("architecture")).filter(|processor| NODE_ARCHITECTURES.contains(processor))
    }

    pub fn listens_on(&self, port: u16) -> bool {
        self.all("listening").iter().any(|hex| u16::from_str_radix(hex, 16) == Ok(port))
    }

    /// Its IPv4 addresses, but for loopback.
    pub fn addresses(&self) -> Vec<Ipv4Addr> {
        self.text("addresses").split(' ').filter_map(|address| address.parse().ok()).collect()
    }

    /// Whether its best route to `address` leads through a router. None if it has no route there.
    pub fn needs_router_for(&self, address: Ipv4Addr) -> Option<bool> {
        let route = |line: &String| {
            // The kernel prints them in the processor's byte order, and those of nodes are all little-endian.
            let mut fields = line.split(' ').map(|hex| u32::from_str_radix(hex, 16).ok().map(u32::swap_bytes));
            let (target, mask, router) = (fields.next()??, fields.next()??, fields.next()??);
            (address.to_bits() & mask == target).then_some((mask, router == 0))
        };
        self.all("route").iter().filter_map(route).max().map(|(_, is_direct)| !is_direct)
    }

    /// The address that SSH arrived at. Where that is on loopback or IPv6, its only one.
    pub fn usual_address(&self) -> Option<Ipv4Addr> {
        let (own, arrived) = (self.addresses(), self.text("connection").split(' ').nth(2));
        let arrived = arrived.and_then(|address| address.parse().ok()).filter(|address| own.contains(address));
        arrived.or(own.first().copied().filter(|_| own.len() == 1))
    }

    /// `TYPE KEY` of the host key to pin.
    pub fn host_key(&self) -> Option<String> {
        let keys = self.all("host-key");
        let key = keys.iter().find(|key| key.starts_with("ssh-ed25519 ")).or(keys.first())?;
        Some(key.split(' ').take(2).collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_route_tells_whether_an_address_is_on_its_link() {
        let on_link = "clock 0\nroute 000200C0 00FFFFFF 00000000\nroute 800200C0 80FFFFFF 010200C0\nroute junk";
        let facts = HostFacts::parse(on_link, 0, 0).unwrap();
        let asked = [[192, 0, 2, 7], [192, 0, 2, 200], [198, 51, 100, 1]].map(|it| facts.needs_router_for(it.into()));
        assert_eq!(asked, [Some(false), Some(true), None]);
    }
}
