//! What git says of the checkout.

use std::path::Path;

use anyhow::Result;
use engine::Refusal;
use programs::Command;
use project::Gaps;

use crate::files::top_of;

fn is_repository(folder: &Path) -> bool {
    folder.join(".git").is_file() || folder.join(".git/HEAD").exists()
}

/// A call of git in `folder`, for the repository that holds it.
pub fn git_in(folder: &Path) -> Command {
    // A git hook that runs hullwright has these set, for its own repository.
    let inherited = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];
    // By its full path: a relative entry of `PATH` would be looked up in `folder`.
    let git = Command::new(programs::find_on_path("git").unwrap_or_else(|| "git".into()));
    let git = inherited.into_iter().fold(git, Command::env_remove);
    git.args(["-c", "core.fsmonitor=false"]).current_dir(folder)
}

/// The path and commit of each submodule in the index that `git` sees.
pub async fn submodules(git: Command) -> Result<Vec<(String, String)>> {
    let listing = git.args(["ls-files", "--stage", "-z"]).run().await?;
    let links = listing.split('\0').filter_map(|entry| entry.strip_prefix("160000 ")?.split_once(" 0\t"));
    Ok(links.map(|(commit, path)| (path.to_owned(), commit.to_owned())).collect())
}

/// The gaps of the checkout that holds the project in `folder`.
pub async fn gaps(folder: &Path, is_trusted: bool) -> Result<Gaps> {
    let mut gaps = Gaps::default();
    let Ok(root) = folder.canonicalize() else { return Ok(gaps) };
    let mut repositories = Vec::from_iter(Some(top_of(&root).to_owned()).filter(|top| is_repository(top)));
    while let Some(top) = repositories.pop() {
        if !is_trusted {
            let ignored = ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"];
            let listing = git_in(&top).args(ignored).run().await.map_err(|error| {
                let message = format!("cannot tell which files git ignores: {error:#}");
                Refusal::new("missing-program", message, "make git work in this checkout, or pass --trust")
            })?;
            gaps.ignored.extend(listing.split_terminator('\0').map(|path| top.join(path).components().collect()));
        }
        if top.join(".gitmodules").exists() {
            for (path, commit) in submodules(git_in(&top)).await? {
                match top.join(path) {
                    module if is_repository(&module) => repositories.push(module),
                    module if module.read_dir().is_ok_and(|mut entries| entries.next().is_some()) => {}
                    module => gaps.absent.push((module, commit)),
                }
            }
        }
    }
    // A project in a folder that is ignored whole is no part of that repository.
    if gaps.ignores(&root) {
        gaps.ignored.retain(|path| !root.starts_with(path) && !path.starts_with(&root));
    }
    Ok(gaps)
}
