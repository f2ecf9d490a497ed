//! What Ansible is told of the machines.

use programs::Host;
use project::{Machine, Role};
use serde_json::{Map, Value, json};

/// Ansible's own default, which our arguments replace. `run` ends the connections sooner.
const CONNECTION_REUSE: &str = "-o ControlMaster=auto -o ControlPersist=60s";

/// The hosts of a run.
#[derive(Debug, Clone, Default)]
pub struct Inventory {
    /// The machines.
    pub members: Vec<Member>,
}

/// One machine, and the way to it if it exists.
#[derive(Debug, Clone)]
pub struct Member {
    /// What the project says of it.
    pub machine: Machine,
    /// None before it is made.
    pub host: Option<Host>,
}

fn role_groups(role: Role) -> &'static [&'static str] {
    match role {
        // Only the first can follow `groups.` in a template.
        Role::ControlPlane => &["control_plane", "control-plane"],
        Role::Worker => &["worker"],
    }
}

impl Inventory {
    /// The machines of `project`, with no way to them: enough to tell what a pattern matches.
    pub(crate) fn planned(project: &project::Project) -> Self {
        let member = |machine: &Machine| Member { machine: machine.clone(), host: None };
        Self { members: project.machines().iter().map(member).collect() }
    }

    /// In the shape that Ansible's YAML plugin reads. Each of `pools` is a group, even if it is empty.
    pub(crate) fn document<'a>(&self, pools: impl Iterator<Item = &'a String>) -> Value {
        let roles = [Role::ControlPlane, Role::Worker].into_iter().flat_map(role_groups).map(|name| name.to_string());
        let mut groups: Map<_, _> = pools.cloned().chain(roles).map(|name| (name, json!({"hosts": {}}))).collect();
        let mut hosts = Map::new();
        for Member { machine, host } in &self.members {
            for &group in role_groups(machine.role).iter().chain([&machine.pool.as_str()]) {
                groups[group]["hosts"][&machine.name] = json!({});
            }
            hosts.insert(machine.name.clone(), host.as_ref().map_or_else(|| json!({}), connection));
        }
        groups.remove("all");
        json!({"all": {"hosts": hosts, "children": groups}})
    }

    /// All that makes these hosts differ from others, and nothing that depends on where we run.
    pub(crate) fn identity(&self) -> Vec<String> {
        let line = |Member { machine, host }: &Member| {
            let address = host.as_ref().map(|host| host.address.to_string()).unwrap_or_default();
            format!("{} {} {} {address}", machine.name, machine.pool, machine.role)
        };
        self.members.iter().map(line).collect()
    }
}

/// Ansible connects just as we do. `ansible_ssh_args` come first on ssh's command line, so nothing overrides the pin.
fn connection(host: &Host) -> Value {
    let call = host.ssh(&[]).into_std();
    let mut words = call.get_args().map(|word| word.to_string_lossy().into_owned());
    let mut variables = json!({"ansible_ssh_host_key_checking": true, "hullwright_address": host.address.to_string()});
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        match word.as_str() {
            // sftp and scp get the same options, and read this one otherwise.
            "-l" => variables["ansible_user"] = words.next().into(),
            // Ansible names a socket in our private folder, which keeps the user's shared connections out just as well.
            "-oControlPath=none" => {}
            "--" => variables["ansible_host"] = words.next().into(),
            _ => options.push(word),
        }
    }
    // Ansible takes the quotes off a setting that begins and ends with one.
    variables["ansible_ssh_args"] = format!("{CONNECTION_REUSE} {}", shell_words::join(options)).into();
    variables
}
