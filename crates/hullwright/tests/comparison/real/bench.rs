//! A cluster with a running controller, and the servers that it reads from.

use std::sync::LazyLock;

use regex::Regex;

use super::installation::{Running, documents, manifests};
use super::settle::{STUCK, Settled, Watch};
use super::{argocd, flux};
use crate::batch::Batch;
use crate::cases::{Case, Controller, File, PLACEHOLDER, Side};
use crate::cluster::{self, Cluster};
use crate::hosting::Hosting;
use crate::record::{Record, Refusals};

const LONGEST_MESSAGE: usize = 900;

pub struct Bench {
    running: Option<Running>,
    cluster: Cluster,
    hosting: Hosting,
    controller: Controller,
    /// Whether a worker of the controller may still be waiting.
    is_blocked: bool,
}

impl Bench {
    /// `spare` if it will do, or else a new one.
    pub async fn for_batch(batch: &Batch, spare: Option<Self>) -> Self {
        let controller = batch.controller(Side::Before);
        if let Some(spare) = spare.filter(|spare| spare.controller == controller) {
            return spare;
        }
        let mut installed = manifests(controller);
        if controller == Controller::ArgoCd {
            installed.extend(argocd::defaults());
        }
        let (cluster, hosting) = (Cluster::start(&installed).await, Hosting::start().await);
        Self { running: None, cluster, hosting, controller, is_blocked: false }
    }

    /// A record for each case.
    pub async fn carry_out(&mut self, batch: &Batch) -> Vec<Record> {
        let before = self.take_to(batch, Side::Before).await;
        let after = self.take_to(batch, Side::After).await;
        let mut refusals = before.refusals.iter().chain(&after.refusals);
        self.is_blocked = refusals.clone().any(|(_, message)| message.starts_with(STUCK));
        let common = refusals.find(|(key, _)| !batch.cases.iter().any(|case| batch.concerns(case, key)));
        assert!(common.is_none(), "in {}, a case that must be `alone` stops the others: {common:?}", batch.title());
        let record = |case| Record {
            refused_before: refusals_of(&before.refusals, batch, case),
            refused: refusals_of(&after.refusals, batch, case),
            ..Record::between(&before.snapshot, &after.snapshot, &self.cluster, batch, case)
        };
        batch.cases.iter().map(record).collect()
    }

    /// Itself, if it can take another batch. A large one takes longer to delete than a cluster to start.
    pub async fn emptied(self, batch: &Batch) -> Option<Self> {
        // The ApplicationSet controller may make an Application again after the last look.
        let is_quiet = !self.is_blocked && !batch.mentions("ApplicationSet");
        (batch.cases.len() == 1 && is_quiet && self.cluster.wipe(batch).await).then_some(self)
    }

    async fn take_to(&mut self, batch: &Batch, side: Side) -> Settled {
        let files = batch.files(|_| Some(side));
        if files.is_empty() {
            return Settled { snapshot: self.cluster.snapshot(batch).await, refusals: Refusals::new() };
        }
        self.run(batch.controller(side)).await;
        self.hosting.publish(&files);
        self.hosting.commit(&files);
        let (dialect, roots) = match files.get(batch.entry()) {
            Some(File::Text(root)) => {
                argocd::forget_revisions();
                (&argocd::DIALECT, documents(root))
            }
            _ if side == Side::After && batch.cases.iter().any(|case| !case.before.is_empty()) => {
                (&flux::DIALECT, vec![])
            }
            _ => (&flux::DIALECT, flux::roots(batch.entry(), &files)),
        };
        for root in &roots {
            cluster::apply(&self.cluster.api, root).await;
        }
        Watch::new(dialect, &self.cluster, self.running.as_mut().unwrap()).settle(batch).await
    }

    /// Starts the controller, or upgrades the one that runs.
    async fn run(&mut self, controller: Controller) {
        if controller != self.controller {
            (self.running, self.controller) = (None, controller);
            for manifest in &manifests(controller) {
                cluster::apply(&self.cluster.api, manifest).await;
            }
        }
        if self.running.is_none() {
            let running = self.running.insert(Running::new(self.cluster.kubeconfig()));
            match controller {
                Controller::ArgoCd => argocd::start(running).await,
                _ => flux::start(running, controller),
            }
        }
    }
}

fn refusals_of(all: &Refusals, batch: &Batch, case: &Case) -> Refusals {
    /// Commits, ids, times, temporary files and the names of pods.
    static UNSTEADY: LazyLock<Regex> = LazyLock::new(|| {
        let temporary = regex::escape(std::env::temp_dir().to_str().unwrap());
        let folders = format!(r"{temporary}/[\w-]+/tmp/[\w-]+|/dev/shm/\d+");
        let times = r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d+\.\d+m?s\b";
        Regex::new(&format!(r"{folders}|{times}|[0-9a-f]{{40,64}}|[0-9a-f-]{{36}}|-[a-z0-9]{{8,10}}-[a-z0-9]{{5}}\x22"))
            .unwrap()
    });
    let steady = |text: &str| UNSTEADY.replace_all(text.trim(), "…").replace(&case.token(), PLACEHOLDER);
    let own = all.iter().filter(|(key, _)| batch.concerns(case, key));
    let entry = |(key, message): (&String, &String)| {
        (key.replace(&case.token(), PLACEHOLDER), steady(message).chars().take(LONGEST_MESSAGE).collect())
    };
    own.map(entry).collect()
}
