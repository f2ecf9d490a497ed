//! The repository's files as text.

use std::path::PathBuf;

use project::Project;

const EXTENSIONS: [&str; 7] = ["yaml", "yml", "j2", "env", "toml", "tf", "tfvars"];
/// A larger file is a bundle of CRDs or a dashboard.
const MAX_BYTES: u64 = 1 << 20;

/// A file of the working tree.
pub(crate) struct File {
    /// From the project.
    pub path: PathBuf,
    pub text: String,
}

/// A file that the change adds or edits.
pub(crate) struct Edited<'a> {
    pub file: &'a File,
    /// Its text at the base.
    pub before: Option<String>,
}

/// The project's configuration files that git does not ignore, outside hidden folders.
pub(crate) fn read(project: &Project) -> Vec<File> {
    let is_content = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_apart = entry.file_type().is_dir() && (name.starts_with('.') || name == "node_modules");
        entry.depth() == 0 || !(is_apart || project.gaps.ignores(entry.path()))
    };
    let entries =
        walkdir::WalkDir::new(&project.root).sort_by_file_name().into_iter().filter_entry(is_content).flatten();
    let is_wanted = |entry: &walkdir::DirEntry| {
        entry.file_type().is_file()
            && sources::paths::has_extension(entry.path(), &EXTENSIONS)
            && entry.metadata().is_ok_and(|found| found.len() <= MAX_BYTES)
    };
    let file = |entry: walkdir::DirEntry| {
        let text = yaml::as_text(&std::fs::read(entry.path()).ok()?).ok()?.to_owned();
        Some(File { path: entry.path().strip_prefix(&project.root).ok()?.to_owned(), text })
    };
    entries.filter(is_wanted).filter_map(file).collect()
}
