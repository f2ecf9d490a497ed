//! The `proxmox` provider, against the simulator. No guest runs here, and no address of one is contacted.

mod changes;
mod faults;
mod refusals;

use std::path::Path;

use model::Instance;
use programs::Host;
use serde_json::{Value, from_value, json};
use simulator::{Simulator, TOKEN, Vm};
use tempfile::TempDir;

use crate::suite::{self, Case, Cluster, Wish};

const STATIC: &str = ", addresses: 192.0.2.10-192.0.2.19/24, gateway: 192.0.2.1";

struct Simulated {
    simulator: Simulator,
    /// Further keys of each pool.
    pools: &'static str,
    first_cut: usize,
}

impl Case for Simulated {
    fn project(&self, wish: &Wish, root: &Path) -> String {
        fs_err::write(root.join("token"), TOKEN).unwrap();
        wish.sections(&self.simulator.provider(", vlan: 20"), self.pools)
    }

    fn holdings(&self) -> Vec<String> {
        self.simulator.world().holdings()
    }

    fn add_foreign(&self, name: &str) {
        let config = [("name", name), ("tags", "suite.default"), ("scsi0", "local-zfs:vm-101-disk-0,size=8G")];
        let config = config.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        let mut world = self.simulator.world();
        world.vms.insert(101, Vm { host: "pve1".into(), config, is_running: true, ..Vm::default() });
        world.volumes.insert(("pve1".into(), "local-zfs:vm-101-disk-0".into()), Vec::new());
        world.volumes.insert(("pve1".into(), format!("local:iso/{name}.iso")), Vec::new());
    }

    fn verify(&self, found: &Instance, _: &Host) {
        let id = found.provider_id.as_ref().unwrap().strip_prefix("proxmox://tested/").unwrap().parse().unwrap();
        let (vm, tags) = (self.simulator.world().vms[&id].clone(), &found.tags);
        assert!(vm.is_running && vm.pending.is_empty(), "{vm:?}");
        let wanted = [tags.name.clone(), tags.cores.to_string(), (tags.memory >> 20).to_string()];
        assert_eq!(["name", "cores", "memory"].map(|key| vm.config[key].clone()), wanted);
        assert_eq!(found.labels["topology.kubernetes.io/zone"], vm.host);
    }

    fn cuts(&self) -> Vec<usize> {
        (self.first_cut..400).step_by(30).collect()
    }
}

#[test]
fn conforms_with_static_addresses() {
    suite::run(&Simulated { simulator: Simulator::start(), pools: STATIC, first_cut: 25 });
}

#[test]
fn conforms_with_dhcp() {
    suite::run(&Simulated { simulator: Simulator::start(), pools: ", disks: [{size: 10GiB}]", first_cut: 40 });
}

/// A project with a control plane and `workers`, and a simulator of its own.
struct Bench {
    simulator: Simulator,
    cluster: Cluster,
    sections: String,
    _folder: TempDir,
}

impl Bench {
    /// `provider` and `pool` are further keys of the provider and of the workers.
    fn new(provider: &str, workers: u32, pool: &str) -> Self {
        let (simulator, folder) = (Simulator::start(), tempfile::tempdir().unwrap());
        fs_err::write(folder.path().join("token"), format!("{TOKEN}\r\n")).unwrap();
        let sections = format!(
            "providers:\n  pve: {}\nmachines:\n  \
             control: {{provider: pve, role: control-plane, hostname: control{STATIC}}}\n  \
             workers: {{provider: pve, role: worker, hostname: 'w${{index}}', count: {workers}{pool}}}\n",
            simulator.provider(provider)
        );
        Self { cluster: Cluster::new(folder.path(), "default", &sections), simulator, sections, _folder: folder }
    }

    /// Replaces the last `old` in the project file.
    fn edit(&mut self, old: &str, new: &str) {
        let (before, after) = self.sections.rsplit_once(old).unwrap();
        self.sections = format!("{before}{new}{after}");
        self.cluster.rewrite(&self.sections);
    }

    fn vm(&self, name: &str) -> Vm {
        self.simulator.world().named(name).1.clone()
    }

    fn set(&self, name: &str, key: &str, value: &str) {
        self.simulator.world().named(name).1.config.insert(key.to_owned(), value.to_owned());
    }

    fn holdings(&self) -> Vec<String> {
        self.simulator.world().holdings()
    }
}

#[track_caller]
fn fails_with<T: std::fmt::Debug>(result: anyhow::Result<T>, words: &str) {
    let message = format!("{:#}", result.unwrap_err());
    assert!(message.contains(words), "no {words:?} in {message}");
}

#[test]
fn stored_vms_are_found_by_their_tags_and_notes() {
    let mut bench =
        Bench::new(", vlan: 20, region: home", 1, &format!(", protect: true, disks: [{{size: 10GiB}}]{STATIC}"));
    let stored: Value = fs_err::read_to_string(suite::fixture("proxmox.json")).unwrap().parse().unwrap();
    bench.cluster.id = from_value(stored["cluster"].clone()).unwrap();
    for vm in stored["vms"].as_array().unwrap() {
        let (id, host, config) = from_value(json!([vm["id"], vm["host"], vm["config"]])).unwrap();
        bench.simulator.world().vms.insert(id, Vm { host, config, is_running: true, ..Vm::default() });
    }
    let volumes: Vec<(String, String)> = from_value(stored["volumes"].clone()).unwrap();
    bench.simulator.world().volumes.extend(volumes.into_iter().map(|volume| (volume, Vec::new())));
    bench.cluster.is_found_whole_and_deleted();
}
