//! A real cluster on a simulated Proxmox, whose VMs are containers that boot from the uploaded ISOs.

mod guests;

use simulator::Fault::{AnswerLost, IdTaken, Locked, LockedInTask};
use simulator::TOKEN;

use crate::lab::{Lab, steps};

const CREATE: &str = "POST /nodes/{node}/qemu";
const NODES: &str = r#"--output=jsonpath={range .items[*]}{.metadata.name} {.status.addresses[0].address} {.spec.providerID} {.metadata.labels.topology\.kubernetes\.io/region} {.metadata.labels.topology\.kubernetes\.io/zone} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}"#;
/// What cloud-init makes of the ISO's network configuration, which a container's own network keeps it from applying.
const NETWORK: &str = "file=/var/lib/cloud/seed/nocloud/network-config
cloud-init schema --schema-type network-config --config-file $file
cloud-init devel net-convert --kind yaml --network-data $file --distro debian --output-kind networkd --directory /tmp/net
cat /tmp/net/etc/systemd/network/*";

fn project(provider: &str) -> String {
    let network = "addresses: 192.0.2.10-192.0.2.19/24, gateway: 192.0.2.1";
    format!(
        "version: 1\nname: lab\nkubernetes: {{artifacts: packages}}\nproviders:\n  pve: {provider}\nmachines:\n  \
         control: {{provider: pve, role: control-plane, {network}}}\n  \
         workers: {{provider: pve, role: worker, memory: 1GiB, userdata: worker.yaml, {network}}}\n"
    )
}

#[test]
fn forms_a_cluster_through_locks_and_races() {
    if guests::act_if_asked() {
        return;
    }
    let lab = Lab::new();
    let simulator = guests::simulator(&lab);
    lab.write("lab/hullwright.yaml", project(&simulator.provider(", region: home")))
        .write("lab/token", TOKEN)
        .write("lab/worker.yaml", "#cloud-config\nwrite_files: [{path: /etc/theirs, content: kept}]\n");

    simulator.world().withheld = ["SDN.Use"].into();
    lab.hullwright(&["apply", "--yes"]).says("lacks SDN.Use on /sdn/zones/localnetwork/vmbr0").exits(2);
    assert_eq!(simulator.world().changes(), 0);
    simulator.world().withheld.clear();

    simulator.world().faults = vec![
        (CREATE, IdTaken),
        (CREATE, LockedInTask),
        (CREATE, AnswerLost),
        ("/upload", Locked),
        ("/resize", LockedInTask),
    ];
    let applied = lab.hullwright(&["apply", "--yes"]).exits(0);
    assert_eq!(simulator.world().faults, []);
    let node = |name: &str, address: &str| {
        let mut world = simulator.world();
        let (id, vm) = world.named(name);
        format!("{name} {address} proxmox://home/{id} home {} True", vm.host)
    };
    let nodes = [node("lab-control-1", "192.0.2.10"), node("lab-workers-1", "192.0.2.11")].join("\n");
    assert_eq!(lab.kubectl(&["get", "nodes", NODES]), nodes);
    assert!(nodes.contains("pve1") && nodes.contains("pve2"), "{nodes}");
    assert_eq!(lab.changes(&["plan"]), steps([]));

    assert_eq!(lab.on("lab-workers-1", "cat /etc/theirs"), "kept");
    let network = lab.on("lab-workers-1", NETWORK);
    for line in ["Address=192.0.2.11/24", "Gateway=192.0.2.1", "DNS=192.0.2.1", "MACAddress=02:"] {
        assert!(network.contains(line), "{network}");
    }
    let holdings = simulator.world().holdings();
    assert!(!holdings.iter().any(|line| line.contains(".iso")), "{holdings:?}");
    let secret = TOKEN.rsplit('=').next().unwrap();
    assert!(![applied.stdout, applied.stderr].concat().contains(secret));
    assert_eq!(lab.shell(&format!("grep -rl {secret} lab")), "lab/token");

    // More memory takes a restart, now without the ISO. The machine must still show its pinned host key.
    lab.change("memory: 1GiB", "memory: 1536MiB").hullwright(&["apply", "--yes"]).exits(0);
    assert_eq!(simulator.world().named("lab-workers-1").1.starts, 2);
    assert_eq!(
        lab.on(
            "lab-workers-1",
            "cd /var/lib/cloud; test ! -e seed/nocloud -a -e instance/manual-clean; ls instances | wc -l"
        ),
        "1"
    );
    assert_eq!(lab.kubectl(&["get", "nodes", NODES]), nodes);

    simulator.world().migrate("lab-workers-1", "pve1");
    lab.hullwright(&["apply", "--yes"]).exits(0);
    assert_eq!(lab.kubectl(&["get", "nodes", NODES]), nodes.replace("pve2", "pve1"));

    lab.destroy("lab");
    assert_eq!(simulator.world().holdings(), ["VM 100 rival"]);
}
