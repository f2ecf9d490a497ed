//! What is refused before anything changes.

use project::{Project, Selection};
use simulator::{Simulator, TOKEN};

use super::{Bench, STATIC, fails_with};

impl Bench {
    fn check(&self) -> anyhow::Result<Vec<String>> {
        let findings = self.cluster.with(async |provider| provider.check_project().await)?;
        assert!(findings.iter().all(|finding| finding.line.is_some()), "{findings:?}");
        Ok(findings.into_iter().map(|finding| finding.message).collect())
    }
}

#[test]
fn names_each_privilege_that_a_machine_cannot_do_without() {
    let privileges = "Datastore.Allocate Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit SDN.Use \
        Sys.AccessNetwork VM.Allocate VM.Audit VM.Config.CDROM VM.Config.CPU VM.Config.Disk VM.Config.HWType \
        VM.Config.Memory VM.Config.Network VM.Config.Options VM.GuestAgent.Audit VM.PowerMgmt";
    let bench = Bench::new("", 1, "");
    assert_eq!(bench.check().unwrap(), [""; 0]);
    for privilege in privileges.split_whitespace() {
        bench.simulator.world().withheld = [privilege].into();
        let messages = bench.check().unwrap();
        let expected = format!("the token hullwright@pve!test lacks {privilege} on /");
        assert!(!messages.is_empty() && messages.iter().all(|text| text.starts_with(&expected)), "{messages:?}");
    }
    bench.simulator.world().release = "8.4";
    bench.simulator.world().withheld = ["VM.Monitor", "VM.GuestAgent.Audit"].into();
    assert_eq!(bench.check().unwrap(), ["the token hullwright@pve!test lacks VM.Monitor on /vms"]);
    assert_eq!(bench.simulator.world().changes(), 0);

    bench.cluster.create(0).unwrap();
    bench.simulator.world().withheld = ["Datastore.Allocate"].into();
    let findings = bench.cluster.with(async |provider| provider.check_deletion("control").await).unwrap();
    assert!(findings[0].message.contains("lacks Datastore.Allocate"), "{findings:?}");
    fails_with(bench.cluster.delete("control"), "lacks Datastore.Allocate on /storage/local");
    assert!(bench.vm("control").is_running);
}

#[test]
fn names_the_hosts_storages_and_images_that_are_not_there() {
    let bench = Bench::new(", hosts: [pve1, pve2, pve3]", 1, ", image: 'local:import/mine.qcow2'");
    let mut world = bench.simulator.world();
    world.hosts.insert("pve2".into(), false);
    world.storages = [("local".into(), "iso".into())].into();
    drop(world);
    let expected = [
        "the host pve2 is offline, so new machines go to the others",
        "Proxmox has no host `pve3`",
        "pve1 has no local:import/mine.qcow2 that the token may see",
        "pve1 has no active storage `local-zfs`",
        "the storage `local` does not take `import` content",
    ];
    assert_eq!(bench.check().unwrap(), expected);
    bench.simulator.world().release = "8.2";
    assert_eq!(bench.check().unwrap(), ["Proxmox VE 8.2 cannot import a cloud image with a token alone"]);
}

#[test]
fn names_the_options_that_the_token_may_not_set() {
    let bench = Bench::new(", options: {args: -smbios, startup: order=1, cpu: host}", 0, STATIC);
    let expected = ["Proxmox lets no token set `args`", "the token hullwright@pve!test lacks Sys.Modify on /"];
    assert_eq!(bench.check().unwrap(), expected);
}

#[test]
fn the_token_goes_only_to_a_server_that_is_trusted() {
    let (mut bench, other) = (Bench::new("", 0, STATIC), Simulator::start());
    let (root, fingerprint) = (bench.cluster.project.root.clone(), bench.simulator.fingerprint().to_owned());
    bench.edit(&fingerprint, other.fingerprint());
    fails_with(bench.check(), "another fingerprint");
    bench.edit(&format!("fingerprint: '{}'", other.fingerprint()), "region: system");
    fails_with(bench.check(), "the server is not trusted");
    bench.edit("region: system", "ca: ca.pem");
    for (authority, words) in
        [(other.authority(), "the server is not trusted"), ("text", "ca.pem holds no PEM certificate")]
    {
        fs_err::write(root.join("ca.pem"), authority).unwrap();
        fails_with(bench.check(), words);
    }
    assert_eq!(bench.simulator.world().requests, [""; 0]);
    fs_err::write(root.join("ca.pem"), format!("\u{feff}{}", bench.simulator.authority().replace('\n', "\r\n")))
        .unwrap();
    assert_eq!(bench.check().unwrap(), [""; 0]);

    for (token, words) in
        [(format!("{TOKEN}0"), "the token was not accepted"), (TOKEN.replace('!', ""), "not of the form")]
    {
        fs_err::write(root.join("token"), token).unwrap();
        let message = format!("{:?}", bench.check().unwrap_err());
        assert!(message.contains(words) && !message.contains(TOKEN.rsplit('=').next().unwrap()), "{message}");
    }
}

