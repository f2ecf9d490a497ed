//! Waiting until the working tree or the base is another.
//!
//! The system's events only wake us. What has changed is told by looking, so it does not matter how an editor saves.

use std::collections::{BTreeSet, HashSet};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use engine::Refusal;
use notify::{ErrorKind, EventKindMask, PathOp, RecommendedWatcher, Watcher};
use project::Project;
use regex::regex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use crate::Base;

/// One save may be several events, with the file absent or empty in between.
const QUIET: Duration = Duration::from_millis(40);
/// A file that is written all the time must not hold up the others.
const LONGEST_BURST: Duration = Duration::from_secs(1);

/// macOS watches a tree for the price of a folder, and allows few. Linux pays for each folder, also for ignored ones.
const WATCHES_TREES: bool = cfg!(target_os = "macos");

/// The saves in one checkout.
pub struct Saves {
    top: PathBuf,
    base: Base,
    watcher: RecommendedWatcher,
    woken: Arc<Notify>,
    /// Each with its inode: a folder that is made anew must be watched anew.
    watched: BTreeSet<(PathBuf, u64)>,
    /// A digest of all that was there at the last look.
    seen: String,
    /// Whether something has happened since the last look that was finished.
    is_due: bool,
}

impl Saves {
    /// Begins to watch the checkout of `project`, and whatever moves its `base`.
    pub async fn watch(project: &Project, base: Base) -> Result<Self> {
        let woken = Arc::new(Notify::new());
        let wake = woken.clone();
        let settings = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_| wake.notify_one(), settings).map_err(refusal)?;
        let top = checkout::top(project).to_owned();
        let mut saves =
            Self { top, base, watcher, woken, watched: BTreeSet::new(), seen: String::new(), is_due: false };
        saves.seen = saves.look().await?;
        Ok(saves)
    }

    /// Waits for the next. If the call is dropped, a later one tells of it.
    pub async fn next(&mut self) -> Result<()> {
        loop {
            if !self.is_due {
                self.woken.notified().await;
                self.is_due = true;
            }
            let began = Instant::now();
            while began.elapsed() < LONGEST_BURST && timeout(QUIET, self.woken.notified()).await.is_ok() {}
            let now = self.look().await?;
            self.is_due = false;
            if now != std::mem::replace(&mut self.seen, now.clone()) {
                return Ok(());
            }
        }
    }

    /// A digest of the base and the files. Their folders are watched from now on.
    async fn look(&mut self) -> Result<String> {
        loop {
            let (commit, git_folders) = tokio::join!(self.base.commit(&self.top), git_folders(&self.top));
            let mut found = Found { parts: vec![format!("{:?}", commit.ok())], folders: BTreeSet::new() };
            git_folders.iter().for_each(|folder| found.add_folder(folder));
            found.add_tree(&self.top).await;
            if let Base::Folder(folder) = &self.base {
                found.add_tree(&folder.canonicalize().unwrap_or_default()).await;
            }
            // What happened in a folder before it was watched shows only at another look.
            if !self.watch_only(if WATCHES_TREES { outermost(found.folders) } else { found.folders })? {
                return Ok(engine::digest(found.parts));
            }
        }
    }

    /// Says whether any of `folders` is new.
    fn watch_only(&mut self, folders: BTreeSet<(PathBuf, u64)>) -> Result<bool> {
        let gone = self.watched.difference(&folders).map(|(path, _)| PathOp::unwatch(path));
        let watch = if WATCHES_TREES { PathOp::watch_recursive } else { PathOp::watch_non_recursive };
        let new = folders.difference(&self.watched).map(|(path, _)| watch(path));
        let (mut pending, has_new): (Vec<_>, _) = (gone.chain(new).collect(), !folders.is_subset(&self.watched));
        while !pending.is_empty() {
            match self.watcher.update_paths(pending) {
                Ok(()) => break,
                Err(failed) if matches!(failed.source.kind, ErrorKind::MaxFilesWatch) => {
                    return Err(refusal(failed.source).into());
                }
                // It has gone meanwhile, or may not be read.
                Err(failed) => pending = failed.remaining,
            }
        }
        self.watched = folders;
        Ok(has_new)
    }
}

struct Found {
    parts: Vec<String>,
    folders: BTreeSet<(PathBuf, u64)>,
}

impl Found {
    fn add_folder(&mut self, folder: &Path) {
        self.folders.extend(folder.metadata().map(|found| (folder.to_owned(), found.ino())));
    }

