//! Pools on different providers.

use crate::{HEAD, faults, parse};

const PROVIDERS: &str = "providers:
  joined: {type: local, bridge: br0, subnet: 192.0.2.0/24}
  rack: {type: ssh}
  pve: {type: proxmox, url: 'https://a', token: {env: T}, storage: a}
  other: {type: proxmox, url: 'https://b', token: {env: T}, storage: a}
  maas: {type: maas, url: 'https://a', key: {env: K}}
  module: {type: module, source: ./a}
  vms: {type: multipass}
  aws: {type: aws, region: a}
";
const RACK: &str = "rack, hosts: [{host: a, address: 192.0.2.200}]";

fn file(control: &str, workers: &str) -> String {
    format!(
        "{HEAD}machines:\n  w: {{role: worker, provider: {workers}}}\n  c: {{role: control-plane, provider: {control}}}\n{PROVIDERS}"
    )
}

#[test]
fn pools_may_differ_in_providers_that_can_share_a_network() {
    for (control, workers) in [("pve", RACK), ("joined", RACK), ("maas", "pve"), (RACK, "module")] {
        let project = parse(&file(control, workers), None, &[]).unwrap();
        assert_eq!(project.providers_in_use(), [control, workers].map(|it| it.split(',').next().unwrap()));
    }
    assert_eq!(parse(&file("pve", "aws, enabled: false"), None, &[]).unwrap().providers_in_use(), ["pve"]);
}

#[test]
fn the_others_are_refused_at_their_line() {
    for (control, workers, line, cause) in [
        ("aws", RACK, 5, "a network of their own"),
        ("pve", "vms", 5, "behind this host's NAT"),
        ("pve", "other", 5, "only one `proxmox` provider"),
        ("module", "maas", 5, "only one that OpenTofu runs"),
        ("local", RACK, 5, "only this host reaches"),
        ("joined", "pve", 5, "only this host reaches"),
        ("joined", "rack, hosts: [a]", 4, "reach only 192.0.2.0/24"),
        ("joined", "rack, hosts: [{host: a, address: 192.0.2.1}]", 4, "reach only 192.0.2.0/24"),
    ] {
        let found = faults(&file(control, workers));
        assert!(
            found.len() == 1 && found[0].starts_with(&format!("{line}: ")) && found[0].contains(cause),
            "{found:?}"
        );
    }
}
