//! Why a unit did not render.

use engine::{Finding, Location, Refusal, Severity};

/// The names of the rules that rendering reports under.
pub(crate) mod rule {
    pub const ASSUMED: &str = "assumed";
    pub const CYCLE: &str = "dependency-cycle";
    pub const DUPLICATE: &str = "duplicate-unit";
    pub const ENCRYPTED: &str = "encrypted";
    pub const HELM: &str = "helm-template";
    pub const INVALID: &str = "invalid-declaration";
    pub const KUSTOMIZE: &str = "kustomize-build";
    pub const LIMIT: &str = "too-large";
    pub const LOCK: &str = "lock-file";
    pub const MISSING_DEPENDENCY: &str = "missing-dependency";
    pub const MISSING_FILE: &str = "missing-file";
    pub const MISSING_SOURCE: &str = "missing-source";
    pub const NOT_RENDERED: &str = "not-rendered";
    pub const RENDER: &str = "render-failed";
    pub const REPEATED_OBJECT: &str = "repeated-object";
    pub const UNKNOWN_VALUES: &str = "unknown-values";
    pub const UNSAFE: &str = "unsafe-reference";
    pub const VARIABLE: &str = "undefined-variable";
    pub const YAML: &str = "invalid-yaml";
}

pub(crate) type Outcome<T> = Result<T, Failure>;

#[derive(Debug, Clone)]
pub(crate) enum Failure {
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

    /// The real controller may well succeed, with means that we lack.
    pub fn unknown(message: impl AsRef<str>) -> Self {
        Self::Unit(Box::new(Finding::warning(rule::NOT_RENDERED, message)))
    }

    pub fn yaml(error: &yaml::Error) -> Self {
        Self::broken(if error.past_limit { rule::LIMIT } else { rule::YAML }, error.describe())
    }

    /// Points at a line, unless a more exact one is known already.
    pub fn at(self, location: Location) -> Self {
        self.map(|finding| if finding.file.is_some() { finding } else { finding.at(location) })
    }

    pub fn hint(self, hint: impl AsRef<str>) -> Self {
        self.map(|finding| finding.hint(hint))
    }

    /// The same failure as one that may be ours, for the reason given.
    pub fn doubted(self, because: &str) -> Self {
        self.map(|finding| Finding {
            severity: Severity::Warning,
            rule: rule::NOT_RENDERED.to_owned(),
            message: format!("{} ({because})", finding.message),
            ..finding
        })
    }

    pub fn is(&self, rule: &str) -> bool {
        matches!(self, Self::Unit(finding) if finding.rule == rule)
    }

    pub fn map(self, change: impl FnOnce(Finding) -> Finding) -> Self {
        match self {
            Self::Unit(finding) => Self::Unit(Box::new(change(*finding))),
            host @ Self::Host(_) => host,
        }
    }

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

/// Gives a failure its line, which is worked out only if there is a failure.
pub(crate) trait Located {
    fn at(self, location: impl FnOnce() -> Location) -> Self;
}

impl<T> Located for Outcome<T> {
    fn at(self, location: impl FnOnce() -> Location) -> Self {
        self.map_err(|failure| failure.at(location()))
    }
}
