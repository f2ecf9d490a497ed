//! What VMs are made with, and what changing it does.

use std::sync::mpsc;

use engine::Progress;
use model::{Impact, Power, Site};
use serde_json::{Value, json};
use simulator::GuestEvent;

use super::{Bench, STATIC, fails_with};
use crate::suite::{Cluster, preload};

#[test]
fn spreads_machines_and_gives_them_what_the_csi_driver_needs() {
    let mut bench =
        Bench::new(", region: home, hosts: [pve2, pve1], options: {cpu: host, onboot: false, pool: lab}", 3, STATIC);
    bench.edit("providers:", "kubernetes: {endpoint: 192.0.2.11}\nproviders:");
    // The CSI driver's volumes carry the id after this one.
    bench.simulator.world().first_id = 9998;
    let made = bench.cluster.create_all();
    let seen: Vec<_> = made
        .iter()
        .map(|found| {
            let label = |key: &str| &found.labels[&format!("topology.kubernetes.io/{key}")];
            format!("{} {} {} {}", found.address, label("region"), label("zone"), found.provider_id.as_ref().unwrap())
        })
        .collect();
    let expected = [
        "192.0.2.10 home pve2 proxmox://home/9998",
        "192.0.2.12 home pve1 proxmox://home/10000",
        "192.0.2.13 home pve2 proxmox://home/10001",
        "192.0.2.14 home pve1 proxmox://home/10002",
    ];
    assert_eq!(seen, expected);
    let config = bench.vm("w1").config;
    assert_eq!(["scsihw", "cpu", "onboot"].map(|key| &config[key]), ["virtio-scsi-single", "host", "0"]);
    assert!(config["scsi0"].ends_with("size=32G") && !config.contains_key("agent"), "{config:?}");
    assert_eq!(bench.simulator.world().count("/download-url"), 2, "once for each host");
}

#[test]
fn a_freed_id_serves_another_machine_in_the_same_run() {
    let bench = Bench::new("", 1, STATIC);
    bench.cluster.create(1).unwrap();
    let made = bench.cluster.with(async |provider| {
        provider.delete("w1", &Progress::default()).await?;
        provider.create(&bench.cluster.wanted(0).0, None, &preload(), &Progress::default()).await
    });
    assert_eq!(made.unwrap().provider_id.as_deref(), Some("proxmox://pve/100"));
}

#[test]
fn two_environments_that_share_a_range_share_no_address() {
    let bench = Bench::new("", 0, STATIC);
    let staging = Cluster::new(&bench.cluster.project.root, "staging", &bench.sections);
    let addresses = [&bench.cluster, &staging].map(|cluster| cluster.create(0).unwrap().address.to_string());
    assert_eq!(addresses, ["192.0.2.10", "192.0.2.11"]);
}

#[test]
fn the_iso_holds_the_seed_and_goes_once_it_has_been_read() {
    let bench = Bench::new("", 1, &format!("{STATIC}, dns: [192.0.2.53]"));
    let (sender, events) = mpsc::channel();
    bench.simulator.world().on_guest = Box::new(move |event| drop(sender.send(event)));
    let made = bench.cluster.create(1).unwrap();
    let GuestEvent::Start(guest) = events.try_recv().unwrap() else { panic!("no start") };
    let disc = guest.disc.unwrap();
    assert_eq!(disc.label, "CIDATA");
    assert_eq!(Vec::from_iter(disc.files.keys()), ["meta-data", "network-config", "user-data"]);
    assert!(disc.files["user-data"].contains(made.host_key.as_ref().unwrap()));
    let parts: Vec<Value> = serde_json::from_str(disc.files["user-data"].split_once('\n').unwrap().1).unwrap();
    let guest_settings = parts.last().unwrap()["content"].as_str().unwrap();
    assert!(guest_settings.contains("list(prepend)"), "the guest agent starts before the user's commands");
    let card = &serde_json::from_str::<Value>(&disc.files["network-config"]).unwrap()["ethernets"]["eth0"];
    assert_eq!(
        (&card["addresses"], &card["nameservers"]["addresses"]),
        (&json!(["192.0.2.11/24"]), &json!(["192.0.2.53"]))
    );
    assert_eq!(guest.config["net0"], format!("virtio={},bridge=vmbr0", card["match"]["macaddress"].as_str().unwrap()));
    assert!(!format!("{:?}", guest.config).contains("PRIVATE"));

    for _ in 0..2 {
        bench.cluster.with(async |provider| provider.booted("w1").await).unwrap();
        assert_eq!(bench.holdings(), ["VM 100 w1", "local-zfs:vm-100-disk-0 on pve1"]);
    }
    bench.simulator.world().power_off(100).unwrap();
    assert_eq!(bench.cluster.observe().machines[0].power, Power::Stopped);
    assert_eq!(bench.cluster.update(1).unwrap(), made);
}

