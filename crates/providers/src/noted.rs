//! The state folder's note of the providers that a cluster has machines of, so that none drops from sight.

use anyhow::Result;
use engine::{Finding, Refusal};
use project::Project;
use system::StateDir;
use yaml::path;

/// The type of the one provider; or a line with the type and the name of each of several.
const FILE: &str = "provider";

/// That note.
pub struct Noted<'a> {
    /// The project, which says what each name stands for.
    pub project: &'a Project,
    /// Where it is kept.
    pub state: &'a StateDir,
}

impl Noted<'_> {
    fn kind(&self, name: &str) -> &'static str {
        self.project.spec.provider(name).map_or("", |provider| provider.kind())
    }

    fn text(&self, names: &[String]) -> String {
        match names {
            [only] => format!("{}\n", self.kind(only)),
            _ => names.iter().map(|name| format!("{} {name}\n", self.kind(name))).collect(),
        }
    }

    /// The names of the providers in use, and of those that may still hold machines. Refuses if one has left the file.
    pub fn providers(&self) -> Result<Vec<String>> {
        let mut names: Vec<_> = self.project.providers_in_use().into_iter().map(str::to_owned).collect();
        for line in self.state.read(FILE)?.unwrap_or_default().lines().map(str::trim) {
            let (had, name) = line.split_once(' ').map_or((line, None), |(had, name)| (had, Some(name)));
            let (message, hint) = match name {
                _ if names.iter().any(|name| self.kind(name) == had) => continue,
                Some(name) if self.kind(name) == had => {
                    names.push(name.to_owned());
                    continue;
                }
                Some(name) => (
                    format!("this environment has machines of the `{had}` provider `{name}`, which would be forgotten"),
                    "put it back in `providers`, until an `apply` without its pools has removed them",
                ),
                None => (
                    format!(
                        "this environment's machines come from a `{had}` provider, and cannot move to `{}`",
                        self.kind(&names[0])
                    ),
                    "put it back and run `hullwright destroy` first, or use another environment",
                ),
            };
            let finding = Finding::error("fixed-setting", message).hint(hint);
            return Err(Refusal::from(finding.at(self.project.locate(&path!["machines"]))).into());
        }
        Ok(names)
    }

    pub(crate) fn exists(&self) -> Result<bool> {
        Ok(self.state.read(FILE)?.is_some())
    }

    pub(crate) fn is(&self, names: &[String]) -> Result<bool> {
        Ok(self.state.read(FILE)? == Some(self.text(names)))
    }

    /// Notes the providers `names`.
    pub fn write(&self, names: &[String]) -> Result<()> {
        self.state.write(FILE, self.text(names))
    }

    /// Deletes the note.
    pub fn forget(&self) -> Result<()> {
        self.state.remove(FILE)
    }
}