#[test]
fn faults_of_the_project_file_name_their_line() {
    let project = |provider: &str, pool: &str| {
        let url = if provider.starts_with("url") { "" } else { "url: 'https://pve.example.com:8006/#v1:0', " };
        let text = format!(
            "version: 1\nname: lab\nproviders:\n  pve: {{type: proxmox, token: {{env: T}}, storage: s, {url}{provider}}}\n\
             machines:\n  control: {{provider: pve, role: control-plane, {pool}}}\n"
        );
        Project::parse("/".into(), &text, &Selection::default())
    };
    project("", "addresses: 192.0.2.10/22, gateway: 192.0.0.1").unwrap();
    for (provider, pool, words) in [
        ("url: 'http://pve.example.com'", "", "not an https address"),
        ("url: 'https://root:secret@pve.example.com'", "", "without a login"),
        ("fingerprint: 'AB:CD'", "", "not a SHA-256 fingerprint"),
        ("bridge: 'vmbr0,tag=3'", "", "not a name that Proxmox allows"),
        ("hosts: [../access]", "", "not a name that Proxmox allows"),
        ("vlan: 4095", "", "between 1 and 4094"),
        ("region: my home", "", "cannot be a label"),
        ("options: {scsihw: lsi}", "", "would clash"),
        ("options: {cpu: [host]}", "", "one value"),
        ("", "image: debian", "an image is"),
        ("", "image: 'https://images.example.com/a.raw.xz'", "bare disk image"),
        ("", "image: 'https://images.example.com/a.raw#md5=00'", "a checksum is written"),
        ("", "disk: 1GiB", "at least 4GiB"),
        ("", "dns: [192.0.2.1]", "comes from DHCP"),
        ("", "addresses: 192.0.2.10-192.0.2.19", "need a `gateway`"),
        ("", "addresses: 192.0.2.19-192.0.2.10", "ends before"),
        ("", "addresses: 192.0.2.0/24", "not a range of hosts"),
        ("", "addresses: 192.0.2.10/33", "prefix length"),
        ("", "addresses: 192.0.2.10, gateway: 198.51.100.1", "outside the machines' network"),
        ("", "addresses: 192.0.2.1, gateway: 192.0.2.1", "room for 0 of the 1"),
        ("", "addresses: 10.96.0.10, gateway: 10.96.0.1", "overlaps 10.96.0.0/16"),
    ] {
        let findings = project(provider, pool).unwrap_err().findings;
        assert!(findings.len() == 1 && findings[0].message.contains(words), "{words}: {findings:?}");
        assert_eq!(findings[0].line, Some(if pool.is_empty() { 4 } else { 6 }), "{words}");
    }
}

#[test]
fn a_create_never_deletes_a_whole_vm() {
    let mut bench = Bench::new("", 1, STATIC);
    let made = bench.cluster.create(1).unwrap();
    let changes = bench.simulator.world().changes();
    assert_eq!(bench.cluster.create(1).unwrap(), made);
    bench.edit("count: 1", "count: 1, cores: 7");
    fails_with(bench.cluster.create(1), "plan again");
    assert_eq!(bench.simulator.world().changes(), changes);
}

#[test]
fn another_server_is_not_taken_for_an_empty_one() {
    let (mut bench, other) = (Bench::new("", 0, STATIC), Simulator::start());
    let (here, there) = (bench.simulator.provider(""), other.provider(""));
    bench.cluster.create(0).unwrap();
    bench.edit(&here, &there);
    let refused = bench.cluster.with(async |provider| provider.observe().await);
    fails_with(refused, &format!("made at {}, and {} has none", bench.simulator.url(), other.url()));

    // Another host of the same Proxmox cluster lists the same VMs.
    other.world().vms.insert(100, bench.vm("control"));
    assert_eq!(bench.cluster.observe().machines.len(), 1);
    bench.edit(&there, &here);
    bench.cluster.clear();
    assert_eq!(bench.cluster.observe().machines, []);
}

#[test]
fn a_vm_that_was_restored_under_another_id_gets_no_twin() {
    let bench = Bench::new("", 1, STATIC);
    bench.cluster.create(1).unwrap();
    let restored = bench.simulator.world().vms.remove(&100).unwrap();
    bench.simulator.world().vms.insert(500, restored);
    let refused = bench.cluster.with(async |provider| provider.observe().await);
    fails_with(refused, "VM 500 is a copy of w1, whose own VM 100 is gone");
    bench.set("w1", "tags", "");
    assert_eq!(bench.cluster.observe().machines, []);
}
