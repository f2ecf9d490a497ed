//! What a machine's module is given, and what a change of it costs.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use ipnet::Ipv4Net;
use model::{API_PORT, Impact, Pending};
use project::{Bytes, Machine, Port, Project, Role};
use serde::{Deserialize, Serialize};

use super::kind::{Kind, Size};
use crate::provider::pending_changes;

pub(super) const SSH_PORT: u16 = 22;
const GIB: u64 = 1 << 30;

/// One opening in a firewall.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Rule {
    port: u16,
    protocol: String,
    from: Vec<Ipv4Net>,
}

/// All that the project says about one machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Inputs {
    description: String,
    cores: u32,
    memory_mib: u64,
    /// The cloud's name for the smallest size that has both.
    size: Option<String>,
    disk_gib: u64,
    image: Option<String>,
    ports: Vec<Rule>,
    /// A digest of the provider's settings that choose or shape a machine.
    variant: String,
}

impl Inputs {
    pub fn of(kind: &Kind, project: &Project, machine: &Machine) -> Result<Self> {
        let pool = &project.spec.machines[&machine.pool];
        let admin_from = kind.cloud.as_ref().map(|cloud| cloud.settings.admin_from.clone().unwrap_or_default());
        let mut variant = kind.variant.clone();
        variant.sort_all_objects();
        Ok(Self {
            description: format!("Kubernetes {} of {}", machine.role, project.spec.name),
            cores: machine.cores,
            memory_mib: machine.memory.div_ceil(1 << 20),
            size: kind.cloud.as_ref().map(|cloud| smallest(cloud.sizes, machine)).transpose()?,
            disk_gib: project.spec.disk_of(machine).div_ceil(GIB),
            image: pool.image.clone(),
            ports: rules(pool.ports.as_deref().unwrap_or_default(), machine.role, admin_from),
            variant: engine::sha256(variant.to_string()),
        })
    }

    /// These inputs, with the digest of `wanted` if theirs is an older one of the same settings.
    pub fn renewed(self, wanted: &Self, kind: &Kind) -> Self {
        if self.variant == written_variant(kind) { Self { variant: wanted.variant.clone(), ..self } } else { self }
    }

    /// What stands between a machine that has these inputs and `wanted`, but for its cores and memory.
    pub fn pending(&self, wanted: &Self, kind: &Kind) -> Vec<Pending> {
        let growth = kind.cloud.as_ref().filter(|_| wanted.disk_gib > self.disk_gib).map(|cloud| cloud.disk_growth);
        let (disk_impact, note) = growth.unwrap_or((Impact::Replace, ""));
        let disk =
            format!("its disk goes from {} to {}{note}", Bytes(self.disk_gib * GIB), Bytes(wanted.disk_gib * GIB));
        let default_image = kind.cloud.as_ref().and_then(|cloud| cloud.default_image);
        let image = |inputs: &Self| inputs.image.as_deref().or(default_image).map(str::to_owned);
        let (other_variant, is_as_written) = (self.variant != wanted.variant, self.variant == written_variant(kind));
        pending_changes([
            (self.disk_gib != wanted.disk_gib, disk_impact, disk.as_str()),
            (image(self) != image(wanted), Impact::Replace, "its image changes"),
            (other_variant && !is_as_written, Impact::Replace, "its provider's settings change"),
            (
                other_variant && is_as_written,
                Impact::InPlace,
                "its record gets a new digest of its provider's settings",
            ),
            (self.ports != wanted.ports && kind.cloud.is_some(), Impact::InPlace, "its firewall changes"),
        ])
    }
}

fn written_variant(kind: &Kind) -> String {
    engine::sha256(kind.written_variant.to_string())
}

fn smallest(sizes: &[Size], machine: &Machine) -> Result<String> {
    let fit = sizes.iter().find(|(_, cores, memory)| *cores >= machine.cores && memory * GIB >= machine.memory);
    let (name, cores, memory) = sizes[sizes.len() - 1];
    let fit = fit.with_context(|| format!("the largest size here, {name}, has {cores} cores and {memory}GiB"))?;
    Ok(fit.0.to_owned())
}

