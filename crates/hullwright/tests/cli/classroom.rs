//! The example `classroom`: MicroK8s from cloud-init, for each student, on any back end.

use crate::backends::{MODULE, MULTIPASS, install};
use crate::support::Sandbox;

fn example() -> Sandbox {
    let sandbox = crate::stacks::bench::example("classroom");
    sandbox.edit("hullwright.yaml", "{type: multipass}", "{type: multipass, program: bin/multipass}");
    sandbox.edit("hullwright.yaml", "source: ./machine", "source: ./machine, vars: {url: nowhere, key: none}");
    install(sandbox.write("machine/main.tf", MODULE), "bin/multipass", MULTIPASS);
    sandbox
}

#[test]
fn every_back_end_takes_the_same_file() {
    let sandbox = example();
    for backend in ["local", "multipass", "proxmox", "maas", "aws", "azure", "module"] {
        sandbox.run(&["render", "--env", "teacher", "--var", &format!("backend={backend}")]).exits(0);
    }
    sandbox.run(&["render", "--env", "studnet-ada"]).exits(2).says("there is no environment `studnet-ada`");
}

mod server {
    #[test]
    fn a_student_gets_a_cluster_that_microk8s_forms() {
        let sandbox = super::example();
        let options = ["--env", "student-ada", "--var", "host_no=20", "--var", "second_worker=true"];
        let plan = sandbox.run(&[&["plan", "--format", "json"], &options[..]].concat()).exits(0).json();
        let steps = plan["steps"].as_array().unwrap().iter().filter(|step| step["action"] != "none");
        let ids: Vec<_> = steps.map(|step| step["id"].as_str().unwrap().replace("-student-ada", "")).collect();
        let machines = "provider/multipass machine/master-20 machine/worker-22";
        let cluster = "cluster/api node/master-20 node/worker-22 cluster/firewall";
        assert_eq!(ids.join(" "), format!("{machines} playbook/join {cluster} workload/exercises"));

        let alone = sandbox.run(&["plan", "--env", "student-bob", "--var", "backend=module"]).exits(0);
        assert!(
            !alone.says("machine/master-10-student-bob").says("Left to your distribution").stdout.contains("worker")
        );
    }
}
