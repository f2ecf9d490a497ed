//! What is wrong with a user's files, and where.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::hints::with_options;
use crate::secrets::redact;

/// Whether a finding fails the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It will not work.
    Error,
    /// It works, but probably not as meant.
    Warning,
}

/// A line of a user's file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// Relative to the project.
    pub file: PathBuf,
    /// Counted from 1.
    pub line: usize,
}

impl Location {
    /// The place at `line` of `file`.
    pub fn new(file: impl Into<PathBuf>, line: usize) -> Self {
        Self { file: file.into(), line }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// One problem. Its JSON form is part of the output contract: every key is always present.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Finding {
    /// Error or warning.
    pub severity: Severity,
    /// The stable name of the rule that found it.
    pub rule: String,
    /// False when the base revision has the same problem.
    pub new: bool,
    /// The cluster it concerns, where a repository holds several.
    pub cluster: Option<String>,
    /// The id of the unit or step.
    pub unit: Option<String>,
    /// `Kind/name`.
    pub object: Option<String>,
    /// The object's namespace.
    pub namespace: Option<String>,
    /// The path of the field, as in `spec.ports[0].name`.
    pub field: Option<String>,
    /// What is wrong, and what will happen.
    pub message: String,
    /// The way out.
    pub hint: Option<String>,
    /// The user's file, relative to the project.
    pub file: Option<PathBuf>,
    /// The line in that file.
    pub line: Option<usize>,
}

impl Finding {
    /// A new finding, with known secrets masked in its message.
    pub fn new(severity: Severity, rule: &str, message: impl AsRef<str>) -> Self {
        Self {
            severity,
            rule: rule.to_owned(),
            new: true,
            cluster: None,
            unit: None,
            object: None,
            namespace: None,
            field: None,
            message: redact(&with_options(message.as_ref())),
            hint: None,
            file: None,
            line: None,
        }
    }

    /// A new error.
    pub fn error(rule: &str, message: impl AsRef<str>) -> Self {
        Self::new(Severity::Error, rule, message)
    }

    /// A new warning.
    pub fn warning(rule: &str, message: impl AsRef<str>) -> Self {
        Self::new(Severity::Warning, rule, message)
    }

    /// Points at a line.
    pub fn at(self, location: Location) -> Self {
        Self { file: Some(location.file), line: Some(location.line), ..self }
    }

    /// Adds the way out.
    pub fn hint(self, hint: impl AsRef<str>) -> Self {
        Self { hint: Some(redact(&with_options(hint.as_ref()))), ..self }
    }

    /// Names the unit or step.
    pub fn unit(self, id: impl Into<String>) -> Self {
        Self { unit: Some(id.into()), ..self }
    }

    /// Names the field.
    pub fn field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// Whether it is an error, new or not.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Whether one name is a slip of the hand for the other, and no sibling such as `db2` of `db1`, or `team-b` of `team-a`.
pub fn is_slip(one: &str, other: &str) -> bool {
    if one == other || one.eq_ignore_ascii_case(other) {
        return one != other;
    }
    let (one, other) = if one.len() <= other.len() { (one, other) } else { (other, one) };
    let (short, long) = (one.as_bytes(), other.as_bytes());
    let at = short.iter().zip(long).take_while(|(a, b)| a == b).count();
    if long.len() < 4 || long[at].is_ascii_digit() {
        return false;
    } else if short.len() < long.len() {
        return short[at..] == long[at + 1..];
    }
    let is_letter = |byte: &&u8| byte.is_ascii_lowercase();
    let word =
        short[..at].iter().rev().take_while(is_letter).count() + short[at..].iter().take_while(is_letter).count();
    let is_changed = short[at + 1..] == long[at + 1..] && word >= 4 && is_letter(&&short[at]) && is_letter(&&long[at]);
    let is_swapped = short.get(at + 1) == Some(&long[at])
        && long.get(at + 1) == Some(&short[at])
        && short[at + 2..] == long[at + 2..];
    is_changed || is_swapped
}

/// The candidate that `typed` is most likely a slip for, if any is near enough.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing two names costs the product of their lengths, in time and in memory.
    let is_name = |text: &&str| text.len() <= 512;
    let typed = Some(typed).filter(is_name)?.to_lowercase();
    let tolerance = typed.chars().count().div_ceil(3);
    candidates
        .into_iter()
        .filter(is_name)
        .map(|candidate| (strsim::damerau_levenshtein(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn huge_names_are_not_compared() {
        let huge = "a".repeat(1 << 20);
        assert_eq!(closest(&huge, [&huge[1..]]), None);
        assert_eq!(closest("wbe", [&huge, "web"]), Some("web"));
    }

    #[test]
    fn suggests_only_what_is_near() {
        assert_eq!(closest("memroy", ["cores", "memory"]), Some("memory"));
        assert_eq!(closest("podcidr", ["podCIDR", "serviceCIDR"]), Some("podCIDR"));
        assert_eq!(closest("banana", ["cores", "memory"]), None);
    }

    #[test]
    fn a_slip_is_one_letter_and_no_sibling() {
        for (one, other) in
            [("shop", "shpo"), ("shop", "shp"), ("shop", "shopp"), ("media", "medja"), ("Secret", "secret")]
        {
            assert!(is_slip(one, other) && is_slip(other, one), "{one} {other}");
        }
        let siblings =
            [("team-a", "team-b"), ("data1", "data2"), ("data", "data2"), ("VMAgent", "VLAgent"), ("db-rw", "db-ro")];
        for (one, other) in
            siblings.into_iter().chain([("shop", "shop"), ("", "a"), ("süd", "sud"), ("sonarr", "radarr")])
        {
            assert!(!is_slip(one, other) && !is_slip(other, one), "{one} {other}");
        }
    }
}
