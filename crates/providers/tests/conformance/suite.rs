//! What every provider must do. A provider's test implements [`Case`] and calls [`run`].

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::task::Poll;

use engine::{Events, Progress, Severity};
use model::{Impact, Instance, Power, Site, Tags};
use programs::{Host, Programs};
use project::{Project, Selection};
use providers::{Context, Inventory, Keys, Owner, Preload, Provider, UserData};
use system::StateDir;

const USERDATA: &str = "#cloud-config\nwrite_files: [{path: /etc/conformance, content: replaced}]\n";

/// What the suite wants of a project file at one moment.
#[derive(Debug, Clone, Copy)]
pub struct Wish {
    /// `default`, with a control plane and a worker, or `staging`, with a control plane of its own.
    pub environment: &'static str,
    /// Whether the worker has more cores and memory than at first.
    pub is_larger: bool,
    /// Whether the worker has the cloud-init file `worker.yaml`, which writes `/etc/conformance`.
    pub has_userdata: bool,
}

impl Wish {
    /// The usual `providers` and `machines`. `provider` is one line of YAML, and `more` are further keys of both
    /// pools, each after a comma.
    pub fn sections(&self, provider: &str, more: &str) -> String {
        let workers = u8::from(self.environment == "default");
        let size = if self.is_larger { "cores: 2, memory: 2GiB" } else { "cores: 1, memory: 1GiB" };
        let userdata = if self.has_userdata { ", userdata: worker.yaml" } else { "" };
        format!(
            "providers:\n  tested: {provider}\nmachines:\n  \
             control: {{provider: tested, role: control-plane{more}}}\n  \
             workers: {{provider: tested, role: worker, count: {workers}, {size}{userdata}{more}}}\n"
        )
    }
}

/// One provider and the back end behind it. No method is called from inside an async runtime.
pub trait Case {
    /// The project file, less `version`, `name` and `environments`. Files that it names go in the folder `root`.
    fn project(&self, wish: &Wish, root: &Path) -> String;

    /// A line for each machine, disk or other thing in the back end, seen without the provider. Caches are left out.
    fn holdings(&self) -> Vec<String>;

    /// Makes a machine without hullwright, as much like ours called `name` as the back end allows.
    fn add_foreign(&self, name: &str);

    /// Asserts, without the provider, that the machine runs and is as `found` says. `host` is the way to it.
    fn verify(&self, found: &Instance, host: &Host);

    /// After how many of its waits to cut a `create` off, in turn. The list ends early once a `create` finishes.
    fn cuts(&self) -> Vec<usize> {
        vec![1, 2, 3, 5, 8, 13, 21, 34, 55, 89]
    }
}

/// A preload that holds nothing, but makes containerd create its databases.
pub fn preload() -> Preload {
    let command = "ctr snapshots prepare empty && ctr snapshots remove empty";
    Preload { id: "empty".to_owned(), feeds: vec![("/dev/null".into(), command.to_owned())] }
}

/// One environment of a project in a scratch folder. Each call stands for a new run of hullwright.
#[derive(Clone)]
pub struct Cluster {
    pub project: Project,
    pub id: String,
}

impl Cluster {
    /// A cluster that does not exist yet, of the project file whose further sections are `sections`.
    pub fn new(root: &Path, environment: &str, sections: &str) -> Self {
        let cluster = Self { project: parse(root.into(), environment, sections), id: system::random_hex(6).unwrap() };
        drop(cluster.state().lock().unwrap());
        block_on(cluster.keys().ensure_identity()).unwrap();
        cluster
    }

    /// The cluster whose project folder commit 559002f left as `archive`, unpacked into `root`.
    pub fn stored(archive: &str, root: &Path, sections: &str) -> Self {
        let tar = std::process::Command::new("tar")
            .arg("--no-same-owner")
            .arg("-xf")
            .arg(fixture(archive))
            .current_dir(root)
            .status();
        assert!(tar.unwrap().success());
        let id = fs_err::read_to_string(root.join(".hullwright/default/cluster-id")).unwrap().trim().to_owned();
        Self { project: parse(root.into(), "default", sections), id }
    }

    /// Asserts that the provider finds the project's machines with all their tags and nothing to change, and deletes them.
    #[track_caller]
    pub fn is_found_whole_and_deleted(&self) {
        let Inventory { site, machines } = self.observe();
        assert_eq!((site, machines.len()), (Site::Ready, self.project.machines().len()));
        for (index, found) in machines.iter().enumerate() {
            assert_eq!((&found.tags, found.power), (&self.wanted(index).0, Power::Running));
            assert!(found.pending.is_empty() && found.host_key.is_some(), "{found:?}");
            self.delete(&found.tags.name).unwrap();
        }
        assert_eq!(self.observe().machines, []);
    }

    /// Replaces the project file.
    pub fn rewrite(&mut self, sections: &str) {
        self.project = parse(self.project.root.clone(), &self.project.environment, sections);
    }

    fn state(&self) -> StateDir {
        StateDir::open(&self.project.root, &self.project.environment).unwrap()
    }

