//! The `multipass` provider, against a stand-in for its command.

use std::path::{Path, PathBuf};

use model::{Impact, Instance, Power, Site};
use programs::Host;
use serde_json::{Value, json};

use crate::suite::{self, Case, Cluster, Wish};

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance/multipass/stand_in.py");
const FIRST: Wish = Wish { environment: "default", is_larger: false, has_userdata: false };

struct StandIn(tempfile::TempDir);

impl StandIn {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs_err::os::unix::fs::symlink(PROGRAM, folder.path().join("multipass")).unwrap();
        fs_err::create_dir(folder.path().join("instances")).unwrap();
        Self(folder)
    }

    fn sections(&self, wish: &Wish, more: &str) -> String {
        wish.sections(&json!({"type": "multipass", "program": self.0.path().join("multipass")}).to_string(), more)
    }

    fn file(&self, machine: &str) -> PathBuf {
        let name = self.holdings().into_iter().find(|name| name.ends_with(&format!("-{machine}")));
        self.0.path().join("instances").join(name.unwrap())
    }

    fn instance(&self, machine: &str) -> Value {
        serde_json::from_slice(&fs_err::read(self.file(machine)).unwrap()).unwrap()
    }

    fn put_in_state(&self, machine: &str, state: &str) {
        let mut instance = self.instance(machine);
        instance["state"] = json!(state);
        fs_err::write(self.file(machine), instance.to_string()).unwrap();
    }
}

impl Case for StandIn {
    fn project(&self, wish: &Wish, _: &Path) -> String {
        self.sections(wish, "")
    }

