//! A case is a change to a small repository, and the controller that is to carry it out.

mod files;
mod generated;
mod measured;
mod written;

use regex::Regex;
use serde::Deserialize;

pub use self::files::{File, Files};

/// Stands for the case's own namespace and names, so that many cases fit in one cluster.
pub const PLACEHOLDER: &str = "CASE";
/// The address of every case's repository.
pub const REPOSITORY: &str = "https://git.example.com/lab.git";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum Controller {
    #[serde(rename = "flux-2.7")]
    Flux27,
    #[serde(rename = "flux-2.8")]
    Flux28,
    #[serde(rename = "argocd")]
    ArgoCd,
}

impl Controller {
    /// Also that of the folders with its programs and its records.
    pub fn name(self) -> &'static str {
        match self {
            Self::Flux27 => "flux-2.7",
            Self::Flux28 => "flux-2.8",
            Self::ArgoCd => "argocd",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

#[derive(Debug, Clone)]
pub struct Case {
    pub controller: Controller,
    /// The one that applies `before`, if the change upgrades it.
    pub upgraded_from: Option<Controller>,
    pub group: String,
    pub name: String,
    /// With this, the files are a whole repository. Without, they are a part of one, and use the placeholder.
    pub entry: Option<String>,
    /// Whether its fault would stop the other cases of a repository.
    pub alone: bool,
    /// Empty for a first install.
    pub before: Files,
    pub after: Files,
    /// Rules that `check` must report besides.
    pub warns: Vec<String>,
}

impl Case {
    fn new(controller: Controller, group: &str, name: &str, before: Files, after: Files) -> Self {
        let (group, name) = (group.to_owned(), name.to_owned());
        Self { controller, upgraded_from: None, group, name, entry: None, alone: false, before, after, warns: vec![] }
    }

    pub fn id(&self) -> String {
        format!("{}/{}/{}", self.controller.name(), self.group, self.name)
    }

    pub fn files(&self, side: Side) -> &Files {
        if side == Side::Before { &self.before } else { &self.after }
    }

    /// What the placeholder becomes.
    pub fn token(&self) -> String {
        format!("x{}", &engine::sha256(format!("{}/{}", self.group, self.name))[..7])
    }

    /// Ties a record to the files that it was made from.
    pub fn digest(&self) -> String {
        let named = |files: &Files| Vec::from_iter(files.iter().map(|(path, file)| [path.clone(), file.digest()]));
        let all = (&self.entry, self.upgraded_from.map(Controller::name), named(&self.before), named(&self.after));
        engine::sha256(serde_json::to_vec(&all).unwrap())[..8].to_owned()
    }
}

pub fn all() -> Vec<Case> {
    let shapes = files::Shapes::read();
    [written::all(&shapes), measured::all(&shapes), generated::all(&shapes)].concat()
}

/// Those of `controller` whose id matches `HULLWRIGHT_TEST_CASES`, or all of them.
pub fn chosen(controller: Controller) -> Vec<Case> {
    let pattern = Regex::new(&std::env::var("HULLWRIGHT_TEST_CASES").unwrap_or_default()).unwrap();
    let matching: Vec<_> = all().into_iter().filter(|case| pattern.is_match(&case.id())).collect();
    assert!(!matching.is_empty(), "no case matches {pattern}");
    matching.into_iter().filter(|case| case.controller == controller).collect()
}