    pub fn keys(&self) -> Keys {
        Keys::new(self.state(), &[])
    }

    /// Runs `work` with a provider and a runtime that know nothing of earlier ones.
    pub fn with<T>(&self, work: impl AsyncFnOnce(&dyn Provider) -> T) -> T {
        let project = self.project.clone();
        let (name, environment) = (project.spec.provider_in_use().to_owned(), project.environment.clone());
        let owner = Owner { project: project.spec.name.clone(), environment, cluster: self.id.clone() };
        let (programs, events) = (Programs::from_env().unwrap(), Events::default());
        let context = Context { project, name, owner, programs, state: self.state(), keys: self.keys(), events };
        block_on(async { work(&*providers::open(context).unwrap()).await })
    }

    /// The tags and the cloud-init file that the project gives its machine number `index`.
    pub fn wanted(&self, index: usize) -> (Tags, Option<UserData>) {
        let machine = self.project.machines()[index].clone();
        let userdata = UserData::of_pool(&self.project, &machine.pool).unwrap();
        let tags = Tags {
            name: machine.name,
            pool: machine.pool,
            role: machine.role,
            cores: machine.cores,
            memory: machine.memory,
            protect: machine.protect,
            user: self.project.spec.ssh.user.clone(),
            userdata: userdata.as_ref().and_then(UserData::digest),
        };
        (tags, userdata)
    }

    async fn create_with(&self, provider: &dyn Provider, index: usize) -> anyhow::Result<Instance> {
        let (tags, userdata) = self.wanted(index);
        provider.create(&tags, userdata.as_ref(), &preload(), &Progress::default()).await
    }

    pub fn create(&self, index: usize) -> anyhow::Result<Instance> {
        self.with(async |provider| self.create_with(provider, index).await)
    }

    /// Makes all machines side by side, in the order of an `apply`.
    pub fn create_all(&self) -> Vec<Instance> {
        self.with(async |provider| {
            let mut findings = [provider.check_host(), provider.check_project().await.unwrap()].concat();
            findings.retain(|finding| finding.severity == Severity::Error);
            assert_eq!(findings, []);
            provider.fetch(&preload(), &Progress::default()).await.unwrap();
            provider.prepare(&Progress::default()).await.unwrap();
            let all = (0..self.project.machines().len()).map(|index| self.create_with(provider, index));
            futures::future::try_join_all(all).await.unwrap()
        })
    }

    /// Drops a `create` at its wait number `cut`, as a crash would. False if it finished before.
    fn crash(&self, index: usize, cut: usize) -> bool {
        self.with(async |provider| {
            let (mut create, mut waits) = (pin!(self.create_with(provider, index)), 0);
            std::future::poll_fn(|context| match create.as_mut().poll(context) {
                Poll::Ready(created) => Poll::Ready(created.map(|_| false).unwrap()),
                Poll::Pending => {
                    waits += 1;
                    if waits < cut { Poll::Pending } else { Poll::Ready(true) }
                }
            })
            .await
        })
    }

    pub fn update(&self, index: usize) -> anyhow::Result<Instance> {
        self.with(async |provider| provider.update(&self.wanted(index).0, &Progress::default()).await)
    }

    pub fn delete(&self, name: &str) -> anyhow::Result<()> {
        self.with(async |provider| provider.delete(name, &Progress::default()).await)
    }

    pub fn clear(&self) {
        self.with(async |provider| provider.clear(&Progress::default()).await).unwrap();
    }

    pub fn observe(&self) -> Inventory {
        let mut inventory = self.with(async |provider| provider.observe().await).unwrap();
        inventory.machines.sort_by_key(|found| found.tags.role != project::Role::ControlPlane);
        inventory
    }

    fn ids(&self) -> Vec<String> {
        self.with(async |provider| provider.clusters().await).unwrap()
    }

    /// Asserts that `found` is the machine number `index` as the project wants it, and that the back end agrees.
    #[track_caller]
    fn check(&self, case: &dyn Case, index: usize, found: &Instance) {
        assert_eq!((&found.tags, found.power), (&self.wanted(index).0, Power::Running));
        assert_eq!(found.pending, []);
        assert_eq!(&self.observe().machines[index], found, "it is found again as it was made");
        case.verify(found, &self.with(async |provider| provider.route(found, self.keys().host(found))));
    }
}

fn parse(root: PathBuf, environment: &str, sections: &str) -> Project {
    let text = format!("version: 1\nname: suite\nenvironments: {{staging: {{}}}}\n{sections}");
    let selection = Selection { environment: Some(environment.to_owned()), vars: Vec::new() };
    Project::parse(root, &text, &selection).unwrap_or_else(|refusal| panic!("{refusal}\n{text}"))
}

/// A file that commit 559002f wrote.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/559002f").join(name)
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

const CONTROL: usize = 0;
const WORKER: usize = 1;