    async fn add_tree(&mut self, top: &Path) {
        // If git fails, the check says why.
        let gaps = checkout::gaps(top, false).await.unwrap_or_default();
        let outputs = [identity(std::io::stdout().as_fd()), identity(std::io::stderr().as_fd())];
        // A new folder that holds only a swap file is listed as ignored too, but unlike an ignored one, with its content.
        let holders: HashSet<_> = gaps.ignored.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let is_content = |entry: &walkdir::DirEntry| {
            let is_apart = checkout::is_private(entry.file_name()) || entry.file_name() == ".terraform";
            let is_ignored = gaps.ignored.contains(entry.path()) && !holders.contains(entry.path());
            entry.depth() == 0 || !(is_apart || is_ignored)
        };
        for entry in walkdir::WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(is_content).flatten() {
            let Ok(found) = entry.metadata() else { continue };
            if found.is_dir() {
                self.folders.insert((entry.into_path(), found.ino()));
            } else if !is_by_product(&entry.file_name().to_string_lossy())
                && !outputs.contains(&Some((found.dev(), found.ino())))
            {
                let stamp = (found.ino(), found.len(), found.ctime(), found.ctime_nsec());
                self.parts.push(format!("{} {stamp:?}", entry.path().display()));
            }
        }
    }
}

fn outermost(folders: BTreeSet<(PathBuf, u64)>) -> BTreeSet<(PathBuf, u64)> {
    let mut sorted = Vec::from_iter(folders);
    sorted.dedup_by(|(inner, _), (outer, _)| inner.starts_with(outer));
    sorted.into_iter().collect()
}

/// Editors' swap, backup and lock files, and logs, which may be our own output.
fn is_by_product(name: &str) -> bool {
    regex!(r"^\..*\.sw[a-z]$|~$|^\.#|^#.*#$|^4913$|___jb_\w+___$|\.kate-swp$|^\.DS_Store$|\.log$").is_match(name)
}

fn identity(stream: BorrowedFd) -> Option<(u64, u64)> {
    let found = std::fs::File::from(stream.try_clone_to_owned().ok()?).metadata().ok()?;
    Some((found.dev(), found.ino()))
}

/// Where git keeps `HEAD` and the branches.
async fn git_folders(top: &Path) -> Vec<PathBuf> {
    let asked = checkout::git_in(top).args(["rev-parse", "--git-dir", "--git-common-dir"]).run().await;
    let mut folders = Vec::new();
    for own in asked.unwrap_or_default().lines().map(|folder| top.join(folder)) {
        let below = ["refs", "reftable"].into_iter().flat_map(|name| walkdir::WalkDir::new(own.join(name))).flatten();
        folders.extend(below.filter(|entry| entry.file_type().is_dir()).map(walkdir::DirEntry::into_path));
        folders.push(own);
    }
    folders
}

fn refusal(error: notify::Error) -> Refusal {
    let hint = "have git ignore large folders; on Linux, raise fs.inotify.max_user_watches or max_user_instances";
    Refusal::new("usage", format!("cannot watch for saves: {error}"), hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_what_a_check_may_read_counts_as_a_save() {
        let folder = tempfile::tempdir().unwrap();
        let write = |file: &str| {
            let file = folder.path().join(file);
            fs_err::create_dir_all(file.parent().unwrap())
                .and_then(|()| fs_err::write(file, "built/\n*.swp\n"))
                .unwrap();
        };
        write(".gitignore");
        checkout::git_in(folder.path()).args(["init", "--quiet"]).run().await.unwrap();
        let project = checkout::empty(folder.path(), &Default::default()).unwrap();
        let mut saves = Saves::watch(&project, Base::MergeBase).await.unwrap();
        ["built/a.yaml", "edited/app/.a.yaml.swp", "a.yaml~", "4913", "out.log", ".hullwright/a"]
            .into_iter()
            .for_each(write);
        assert_eq!(saves.look().await.unwrap(), saves.seen);
        assert!(saves.watched.iter().all(|(path, _)| !path.ends_with("built")));
        // The last is in a folder that was not there at first.
        for file in ["edited/app/a.yaml", "new/a.yaml", "new/b.yaml"] {
            while timeout(QUIET * 5, saves.woken.notified()).await.is_ok() {}
            write(file);
            timeout(Duration::from_secs(60), saves.next()).await.unwrap().unwrap();
        }
    }

    #[test]
    fn a_tree_is_watched_from_its_top() {
        let folders = |paths: &[&str]| paths.iter().map(|path| (PathBuf::from(path), 0)).collect();
        assert_eq!(
            outermost(folders(&["/a", "/a-b", "/a/.git/refs", "/a/b", "/c/d"])),
            folders(&["/a", "/a-b", "/c/d"])
        );
    }
}