#[test]
fn each_change_is_told_at_its_cost_and_made() {
    let mut bench = Bench::new(
        ", vlan: 20, options: {cpu: host, tablet: 0}",
        1,
        &format!("{STATIC}, disk: 20GiB, disks: [{{size: 5GiB}}]"),
    );
    bench.cluster.create(1).unwrap();
    bench.set("w1", "net0", &format!("{},firewall=1", bench.vm("w1").config["net0"]));
    for (old, new, impact, key, ending) in [
        ("{size: 5GiB}", "{size: 6GiB}", Impact::InPlace, "virtio0", "size=6G"),
        ("{size: 6GiB}", "{size: 6GiB}, {size: 1500MiB}", Impact::InPlace, "virtio1", "size=2G"),
        ("disk: 20GiB", "disk: 40GiB", Impact::Reboot, "scsi0", "size=40G"),
        ("vlan: 20", "vlan: 30, bridge: vmbr1", Impact::Reboot, "net0", ",firewall=1,bridge=vmbr1,tag=30"),
        ("cpu: host, tablet: 0", "machine: q35", Impact::Reboot, "cpu", "x86-64-v2-AES"),
    ] {
        bench.edit(old, new);
        let (pending, starts) = (bench.cluster.observe().machines.remove(0).pending, bench.vm("w1").starts);
        assert_eq!(Vec::from_iter(pending.iter().map(|pending| pending.impact)), [impact], "{new}");
        assert_eq!(bench.cluster.update(1).unwrap().pending, [], "{new}");
        let vm = bench.vm("w1");
        assert!(vm.config[key].ends_with(ending), "{new}: {vm:?}");
        assert_eq!(vm.starts - starts, u32::from(impact == Impact::Reboot), "{new}");
    }
    assert!(!bench.vm("w1").config.contains_key("tablet"));
    let changes = bench.simulator.world().changes();
    bench.cluster.update(1).unwrap();
    assert_eq!(bench.simulator.world().changes(), changes);

    for (old, new) in [
        ("disk: 40GiB", "disk: 30GiB"),
        (", {size: 1500MiB}]", "]"),
        ("disk: 40GiB", "disk: 40GiB, image: 'local:import/other.qcow2'"),
        ("192.0.2.10-", "192.0.2.15-"),
        ("gateway: 192.0.2.1,", "gateway: 192.0.2.2,"),
        ("vlan: 30", "vlan: 30, region: other"),
    ] {
        bench.edit(old, new);
        let pending = bench.cluster.observe().machines.remove(0).pending;
        assert_eq!(Vec::from_iter(pending.iter().map(|pending| pending.impact)), [Impact::Replace], "{new}");
        bench.edit(new, old);
    }
}

#[test]
fn another_spelling_of_an_image_is_no_change() {
    let (url, sum) = ("images.example.com/a.img#sha256=", "ab".repeat(32));
    let (first, default) = (format!("https://ada:old@{url}{sum}"), project::ProxmoxImage::DEFAULT);
    let mut bench = Bench::new("", 1, &format!("{STATIC}, image: '{first}'"));
    bench.cluster.create_all();
    let pending = |bench: &Bench| bench.cluster.observe().machines.iter().map(|it| it.pending.len()).sum::<usize>();
    let second = format!("https://ada:new@{url}{}", sum.to_uppercase());
    bench.edit(&first, &second);
    bench.edit("hostname: control", &format!("hostname: control, image: '{default}'"));
    assert_eq!(pending(&bench), 0);

    let [now, stored] = [&format!("https://{url}{sum}"), &second].map(engine::sha256);
    let notes = bench.vm("w1").config["description"].clone();
    assert!(notes.contains(&now));
    bench.set("w1", "description", &notes.replace(&now, &stored));
    assert_eq!(pending(&bench), 0, "an older record has the digest of what was written");
    bench.edit("a.img", "b.img");
    assert_eq!(pending(&bench), 1);
}

