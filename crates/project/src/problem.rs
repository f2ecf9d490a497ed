//! Faults of the project file, each at a path in it.

use engine::{Finding, Location, Refusal};
use yaml::{Node, Segment};

use crate::FILE_NAME;
use crate::limits::MOST_FAULTS;

/// The rule of all findings about the project file.
pub const RULE: &str = "project-file";
/// The most names that a hint lists.
const MOST_LISTED: usize = 40;

/// One fault.
#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub path: Vec<Segment>,
    pub message: String,
    pub hint: Option<String>,
    /// Whether so many came before it that it is not worth a search for what was meant.
    is_surplus: bool,
}

impl Problem {
    pub fn new(path: &[Segment], message: impl Into<String>) -> Self {
        Self { path: path.to_vec(), message: message.into(), hint: None, is_surplus: false }
    }

    pub fn hint(&mut self, hint: impl Into<String>) {
        self.hint = Some(hint.into());
    }

    /// Hints at the nearest of `known`, or else lists them.
    pub fn suggest<'a>(&mut self, typed: &str, known: impl IntoIterator<Item = &'a str>) {
        if self.is_surplus {
            return;
        }
        let known: Vec<_> = known.into_iter().collect();
        match engine::closest(typed, known.iter().copied()) {
            Some(nearest) => self.hint(format!("did you mean `{nearest}`?")),
            None if known.is_empty() || known.len() > MOST_LISTED => {}
            None => self.hint(format!("known here: {}", known.join(", "))),
        }
    }
}

/// Gathers faults, so that all are reported at once.
#[derive(Debug, Default)]
pub(crate) struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn add(&mut self, path: &[Segment], message: impl Into<String>) -> &mut Problem {
        let is_surplus = self.0.len() >= MOST_FAULTS;
        self.0.push_mut(Problem { is_surplus, ..Problem::new(path, message) })
    }

    /// Whether there are more than will be shown.
    pub fn overflow(&self) -> bool {
        self.0.len() > MOST_FAULTS
    }

    /// The faults by their lines in `tree`.
    pub fn refuse(self, tree: &Node) -> Refusal {
        let finding = |Problem { path, message, hint, .. }| Finding {
            field: Some(yaml::display_path(&path)).filter(|field| !field.is_empty()),
            hint,
            ..Finding::error(RULE, message).at(Location::new(FILE_NAME, tree.line_of(&path)))
        };
        let mut problems = self.0.into_iter();
        let mut findings: Vec<_> = problems.by_ref().take(MOST_FAULTS).map(finding).collect();
        findings.sort_by_key(|finding| finding.line);
        let more = |next: Problem| Problem::new(&next.path, format!("only the first {MOST_FAULTS} faults are shown"));
        findings.extend(problems.next().map(more).map(finding));
        Refusal { findings }
    }

    /// Adds a fault unless `name` is a DNS label, as Kubernetes and host names need.
    pub fn require_label(&mut self, path: &[Segment], name: &str) {
        if !is_label(name) {
            self.add(path, format!("`{name}` is not a valid name")).hint(LABEL_RULE);
        }
    }
}

pub(crate) const LABEL_RULE: &str = "use up to 63 lower-case letters, digits and hyphens, with no hyphen first or last";

pub(crate) fn is_label(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
        && !name.starts_with('-')
        && !name.ends_with('-')
}
