//! Why a unit did not render.

use engine::{Finding, Location, Refusal, Severity};

use crate::rule;

/// A result whose error is a [`Failure`].
pub type Outcome<T> = Result<T, Failure>;

/// Why a source cannot be had, or a unit does not render.
#[derive(Debug, Clone)]
pub enum Failure {
    /// Of one unit: an error if it is broken, a warning if we cannot know.
    Unit(Box<Finding>),
    /// Of this host, such as a missing program. It ends the run.
    Host(Refusal),
}

impl Failure {
    /// The real controller would fail too.
    pub fn broken(rule: &str, message: impl AsRef<str>) -> Self {
        Self::Unit(Box::new(Finding::error(rule, message)))
    }

    /// A field has a value that its controller refuses.
    pub fn invalid(message: impl AsRef<str>) -> Self {
        Self::broken(rule::INVALID, message)
    }

    /// The real controller may well succeed, with means that we lack.
    pub fn unknown(message: impl AsRef<str>) -> Self {
        Self::Unit(Box::new(Finding::warning(rule::NOT_RENDERED, message)))
    }

    /// Points at a line, unless a more exact one is known already.
    pub fn at(self, location: Location) -> Self {
        self.map(|finding| if finding.file.is_some() { finding } else { finding.at(location) })
    }

    /// Adds the way out.
    pub fn hint(self, hint: impl AsRef<str>) -> Self {
        self.map(|finding| finding.hint(hint))
    }

    /// Turns an error into a warning: for the reason given, the real controller may succeed.
    pub fn into_warning(self, because: &str) -> Self {
        self.map(|finding| Finding {
            severity: Severity::Warning,
            rule: rule::NOT_RENDERED.to_owned(),
            message: format!("{} ({because})", finding.message),
            ..finding
        })
    }

    /// Whether it is reported under `rule`.
    pub fn is(&self, rule: &str) -> bool {
        matches!(self, Self::Unit(finding) if finding.rule == rule)
    }

    /// Changes the finding, if there is one.
    pub fn map(self, change: impl FnOnce(Finding) -> Finding) -> Self {
        match self {
            Self::Unit(finding) => Self::Unit(Box::new(change(*finding))),
            host @ Self::Host(_) => host,
        }
    }

    /// For callers that have no unit to report it on.
    pub fn into_error(self) -> anyhow::Error {
        match self {
            Self::Unit(finding) => anyhow::anyhow!(finding.message),
            Self::Host(refusal) => refusal.into(),
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unit(finding) => f.write_str(&finding.message),
            Self::Host(refusal) => refusal.fmt(f),
        }
    }
}

impl std::error::Error for Failure {}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        if let Some(own) = error.downcast_ref::<Self>() {
            return own.clone();
        }
        match Refusal::within(&error) {
            Some(refusal) => Self::Host(refusal.clone()),
            None => Self::broken(rule::RENDER, format!("{error:#}")),
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

impl From<yaml::Error> for Failure {
    fn from(error: yaml::Error) -> Self {
        Self::broken(if error.past_limit { rule::LIMIT } else { rule::YAML }, error.describe())
    }
}

/// Gives a failure its line, which is worked out only if there is a failure.
pub trait Located {
    /// See [`Failure::at`].
    fn at(self, location: impl FnOnce() -> Location) -> Self;
}

impl<T> Located for Outcome<T> {
    fn at(self, location: impl FnOnce() -> Location) -> Self {
        self.map_err(|failure| failure.at(location()))
    }
}