/// Takes a cluster through its life, beside machines that are not its own.
pub fn run(case: &dyn Case) {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [root, elsewhere] = folders.each_ref().map(|folder| folder.path().canonicalize().unwrap());
    fs_err::write(root.join("worker.yaml"), USERDATA).unwrap();
    let mut wish = Wish { environment: "default", is_larger: false, has_userdata: false };
    let mut ours = Cluster::new(&root, "default", &case.project(&wish, &root));
    let staging = Cluster::new(&root, "staging", &case.project(&Wish { environment: "staging", ..wish }, &root));
    let stranger = Cluster::new(&elsewhere, "default", &case.project(&wish, &elsewhere));
    let [control, worker] = [CONTROL, WORKER].map(|index| ours.wanted(index).0.name);
    let holdings = || {
        let mut holdings = case.holdings();
        holdings.sort();
        holdings
    };

    case.add_foreign(&worker);
    let foreign = holdings();
    let staged = staging.create_all();
    let others = holdings();
    assert_ne!(others, foreign, "the case does not see the provider's machines");
    assert_eq!((ours.observe(), ours.ids()), Default::default(), "nothing is ours yet");

    // Create, and find again.
    let made = ours.create_all();
    ours.check(case, CONTROL, &made[CONTROL]);
    ours.check(case, WORKER, &made[WORKER]);
    assert_ne!(made[CONTROL].address, made[WORKER].address);
    let whole = holdings();

    // No change.
    assert_eq!(ours.update(WORKER).unwrap(), made[WORKER]);
    assert_eq!(ours.observe(), Inventory { site: Site::Ready, machines: made.clone() });

    // Without the state folder the id is found again, and a project of the same name with another id sees and deletes nothing.
    assert_eq!((stranger.ids(), staging.ids()), (vec![ours.id.clone()], vec![staging.id.clone()]));
    assert_eq!(stranger.observe().machines, []);
    stranger.delete(&worker).unwrap();
    stranger.clear();
    assert_eq!(holdings(), whole);

    // Stop and start, each twice. The size that the project has by now is left for an update.
    wish.is_larger = true;
    ours.rewrite(&case.project(&wish, &root));
    if ours.with(async |provider| provider.capabilities().stops) {
        for _ in 0..2 {
            ours.with(async |provider| provider.stop(&worker).await).unwrap();
            assert_eq!(
                Vec::from_iter(ours.observe().machines.iter().map(|found| found.power)),
                [Power::Running, Power::Stopped]
            );
        }
        for _ in 0..2 {
            let started = ours.with(async |provider| provider.start(&worker, &Progress::default()).await).unwrap();
            assert_eq!(ours.observe().machines[WORKER], started);
            // DHCP may have given it another address.
            assert_eq!(started, Instance { address: started.address, ..made[WORKER].clone() });
        }
    } else {
        assert!(ours.with(async |provider| provider.stop(&worker).await).is_err());
    }

    // Resize.
    if ours.with(async |provider| provider.capabilities().resize) != Impact::Replace {
        let resized = ours.update(WORKER).unwrap();
        ours.check(case, WORKER, &resized);
        assert_eq!(resized.host_key, made[WORKER].host_key, "it is the same machine");
    }

    // Replace.
    wish.has_userdata = true;
    ours.rewrite(&case.project(&wish, &root));
    ours.delete(&worker).unwrap();
    assert_eq!(ours.observe().machines, made[..WORKER]);
    let without_worker = holdings();
    let replaced = ours.create(WORKER).unwrap();
    ours.check(case, WORKER, &replaced);
    if !ours.with(async |provider| provider.capabilities().borrows) && replaced.host_key.is_some() {
        assert_ne!(replaced.host_key, made[WORKER].host_key, "it is a new machine");
    }

    // Delete, also twice.
    ours.delete(&worker).unwrap();
    ours.delete(&worker).unwrap();
    assert_eq!(holdings(), without_worker);

    // A crash in mid-create: the next create leaves one machine, and no orphan.
    let mut last_cut = None;
    for cut in case.cuts() {
        if !ours.crash(WORKER, cut) {
            ours.delete(&worker).unwrap();
            break;
        }
        last_cut = Some(cut);
        assert_eq!(ours.observe().machines[CONTROL], made[CONTROL]);
        let again = ours.create(WORKER).unwrap_or_else(|error| panic!("after a crash at wait {cut}: {error:#}"));
        assert_eq!(holdings().len(), whole.len(), "after a crash at wait {cut}: {:#?}", holdings());
        assert_eq!(ours.observe().machines, [made[CONTROL].clone(), again]);
        ours.delete(&worker).unwrap();
        assert_eq!(holdings(), without_worker, "after a crash at wait {cut}");
    }

    // Destroy, after a crash too.
    ours.crash(WORKER, last_cut.expect("no create was cut off"));
    assert_eq!(ours.observe().machines[CONTROL].tags.name, control);
    ours.observe().machines.iter().for_each(|found| ours.delete(&found.tags.name).unwrap());
    ours.clear();
    assert_eq!((ours.observe(), ours.ids()), Default::default());

    // The others were left alone.
    assert_eq!(holdings(), others);
    staging.check(case, CONTROL, &staged[CONTROL]);
    staging.delete(&staged[CONTROL].tags.name).unwrap();
    staging.clear();
    assert_eq!(holdings(), foreign);
}
