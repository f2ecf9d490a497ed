//! Finding and reading the project file.

use std::path::{Path, PathBuf};

use engine::{Finding, Location, Refusal};
use project::{FILE_NAME, Project, RULE, Selection};

use crate::files::read_within;

/// Reads the project file in `folder`, and refuses with all of its faults at once.
pub fn load(folder: &Path, selection: &Selection) -> Result<Project, Refusal> {
    let root = real_folder(folder)?;
    let file = root.join(FILE_NAME);
    refuse_misnamed(&root)?;
    if !file.exists() {
        let message = format!("there is no {FILE_NAME} in {}", root.display());
        return Err(Refusal::new(RULE, message, "run `hullwright init`, or name the project's folder with -C"));
    }
    let text = read_within(&root, &file).map_err(|error| match error.downcast_ref::<yaml::Error>() {
        Some(error) => fault(error.line, &error.message).hint("save the file as UTF-8"),
        None => fault(1, &format!("{error:#}")),
    })?;
    Project::parse(root, &text, selection)
}

/// As [`load`], but a folder without a project file is a project with nothing in it.
pub fn load_or_empty(folder: &Path, selection: &Selection) -> Result<Project, Refusal> {
    if folder.join(FILE_NAME).exists() {
        return load(folder, selection);
    }
    refuse_misnamed(&real_folder(folder)?)?;
    empty(folder, selection)
}

/// A project in `folder` with nothing in it.
pub fn empty(folder: &Path, selection: &Selection) -> Result<Project, Refusal> {
    Project::parse(real_folder(folder)?, "{version: 2, name: unnamed}", selection)
}

/// Settings in a file that is never read would be lost without a word.
fn refuse_misnamed(root: &Path) -> Result<(), Refusal> {
    let names = root.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name().display().to_string());
    let is_near = |name: &String| {
        name != FILE_NAME && matches!(name.to_lowercase().trim_start_matches('.'), "hullwright.yaml" | "hullwright.yml")
    };
    let error = |name: String| {
        let finding = Finding::error(RULE, format!("{name} is not read: the project file's name is {FILE_NAME}"));
        let hint = if root.join(FILE_NAME).exists() { "keep only one of the two" } else { "rename it" };
        finding.hint(hint).at(Location::new(name, 1))
    };
    Refusal::unless_empty(names.filter(is_near).map(error).collect())
}

fn fault(line: usize, message: &str) -> Finding {
    Finding::error(RULE, message).at(Location::new(FILE_NAME, line))
}

fn real_folder(folder: &Path) -> Result<PathBuf, Refusal> {
    folder.canonicalize().map_err(|error| {
        Refusal::new(RULE, format!("cannot open {}: {error}", folder.display()), "check the folder given with -C")
    })
}
