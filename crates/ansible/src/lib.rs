//! Users' playbooks, run by their own `ansible-playbook`.

mod call;
mod inputs;
mod inventory;
mod report;
mod run;
mod syntax;

use std::path::{Path, PathBuf};

use engine::{Finding, Location};
use project::Project;
use yaml::path;

pub use inventory::{Inventory, Member};

const RULE: &str = "playbook";
const CONFIG_FILE: &str = "ansible.cfg";

/// One entry of a project's `playbooks`.
#[derive(Debug, Clone, Copy)]
pub struct Playbook<'a> {
    project: &'a Project,
    name: &'a str,
    spec: &'a project::Playbook,
}

impl<'a> Playbook<'a> {
    /// Those of `project`, in the order written.
    pub fn all(project: &'a Project) -> impl Iterator<Item = Self> {
        project.spec.playbooks.iter().map(move |(name, spec)| Self { project, name, spec })
    }

    /// Its key in the project file.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The project that it is part of.
    pub fn project(&self) -> &'a Project {
        self.project
    }

    /// Its step's id.
    pub fn id(&self) -> String {
        format!("playbook/{}", self.name)
    }

    /// The error if its file is not there. This runs nothing.
    pub fn missing_file(&self) -> Option<Finding> {
        let error = checkout::read(self.project, &self.spec.path).err()?;
        let message = format!("cannot read {}: {error:#}", self.spec.path.display());
        Some(Finding::error(RULE, message).unit(self.id()).at(self.place()))
    }

    fn place(&self) -> Location {
        self.project.locate(&path!["playbooks", self.name, "path"])
    }

    fn file(&self) -> PathBuf {
        self.project.root.join(&self.spec.path)
    }

    fn folder(&self) -> PathBuf {
        self.file().parent().unwrap_or(&self.project.root).to_owned()
    }

    /// Where its author would call Ansible: at the nearest `ansible.cfg`, or else beside the playbook.
    fn working_folder(&self) -> PathBuf {
        let folder = fs_err::canonicalize(self.folder()).unwrap_or_else(|_| self.folder());
        let mut above = folder.ancestors().take_while(|above| above.starts_with(checkout::top(self.project)));
        above.find(|above| above.join(CONFIG_FILE).is_file()).unwrap_or(&folder).to_owned()
    }

    /// `file` as seen from the project, so that it reads the same in every checkout.
    fn relative(&self, file: &Path) -> PathBuf {
        let (root, file) = (&self.project.root, fs_err::canonicalize(file).unwrap_or_else(|_| file.to_owned()));
        let within = root.ancestors().take_while(|above| above.starts_with(checkout::top(self.project)));
        let found = within.enumerate().find_map(|(levels, above)| Some((levels, file.strip_prefix(above).ok()?)));
        found.map_or_else(|| file.clone(), |(levels, rest)| Path::new(&"../".repeat(levels)).join(rest))
    }
}