#[test]
fn follows_a_vm_that_was_migrated_renamed_and_resized_by_hand() {
    let bench = Bench::new(", hosts: [pve1]", 1, "");
    let made = bench.cluster.create(1).unwrap();
    assert_eq!(made.address.to_string(), "198.51.100.110", "the address of its own card");
    bench.cluster.with(async |provider| provider.booted("w1").await).unwrap();
    bench.simulator.world().migrate("w1", "pve2");
    bench.set("w1", "memory", "4096");
    bench.set("w1", "name", "renamed");
    let found = bench.cluster.observe().machines.remove(0);
    assert_eq!((found.labels["topology.kubernetes.io/zone"].as_str(), found.tags.memory), ("pve2", 4 << 30));
    let updated = bench.cluster.update(1).unwrap();
    assert_eq!((&updated.tags, updated.address.to_string().as_str()), (&made.tags, "198.51.100.120"));
    bench.cluster.delete("w1").unwrap();
    assert_eq!((bench.holdings(), bench.cluster.observe().site), (vec![], Site::Absent));
}

#[test]
fn deletes_no_volume_disk_or_clone_that_it_did_not_make() {
    let bench = Bench::new("", 1, STATIC);
    bench.cluster.create(1).unwrap();
    for (slot, volume) in [("scsi1", "local-zfs:vm-9999-pvc-1"), ("scsi2", "local-zfs:vm-100-disk-7")] {
        bench.simulator.world().volumes.insert(("pve1".into(), volume.into()), Vec::new());
        bench.set("w1", slot, &format!("{volume},size=1G"));
    }
    let mut clone = bench.vm("w1");
    clone.config.insert("name".into(), "clone".into());
    bench.simulator.world().vms.insert(500, clone);
    assert_eq!(bench.cluster.observe().machines.len(), 1);

    fails_with(bench.cluster.delete("w1"), "did not make and Proxmox would delete with it: local-zfs:vm-100-disk-7");
    bench.simulator.world().named("w1").1.config.remove("scsi2");
    bench.set("w1", "protection", "1");
    fails_with(bench.cluster.delete("w1"), "protected in Proxmox");
    assert!(bench.vm("w1").is_running);
    bench.simulator.world().named("w1").1.config.remove("protection");
    bench.cluster.clear();
    assert_eq!(
        bench.holdings(),
        ["VM 500 clone", "local-zfs:vm-100-disk-7 on pve1", "local-zfs:vm-9999-pvc-1 on pve1"]
    );
    assert_eq!(bench.simulator.world().count("/status/shutdown"), 1, "it may write its volumes out");
}

#[test]
fn an_image_is_checked_by_the_host_or_is_there_already() {
    let sum = "ab".repeat(32);
    let mut bench =
        Bench::new(", hosts: [pve1]", 1, &format!(", image: 'https://images.example.com/noble.img#sha256={sum}'"));
    bench.cluster.create(1).unwrap();
    let world = bench.simulator.world();
    let ((_, volume), asked) = world.volumes.iter().find(|((_, volume), _)| volume.contains(":import/")).unwrap();
    assert_eq!(String::from_utf8_lossy(asked), format!("https://images.example.com/noble.img sha256 {sum}"));
    let volume = volume.clone();
    drop(world);
    bench.edit(&format!("https://images.example.com/noble.img#sha256={sum}"), &volume);
    bench.cluster.delete("w1").unwrap();
    bench.cluster.create(1).unwrap();
    assert_eq!(bench.simulator.world().count("/download-url"), 1);
}

#[test]
fn a_new_vm_costs_no_more_requests_among_many_than_among_few() {
    let reads = |workers| {
        let bench = Bench::new("", workers, STATIC);
        bench.cluster.create_all();
        bench.simulator.world().count("GET /nodes/{node}/qemu/{vmid}/config") / (1 + workers as usize)
    };
    assert_eq!(reads(8), reads(1));
}
