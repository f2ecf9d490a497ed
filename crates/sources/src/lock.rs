//! `hullwright.lock`: what each remote source resolved to.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use engine::{Finding, Location, Refusal};
use model::json::Fields;
use project::Project;
use serde::{Deserialize, Serialize};

use crate::rule;

/// The lock file's name. It lies beside the project file.
pub const LOCK_FILE: &str = "hullwright.lock";
const VERSION: u64 = 1;
const HEADER: &str = "# Written by `hullwright render`. Commit it; `hullwright render --update` renews it.\n";

/// What a run does with `hullwright.lock`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LockMode {
    /// Follows it, and never writes it.
    #[default]
    Read,
    /// Follows it, and adds what it lacks.
    Extend,
    /// Asks every source anew, and writes the answers.
    Update,
}

/// What was asked for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub kind: String,
    /// Without credentials.
    pub url: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub requested: String,
}

/// What was found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pin {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// `sha256:…`, or a commit.
    pub digest: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    subject: Subject,
    #[serde(flatten)]
    pin: Pin,
}

type Pins = BTreeMap<Subject, Pin>;

pub(crate) struct Lock {
    file: PathBuf,
    written: Pins,
    pub mode: LockMode,
    used: Mutex<Pins>,
}

impl Lock {
    pub fn read(project: &Project, mode: LockMode) -> Result<Self, Refusal> {
        let file = project.root.join(LOCK_FILE);
        let text = file.exists().then(|| checkout::read(project, &file).map_err(|error| (1, format!("{error:#}"))));
        let written = match text.map(|text| parse(&text?)) {
            Some(Ok(pins)) => pins,
            Some(Err((line, cause))) if mode != LockMode::Update => {
                let finding = Finding::error(rule::LOCK, format!("the lock file cannot be read: {cause}"));
                let finding = finding.hint("`hullwright render --update` writes it anew");
                return Err(finding.at(Location::new(LOCK_FILE, line)).into());
            }
            _ => Pins::new(),
        };
        Ok(Self { file, written, mode, used: Mutex::default() })
    }

    pub fn pin(&self, subject: &Subject) -> Option<Pin> {
        self.written.get(subject).filter(|_| self.mode != LockMode::Update).cloned()
    }

    pub fn record(&self, subject: Subject, pin: Pin) {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(subject, pin);
    }

    pub fn save(&self, is_whole: bool) -> anyhow::Result<()> {
        let mode = self.mode;
        let mut pins = if mode == LockMode::Update && is_whole { Pins::new() } else { self.written.clone() };
        pins.extend(self.used.lock().unwrap_or_else(PoisonError::into_inner).clone());
        let must_repair = mode == LockMode::Update && self.file.exists();
        if mode == LockMode::Read || (pins == self.written && !must_repair) {
            return Ok(());
        }
        let sources: Vec<_> = pins.into_iter().map(|(subject, pin)| Entry { subject, pin }).collect();
        let text = yaml::to_string(&serde_json::json!({"version": VERSION, "sources": sources}))?;
        system::write_atomically(&self.file, format!("{HEADER}{text}"))?;
        Ok(fs_err::set_permissions(&self.file, std::fs::Permissions::from_mode(0o644))?)
    }
}

fn parse(text: &str) -> Result<Pins, (usize, String)> {
    let node = yaml::parse_one(text).map_err(|error| (error.line, error.message))?;
    let document = node.to_json();
    if document["version"] != VERSION {
        return Err((node.line_of(&yaml::path!["version"]), format!("this hullwright reads version {VERSION}")));
    }
    let entries = document["sources"].items().iter().enumerate().map(|(index, entry)| {
        let line = node.line_of(&yaml::path!["sources", index]);
        let Entry { subject, pin } = Entry::deserialize(entry).map_err(|error| (line, error.to_string()))?;
        if is_digest(&pin.digest) { Ok((subject, pin)) } else { Err((line, format!("`{}` is no digest", pin.digest))) }
    });
    entries.collect()
}

pub(crate) fn is_digest(text: &str) -> bool {
    let digits = text.strip_prefix("sha256:").unwrap_or(text);
    [40, 64].contains(&digits.len()) && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}
