//! The simulator's guests: `local` containers that get their address and all of their seed from the VM's CD.

use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use engine::{Events, Progress};
use model::{Power, Tags};
use project::{Project, Role, Selection};
use providers::{Context, Keys, Owner, Preload, Provider};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::{Value, json};
use simulator::{GuestEvent, Simulator};
use system::{Probe, StateDir, wait_until};

use crate::lab::{Lab, local_dir};
use crate::support::Run;

/// Tells a copy of the test what to do to a guest. Only a new process can enter the lab's namespaces.
const ORDER: &str = "HULLWRIGHT_TEST_GUEST";
const ID_FILE: &str = "guests/.hullwright/default/cluster-id";
/// `local` gives the machine in place N of its project the address N + 2 of this network.
const PROVIDER: &str = "{type: local, egress: false, subnet: 192.0.2.0/24}";

/// A simulator on the lab's loopback, whose VMs run in the lab.
pub fn simulator(lab: &Lab) -> Simulator {
    lab.write(ID_FILE, system::random_hex(6).unwrap());
    let mut call = lab.call(std::env::current_exe().unwrap());
    call.args(["--exact", "--include-ignored", std::thread::current().name().unwrap()]);
    let namespace = call.get_args().find_map(|word| word.to_str()?.strip_prefix("--net=")).unwrap();
    let namespace = std::fs::File::open(namespace).unwrap();
    let start = std::thread::spawn(move || {
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
        Simulator::start()
    });
    let simulator = start.join().unwrap();
    simulator.world().on_guest = Box::new(move |event| {
        let order = match event {
            GuestEvent::Start(guest) => {
                let files = guest.disc.filter(|disc| disc.label == "CIDATA").map(|disc| disc.files);
                json!({"do": "start", "name": guest.name, "config": guest.config, "files": files})
            }
            GuestEvent::Stop(name) => json!({"do": "stop", "name": name}),
            GuestEvent::Destroy(name) => json!({"do": "destroy", "name": name}),
        };
        Run::of(call.env(ORDER, order.to_string())).exits(0).says("1 passed");
    });
    simulator
}

/// Whether this process is such a copy, and has carried out its order.
pub fn act_if_asked() -> bool {
    let Ok(order) = std::env::var(ORDER) else { return false };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(act(&serde_json::from_str(&order).unwrap())).unwrap();
    true
}

async fn open(id: &str, name: &str, place: u8) -> Result<Box<dyn Provider>> {
    let text = format!(
        "{{version: 1, name: guests, providers: {{local: {PROVIDER}}}, machines: {{
            before: {{role: worker, count: {place}}}, guest: {{role: control-plane, hostname: {name}}}}}}}"
    );
    let project = Project::parse(std::path::absolute("guests")?, &text, &Selection::default())?;
    let state = StateDir::open(&project.root, "default")?;
    let keys = Keys::new(state.clone(), &[]);
    keys.ensure_identity().await?;
    let owner = Owner { project: "guests".into(), environment: "default".into(), cluster: id.into() };
    let programs = programs::Programs::from_env()?;
    providers::open(Context { project, name: "local".into(), owner, programs, state, keys, events: Events::default() })
}

async fn power_off(local: &dyn Provider, id: &str, name: &str) -> Result<()> {
    let runc = programs::Command::new(programs::find_on_path("runc").unwrap());
    runc.args([&format!("--root=/run/hullwright/{id}/runc"), "kill", &format!("{id}-{name}"), "KILL"]).run().await?;
    wait_until("the guest to end", Duration::from_secs(60), || async {
        let machines = local.observe().await?.machines;
        Ok(Probe::of(
            machines
                .iter()
                .find(|found| found.tags.name == name && found.power == Power::Stopped)
                .map(drop)
                .ok_or("it runs"),
        ))
    })
    .await
}

fn address_in(files: &Value) -> Option<Ipv4Addr> {
    let network: Value = serde_json::from_str(files["network-config"].as_str()?).ok()?;
    network["ethernets"]["eth0"]["addresses"][0].as_str()?.strip_suffix("/24")?.parse().ok()
}

/// Makes a machine's disk that of the bare image again.
fn wipe(disk: &Path) -> Result<()> {
    for entry in fs_err::read_dir(disk)? {
        Run::of(Command::new("rm").arg("-rf").arg(entry?.path())).exits(0);
    }
    Run::of(Command::new("install").args(["-dm755", "var", "var/lib", "var/lib/cloud"]).current_dir(disk)).exits(0);
    Ok(())
}

async fn act(order: &Value) -> Result<()> {
    let (id, name, progress) = (fs_err::read_to_string(ID_FILE)?, order["name"].as_str().unwrap(), Progress::default());
    let address = address_in(&order["files"]);
    let local = open(&id, name, address.map_or(0, |address| address.octets()[3] - 2)).await?;
    match order["do"].as_str() {
        Some("stop") => return power_off(&*local, &id, name).await,
        Some("destroy") => return local.delete(name, &progress).await,
        _ => {}
    }
    let number = |key: &str| order["config"][key].as_str().unwrap().parse::<u32>().unwrap();
    let tags = Tags {
        name: name.into(),
        pool: "guest".into(),
        role: Role::ControlPlane,
        cores: number("cores"),
        memory: u64::from(number("memory")) << 20,
        protect: false,
        user: "unused".into(),
        userdata: None,
    };
    let disk = local_dir().join(format!("clusters/{id}/machines/{name}/upper"));
    if !disk.exists() {
        // An image without Kubernetes, like a cloud image. The snapshot makes containerd create its databases.
        let feed = ("/dev/null".into(), "ctr snapshots prepare empty && ctr snapshots remove empty".into());
        let nothing = Preload { id: "empty".into(), feeds: vec![feed] };
        local.fetch(&nothing, &progress).await?;
        local.prepare(&progress).await?;
        // `local` boots it with a seed of its own, of which nothing may stay.
        let made = local.create(&tags, None, &nothing, &progress).await?;
        ensure!(Some(made.address) == address, "the guest is at {}, and its CD says {address:?}", made.address);
        power_off(&*local, &id, name).await?;
        wipe(&disk)?;
    }
    let seed = disk.join("var/lib/cloud/seed/nocloud");
    Run::of(Command::new("rm").arg("-rf").arg(&seed)).exits(0);
    for (file, content) in order["files"].as_object().into_iter().flatten() {
        fs_err::create_dir_all(&seed)?;
        fs_err::write(seed.join(file), content.as_str().unwrap())?;
    }
    local.update(&tags, &progress).await.map(drop)
}
