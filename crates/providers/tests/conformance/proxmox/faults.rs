//! Locks, races, broken connections and hosts that are down.

use engine::Progress;
use model::Site;
use simulator::Fault::{AnswerLost, BackupBegan, FullDisk, IdTaken, Locked, LockedInTask, MigrationEnds, TempFull};

use super::{Bench, STATIC, fails_with};

const CREATE: &str = "POST /nodes/{node}/qemu";
const DESTROY: &str = "DELETE /nodes/{node}/qemu/{vmid}";
const CONFIGURE: &str = "POST /nodes/{node}/qemu/{vmid}/config";

#[test]
fn every_change_outlasts_locks_races_and_lost_answers() {
    let mut bench = Bench::new(", hosts: [pve1]", 1, STATIC);
    let inject = |bench: &Bench, routes: &[&'static str]| {
        let faults = routes
            .iter()
            .flat_map(|route| [Locked, LockedInTask, BackupBegan, AnswerLost].map(|fault| (*route, fault)));
        bench.simulator.world().faults.extend(faults);
    };
    bench.simulator.world().faults =
        vec![(CREATE, IdTaken), (CREATE, IdTaken), ("/status", AnswerLost), ("/resources", AnswerLost)];
    inject(&bench, &["/download-url", "/upload", CREATE, "/resize", "/status/start", CONFIGURE]);
    let made = bench.cluster.create(1).unwrap();
    assert_eq!(made.provider_id.as_deref(), Some("proxmox://pve/102"));
    assert_eq!(bench.cluster.observe().machines, [made]);

    bench.edit("count: 1", "count: 1, cores: 4, disks: [{size: 1GiB}]");
    inject(&bench, &[CONFIGURE, "/status/shutdown"]);
    assert_eq!(bench.cluster.update(1).unwrap().tags.cores, 4);
    assert_eq!(bench.holdings().iter().filter(|line| line.contains("vm-102-disk")).count(), 2);

    inject(&bench, &["/status/stop", DESTROY, "/content/{volume}"]);
    bench.cluster.delete("w1").unwrap();
    assert_eq!(bench.holdings(), ["VM 100 rival", "VM 101 rival"]);
    assert_eq!(bench.simulator.world().faults, []);
}

#[test]
fn a_locked_vm_is_awaited_and_followed_and_a_hibernated_one_is_woken() {
    let mut bench = Bench::new(", hosts: [pve1]", 1, STATIC);
    bench.cluster.create(1).unwrap();
    bench.cluster.with(async |provider| provider.booted("w1").await).unwrap();
    bench.simulator.world().power_off(100).unwrap();
    bench.set("w1", "lock", "suspended");
    bench.edit("count: 1", "count: 1, cores: 4");
    assert_eq!(bench.cluster.update(1).unwrap().tags.cores, 4);

    bench.set("w1", "lock", "migrate");
    let findings = bench.cluster.with(async |provider| provider.check_deletion("w1").await).unwrap();
    assert!(!findings[0].is_error() && findings[0].message.contains("is locked (migrate)"), "{findings:?}");
    bench.simulator.world().faults = vec![("GET /nodes/{node}/qemu/{vmid}/config", MigrationEnds)];
    bench.cluster.delete("w1").unwrap();
    assert_eq!(bench.holdings(), [""; 0]);
}

#[test]
fn a_failed_task_is_an_error_and_what_it_left_is_swept() {
    let bench = Bench::new("", 1, STATIC);
    bench.simulator.world().faults = vec![("/upload", TempFull)];
    fails_with(bench.cluster.create(1), "No space left on device");
    for route in [CREATE, "/resize"] {
        bench.simulator.world().faults = vec![(route, FullDisk)];
        fails_with(bench.cluster.create(1), "out of space");
        let inventory = bench.cluster.observe();
        assert!(matches!(inventory.site, Site::Stale(_)) && inventory.machines.is_empty(), "{inventory:?}");
        bench.cluster.with(async |provider| provider.prepare(&Progress::default()).await).unwrap();
        assert_eq!(bench.holdings(), [""; 0]);
    }
}

#[test]
fn what_cannot_be_seen_is_not_absent() {
    let bench = Bench::new("", 1, STATIC);
    bench.cluster.create_all();
    let observe = || bench.cluster.with(async |provider| provider.observe().await);

    bench.simulator.world().hosts.insert("pve2".into(), false);
    fails_with(observe(), "cannot read VM 101 on pve2");
    bench.simulator.world().hosts.insert("pve2".into(), true);

    bench.simulator.world().withheld.insert("VM.Audit");
    fails_with(observe(), "lacks VM.Audit on /vms");
    bench.simulator.world().withheld.clear();

    bench.set("w1", "description", "my own notes");
    fails_with(observe(), "VM 101 has hullwright's tag, but no readable record");
}
