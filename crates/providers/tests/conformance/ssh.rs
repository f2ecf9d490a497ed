//! The `ssh` provider: real containers with sshd, behind a bastion that has no link to this host's network.

#[path = "../../../hullwright/tests/cluster/ssh_hosts/rack.rs"]
mod rack;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use model::Instance;
use programs::Host;

use self::rack::Rack;
use crate::suite::{self, Case, Wish};

const HOSTS: [&str; 4] = ["host1", "host2", "host3", "host4"];

struct Hosts(Rack<'static>);

impl Case for Hosts {
    /// Hosts have the size that they have, and no first boot. With `packages`, the provider downloads nothing; on
    /// Debian 12 that rules out kube-proxy.
    fn project(&self, wish: &Wish, root: &Path) -> String {
        let pid = fs_err::read_to_string(self.0.path("bastion/pid")).unwrap();
        let gate = format!("Host gate\n  ProxyCommand nsenter --net=/proc/{pid}/ns/net busybox nc 127.0.0.1 22\n");
        fs_err::write(root.join("ssh-config"), format!("IdentityAgent none\n{gate}{}", self.0.config("key"))).unwrap();
        let (control, workers) = if wish.environment == "default" { (11, "198.51.100.12") } else { (13, "") };
        format!(
            "ssh: {{user: admin}}\nkubernetes: {{artifacts: packages, kubeProxy: false}}\naddons: {{cilium: {{}}}}\n\
             providers:\n  tested: {{type: ssh, config: ssh-config, bastion: gate}}\nmachines:\n  \
             control: {{provider: tested, role: control-plane, hosts: [198.51.100.{control}]}}\n  \
             workers: {{provider: tested, role: worker, hosts: [{workers}], protect: {}}}\n",
            wish.is_larger
        )
    }

    fn holdings(&self) -> Vec<String> {
        let list = |host| {
            self.0.on(
                host,
                &format!("ls -d /var/lib/hullwright* /etc/kubernetes/* 2>/dev/null | sed 's/^/{host} /' || true"),
            )
        };
        HOSTS.map(list).iter().flat_map(|lines| lines.lines()).map(str::to_owned).collect()
    }

    fn add_foreign(&self, name: &str) {
        self.0
            .on("host4", &format!("hostname {name}; mkdir /etc/kubernetes; echo theirs >/etc/kubernetes/kubelet.conf"));
    }

    fn verify(&self, found: &Instance, host: &Host) {
        let name = HOSTS[usize::from(found.address.octets()[3]) - 11];
        let claim: serde_json::Value = self.0.on(name, "cat /var/lib/hullwright-host/claim.json").parse().unwrap();
        assert_eq!(claim["tags"], serde_json::json!(found.tags));
        let answer =
            suite::block_on(host.run("verify", "echo $(hostname) $SUDO_USER", Duration::from_secs(60))).unwrap();
        assert_eq!(answer, format!("{name} admin\n"));
    }

    fn cuts(&self) -> Vec<usize> {
        vec![12, 18, 22, 26]
    }
}

#[test]
fn conforms() {
    assert!(rustix::process::geteuid().is_root(), "this test needs root: run scripts/test nodes");
    let images = HOSTS.map(|_| rack::image("bookworm"));
    crate::local::in_namespaces(|| suite::run(&Hosts(Rack::boot(&images, |program| Command::new(program)))));
}