    fn holdings(&self) -> Vec<String> {
        let instances = fs_err::read_dir(self.0.path().join("instances")).unwrap();
        instances.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    /// One that its user has deleted, and may yet recover.
    fn add_foreign(&self, name: &str) {
        let instance = json!({"state": "Deleted", "address": "127.64.0.2"});
        fs_err::write(self.0.path().join("instances").join(name), instance.to_string()).unwrap();
    }

    fn verify(&self, found: &Instance, host: &Host) {
        let (tags, instance) = (&found.tags, self.instance(&found.tags.name));
        let seen = ["state", "address", "cpus", "memory"].map(|key| &instance[key]);
        assert_eq!(json!(seen), json!(["Running", host.address, tags.cores, tags.memory]));
        crate::modules::verify_cloud_config(&instance["config"], found);
    }

    fn cuts(&self) -> Vec<usize> {
        vec![1, 6, 12, 16, 20]
    }
}

#[test]
fn conforms() {
    suite::run(&StandIn::new());
}

#[test]
fn stored_records_find_their_instances() {
    let root = tempfile::tempdir().unwrap();
    let sections = FIRST.sections("{type: multipass, program: bin/multipass}", "");
    let cluster = Cluster::stored("multipass.tar.gz", root.path(), &sections);
    fs_err::os::unix::fs::symlink(PROGRAM, root.path().join("bin/multipass")).unwrap();
    cluster.is_found_whole_and_deleted();
}

#[test]
fn a_machine_that_is_off_in_any_way_comes_back_with_its_new_disk() {
    let (multipass, root) = (StandIn::new(), tempfile::tempdir().unwrap());
    let mut cluster = Cluster::new(root.path(), "default", &multipass.sections(&FIRST, ""));
    let made = cluster.create(0).unwrap();
    for (state, size) in [("Stopped", 40u64), ("Suspended", 41), ("Deleted", 42)] {
        multipass.put_in_state(&made.tags.name, state);
        cluster.rewrite(&multipass.sections(&FIRST, &format!(", disk: {size}GiB")));
        let seen = cluster.observe().machines.remove(0);
        assert_eq!((seen.power, seen.address, seen.pending[0].impact), (Power::Stopped, made.address, Impact::Reboot));
        assert_eq!(cluster.update(0).unwrap(), made);
        assert_eq!(multipass.instance(&made.tags.name)["disk"], size << 30);
    }
    cluster.rewrite(&multipass.sections(&FIRST, ", disk: 42GiB, image: 'release:noble'"));
    assert_eq!(cluster.observe().machines[0].pending, [], "another name of the same image");
    cluster.rewrite(&multipass.sections(&FIRST, ", image: debian"));
    let impacts: Vec<_> = cluster.observe().machines[0].pending.iter().map(|pending| pending.impact).collect();
    assert_eq!(impacts, [Impact::Replace; 2], "another image, and a smaller disk");
}

#[test]
fn a_machine_without_its_record_is_not_made_again() {
    let (multipass, root) = (StandIn::new(), tempfile::tempdir().unwrap());
    let cluster = Cluster::new(root.path(), "default", &multipass.sections(&FIRST, ""));
    let name = cluster.create(0).unwrap().tags.name;
    let before = multipass.instance(&name);
    fs_err::remove_dir_all(root.path().join(".hullwright/default/multipass")).unwrap();
    assert!(cluster.create(0).unwrap_err().to_string().contains("no record of it"));
    assert_eq!(multipass.instance(&name), before);
}

#[test]
fn a_script_and_the_user_s_own_accounts_survive_the_merge() {
    let (multipass, root) = (StandIn::new(), tempfile::tempdir().unwrap());
    let cluster = Cluster::new(root.path(), "default", &multipass.sections(&FIRST, ", userdata: first-boot"));
    let config_from = |userdata: &str| {
        fs_err::write(root.path().join("first-boot"), userdata).unwrap();
        let name = cluster.create(0).unwrap().tags.name;
        let config = multipass.instance(&name)["config"].take();
        cluster.delete(&name).unwrap();
        config
    };
    assert_eq!(config_from("#!/bin/sh\r\necho ${HOME}\r\n")["write_files"][0]["content"], "#!/bin/sh\necho ${HOME}\n");
    let users = config_from("#cloud-config\nusers: [{name: ada}]\n")["users"].take();
    assert_eq!((&users[0]["name"], &users[1]["name"]), (&json!("ada"), &json!("debian")));
    assert_eq!(config_from("#cloud-config\n")["users"][0], "default");
    let words = config_from("#cloud-config\nruncmd: [[echo, y, 1.0, 08, 1e3]]\n")["runcmd"][0].take();
    assert_eq!(words, json!(["echo", "y", 1.0, "08", "1e3"]), "as cloud-init would have read them");

    for (userdata, line, words) in [
        ("## template: jinja\n#cloud-config\n", 1, "no template"),
        ("#cloud-config\nwrite_files:\n- {path: /a, content: !!binary YQ==}\n", 3, "no `!!binary`"),
    ] {
        fs_err::write(root.path().join("first-boot"), userdata).unwrap();
        let findings = cluster.with(async |provider| provider.check_project().await).unwrap();
        assert!(findings[0].message.contains(words) && findings[0].line == Some(line), "{findings:?}");
    }
}

#[test]
fn a_half_made_machine_that_leaves_the_project_is_shown_and_deleted() {
    let (multipass, root) = (StandIn::new(), tempfile::tempdir().unwrap());
    let mut cluster = Cluster::new(root.path(), "default", &multipass.sections(&FIRST, ""));
    let name = cluster.create_all().remove(1).tags.name;
    let file = root.path().join(format!(".hullwright/default/multipass/{name}.json"));
    let mut record: Value = serde_json::from_slice(&fs_err::read(&file).unwrap()).unwrap();
    record["address"] = Value::Null;
    fs_err::write(file, record.to_string()).unwrap();
    cluster.rewrite(&multipass.sections(&FIRST, "").replace("count: 1", "count: 0"));
    assert_eq!(cluster.observe().site, Site::Stale(format!("what is left of {name} is deleted")));
    cluster.with(async |provider| provider.prepare(&Default::default()).await).unwrap();
    assert_eq!((cluster.observe().site, multipass.holdings().len()), (Site::Ready, 1));
}