/// One rule for each port and protocol, because clouds refuse overlapping ones.
fn rules(ports: &[Port], role: Role, admin_from: Option<Vec<Ipv4Net>>) -> Vec<Rule> {
    let ours = [SSH_PORT].into_iter().chain((role == Role::ControlPlane).then_some(API_PORT));
    let ours = ours.map(|port| (port, "tcp", &admin_from));
    let theirs = ports.iter().flat_map(|Port { port, from }| ["tcp", "udp"].map(|protocol| (*port, protocol, from)));
    let mut open = BTreeMap::<_, Vec<_>>::new();
    for (port, protocol, from) in ours.chain(theirs) {
        // Modules' users list these two out of habit, and do not mean to undo `adminFrom`.
        let from = from.as_ref().or(admin_from.as_ref().filter(|_| [SSH_PORT, API_PORT].contains(&port)));
        open.entry((port, protocol)).or_default().extend(from.cloned().unwrap_or_else(|| vec![Ipv4Net::default()]));
    }
    let open = open.into_iter().filter(|(_, from)| !from.is_empty());
    open.map(|((port, protocol), from)| Rule { port, protocol: protocol.to_owned(), from: Ipv4Net::aggregate(&from) })
        .collect()
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const AZURE_IMAGE: &str = "Debian:debian-13:13-gen2:latest";

    fn ranges() -> impl Strategy<Value = Vec<Ipv4Net>> {
        let range =
            (any::<u8>(), 24u8..28).prop_map(|(last, size)| Ipv4Net::new_assert([192, 0, 2, last].into(), size));
        prop::collection::vec(range, 0..3)
    }

    fn pending(provider: &str, [had, wanted]: [&str; 2]) -> Vec<Pending> {
        let [(_, had), (kind, wanted)] = [had, wanted].map(|edit| {
            let text = format!("version: 1\nname: lab\n{provider}").replace("EDIT", edit);
            let project = Project::parse("/".into(), &text, &Default::default()).unwrap();
            let kind = match project.spec.provider("it").unwrap() {
                project::Provider::Azure(cloud) => crate::azure::kind(*cloud),
                project::Provider::Maas(maas) => crate::maas::kind(*maas),
                project::Provider::Module(module) => crate::module::kind(*module),
                _ => unreachable!(),
            };
            let inputs = Inputs::of(&kind, &project, &project.machines()[0]).unwrap();
            (kind, inputs)
        });
        had.pending(&wanted, &kind)
    }

    #[test]
    fn another_spelling_of_the_same_settings_is_no_change() {
        let project = |provider: &str, pool: &str| {
            format!(
                "providers: {{it: {{{provider}}}}}\nmachines: {{one: {{provider: it, role: control-plane, {pool}}}}}"
            )
        };
        let maas = project("type: maas, url: 'https://maas.example.com', key: {env: K}, tags: EDIT", "");
        let module = project("type: module, source: ./vm, vars: EDIT", "");
        let azure = project("type: azure, region: r", "EDIT");
        for (project, had, same, other) in [
            (&maas, "[a, b]", "[b, a]", "[a]"),
            (&module, "{a: {b: 1, c: 2}}", "{a: {c: 2, b: 1}}", "{a: {b: 2, c: 1}}"),
            (&module, "{key: {env: K}}", "{key: {file: k}}", "{key: k}"),
            (&azure, "", &format!("image: '{AZURE_IMAGE}'"), "image: 'a:b:c:d'"),
        ] {
            assert_eq!(pending(project, [had, same]), [], "{same}");
            assert_eq!(pending(project, [had, other])[0].impact, Impact::Replace, "{other}");
        }
        assert!(include_str!("../azure/machine.tf").contains(AZURE_IMAGE));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_rules_admit_what_was_asked_for_and_nothing_else(
            ports in prop::collection::vec((21u16..24, prop::option::of(ranges())), 0..4),
            admin in ranges(),
            (port, is_tcp, last) in (21u16..24, any::<bool>(), any::<u8>()),
        ) {
            let has = |ranges: &[Ipv4Net]| ranges.iter().any(|range| range.contains(&Ipv4Addr::new(192, 0, 2, last)));
            let is_asked_for = port == SSH_PORT && is_tcp && has(&admin)
                || ports.iter().any(|(open, from)| *open == port && from.as_deref().map_or(port != SSH_PORT || has(&admin), has));
            let ports: Vec<_> = ports.into_iter().map(|(port, from)| Port { port, from }).collect();
            let mut rules = rules(&ports, Role::Worker, Some(admin));
            rules.retain(|rule| rule.port == port && (rule.protocol == "tcp") == is_tcp);
            prop_assert!(rules.len() <= 1);
            prop_assert_eq!(rules.iter().any(|rule| has(&rule.from)), is_asked_for);
        }
    }
}
