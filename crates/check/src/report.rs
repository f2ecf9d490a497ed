//! What a check found, and what it could not look at.

use engine::Finding;
use model::{ObjectRef, UnitId, Wave};
use serde::Serialize;

/// The result of a check. Its JSON form is part of the output contract.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    /// What the working tree was compared with; none for a first install.
    pub base: Option<String>,
    /// The version of the API server that judged.
    pub kubernetes: String,
    /// What was taken for granted, in sentences.
    pub assumptions: Vec<String>,
    /// Every unit of the working tree.
    pub units: Vec<UnitReport>,
    /// The large sync waves that they wait for.
    pub waves: Vec<Wave>,
    /// Whether the units are in more than one cluster.
    #[serde(skip)]
    pub has_several_clusters: bool,
    /// New errors first.
    pub findings: Vec<Finding>,
    /// How many more were silenced.
    pub silenced: usize,
    /// Those that the change itself silences or makes warnings of, as the base's settings would have them.
    pub silenced_by_change: Vec<Finding>,
    /// What a reviewer should know of the change, by topic.
    pub highlights: Vec<Highlight>,
    /// The objects that the change adds, alters or drops.
    pub diff: Vec<ObjectDiff>,
}

/// How far one unit was checked.
#[derive(Debug, Clone, Serialize)]
pub struct UnitReport {
    /// Its id.
    pub id: String,
    /// The cluster it belongs to.
    pub cluster: String,
    /// The ids of the units and waves in its cluster that it rests on.
    pub needs: Vec<String>,
    /// Whether the change alters it, or affects it.
    pub touched: bool,
    /// Whether it was replayed.
    pub status: Status,
    /// Why it was not, or why it was although it is unchanged.
    pub reason: Option<String>,
    /// How many objects it has.
    pub objects: usize,
    /// Those about which the rehearsal cannot have the last word.
    pub unchecked: Vec<Unchecked>,
}

/// What was done with a unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// It was applied to the API server.
    Checked,
    /// It is the same as in the base, and the change does not affect it.
    Unchanged,
    /// Nothing is known of it.
    NotChecked,
}

/// An object that the real cluster may judge otherwise.
#[derive(Debug, Clone, Serialize)]
pub struct Unchecked {
    /// `Kind/name`.
    pub object: String,
    /// Why.
    pub reason: String,
}

/// How one object changes.
#[derive(Debug, Clone, Serialize)]
pub struct ObjectDiff {
    /// The cluster it is in.
    pub cluster: String,
    /// The unit that holds it.
    pub unit: UnitId,
    /// `Kind/name`.
    pub object: String,
    /// Its namespace.
    pub namespace: Option<String>,
    /// `added`, `changed` or `deleted`; `abandoned` where it leaves the unit and stays in the cluster; `at-risk` where
    /// a controller would or might delete its data, and `apply` by itself does not.
    pub change: &'static str,
    /// Unified hunks of its YAML, with secrets masked, and without version labels and checksums. An added object has
    /// them against the generated one that it replaces, or else whole.
    pub hunks: String,
}

/// One thing that a reviewer should know.
#[derive(Debug, Clone, Serialize)]
pub struct Highlight {
    /// What it is about.
    pub topic: Topic,
    /// The cluster, unless it is about a file.
    pub cluster: Option<String>,
    /// What happens.
    pub text: String,
    /// The object to which it happens, as `Kind/name`, unless the text names it.
    pub object: Option<String>,
}

/// The topics of highlights, the weightiest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Topic {
    Deletes,
    Rights,
    Exposes,
    Charts,
    Images,
    Restarts,
    Encrypted,
}

impl Highlight {
    pub(crate) fn new(topic: Topic, cluster: Option<&str>, text: String, object: Option<String>) -> Self {
        Self { topic, cluster: cluster.map(str::to_owned), text: engine::secrets::redact(&text), object }
    }
}

impl ObjectDiff {
    pub(crate) fn new(cluster: &str, unit: &str, key: &ObjectRef, change: &'static str) -> Self {
        let (object, namespace) = (key.to_string(), key.namespace.clone());
        Self { cluster: cluster.to_owned(), unit: unit.into(), object, namespace, change, hunks: String::new() }
    }
}

impl Report {
    /// How many units have this status.
    pub fn count(&self, status: Status) -> usize {
        self.units.iter().filter(|unit| unit.status == status).count()
    }

    /// How many objects are unchecked.
    pub fn unchecked_objects(&self) -> usize {
        self.units.iter().map(|unit| unit.unchecked.len()).sum()
    }

    /// How many errors the base does not have.
    pub fn new_errors(&self) -> usize {
        self.findings.iter().filter(|finding| finding.is_error() && finding.new).count()
    }

    /// How many warnings there are.
    pub fn warnings(&self) -> usize {
        self.findings.iter().filter(|finding| !finding.is_error()).count()
    }

    /// Whether `finding` fails the check: a new error does, and a warning of the change a `strict` one.
    pub fn fails_on(&self, finding: &Finding, strict: bool) -> bool {
        let is_its = |unit: &UnitReport| {
            finding.unit.as_ref() == Some(&unit.id) && finding.cluster.as_ref().is_none_or(|name| *name == unit.cluster)
        };
        let is_of_change = || finding.new || self.units.iter().any(|unit| unit.touched && is_its(unit));
        if finding.is_error() { finding.new } else { strict && is_of_change() }
    }

    /// A `strict` check also fails on anything that the change touches and that was not checked.
    pub fn fails(&self, strict: bool) -> bool {
        let has_gap =
            |unit: &UnitReport| unit.touched && (unit.status == Status::NotChecked || !unit.unchecked.is_empty());
        self.findings.iter().any(|finding| self.fails_on(finding, strict)) || (strict && self.units.iter().any(has_gap))
    }
}
