//! Cases that share one repository and one cluster, which makes each cheap.

use std::path::Path;

use serde_json::{Value, json};

use crate::cases::{Case, Controller, File, Files, PLACEHOLDER, REPOSITORY, Side};
use crate::hosting::on_loopback;

const LARGEST: usize = 42;
/// The folder that the root Kustomization or Application of a shared repository syncs.
const ENTRY: &str = "cluster";

pub struct Batch {
    pub cases: Vec<Case>,
}

impl Batch {
    /// Cases meet only others of the same `class`.
    pub fn of<K: Ord>(cases: Vec<Case>, class: impl Fn(&Case) -> K) -> Vec<Self> {
        let (alone, mut shared): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| case.alone);
        shared.sort_by_key(&class);
        let classes = shared.chunk_by(|one, other| class(one) == class(other));
        let batches = alone.chunks(1).chain(classes.flat_map(|cases| cases.chunks(LARGEST)));
        batches.map(|cases| Self { cases: cases.to_vec() }).collect()
    }

    pub fn title(&self) -> String {
        match self.cases.len() {
            1 => self.cases[0].id(),
            count => format!("{} and {} more", self.cases[0].id(), count - 1),
        }
    }

    pub fn controller(&self, side: Side) -> Controller {
        self.cases[0].upgraded_from.filter(|_| side == Side::Before).unwrap_or(self.cases[0].controller)
    }

    /// Flux's folder, or the file with Argo CD's root Application.
    pub fn entry(&self) -> &str {
        let usual = if self.cases[0].controller == Controller::ArgoCd { "root.yaml" } else { ENTRY };
        self.cases[0].entry.as_deref().unwrap_or(usual)
    }

    /// The repository, with each case on the side that `side_of` gives, or left out.
    pub fn files(&self, side_of: impl Fn(&Case) -> Option<Side>) -> Files {
        let mut files = Files::new();
        for case in &self.cases {
            let token = case.token();
            for (path, file) in side_of(case).into_iter().flat_map(|side| case.files(side)) {
                let path = match path.split_once('/') {
                    _ if case.entry.is_some() => path.clone(),
                    Some(("entry", rest)) => format!("{ENTRY}/{token}/{rest}"),
                    Some(("published", _)) => path.replace(PLACEHOLDER, &token),
                    _ => format!("{token}/{path}"),
                };
                let file = match file {
                    File::Text(text) => File::Text(on_loopback(text).replace(PLACEHOLDER, &token)),
                    other => other.clone(),
                };
                files.insert(path, file);
            }
        }
        if self.cases[0].entry.is_none() && !files.is_empty() && self.cases[0].controller == Controller::ArgoCd {
            files.insert(self.entry().to_owned(), File::Text(yaml::to_string(&root_application()).unwrap()));
        }
        files
    }

    pub fn mentions(&self, word: &str) -> bool {
        let mut files = self.cases.iter().flat_map(|case| case.before.values().chain(case.after.values()));
        files.any(|file| matches!(file, File::Text(text) if text.contains(word)))
    }

    /// Whether `text`, the name of an object or a finding, is about `case`.
    pub fn concerns(&self, case: &Case, text: &str) -> bool {
        self.cases.len() == 1 || text.contains(&case.token())
    }
}

fn root_application() -> Value {
    json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": "root", "namespace": "argocd"},
        "spec": {
            "project": "default",
            "source": {"repoURL": on_loopback(REPOSITORY), "path": ENTRY, "directory": {"recurse": true}},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": "argocd"},
            "syncPolicy": {"automated": {"prune": true}, "syncOptions": ["ApplyOutOfSyncOnly=true"]},
        },
    })
}

/// Makes `folder` hold these files and no others.
pub fn write(files: &Files, folder: &Path) {
    if folder.exists() {
        fs_err::remove_dir_all(folder).unwrap();
    }
    fs_err::create_dir_all(folder).unwrap();
    for (path, file) in files {
        let path = folder.join(path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        match file {
            File::Text(text) => fs_err::write(path, text),
            File::Bytes(bytes) => fs_err::write(path, bytes),
            File::Link(target) => std::os::unix::fs::symlink(target, path),
        }
        .unwrap();
    }
}
