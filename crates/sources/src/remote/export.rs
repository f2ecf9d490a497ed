//! The files of a commit of another git repository, and of its submodules.

use std::path::{Path, PathBuf};

use programs::Scratch;

use super::git::{Revision, ask, check_url, git};
use super::http;
use crate::limits::{MAX_FILES, too_large, too_many_files};
use crate::{Failure, Outcome, archive, gitmodules, rule};

const MAX_BYTES: usize = 1 << 30;
/// At all levels together.
const MAX_SUBMODULES: usize = 50;

/// One repository with its submodules, which share the limits.
pub(crate) struct Export {
    trust: bool,
    with_submodules: bool,
    files: usize,
    bytes: usize,
}

impl Export {
    /// With `trust`, a submodule may lie on this host.
    pub fn new(trust: bool, with_submodules: bool) -> Self {
        Self { trust, with_submodules, files: 0, bytes: 0 }
    }

    /// Writes the files of `commit` into `folder`.
    pub async fn repository(&mut self, url: &str, revision: &Revision, commit: &str, folder: &Path) -> Outcome<()> {
        let mut pending = vec![(url.to_owned(), revision.clone(), commit.to_owned(), fs_err::canonicalize(folder)?)];
        let mut count = 0;
        while let Some((url, revision, commit, folder)) = pending.pop() {
            let links = self.commit(&url, &revision, &commit, &folder).await?;
            let list = folder.join(gitmodules::FILE_NAME);
            if !self.with_submodules || list.is_symlink() || !list.is_file() {
                continue;
            }
            for module in gitmodules::parse(&String::from_utf8_lossy(&fs_err::read(list)?)) {
                let Some((_, commit)) = links.iter().find(|(path, _)| *path == module.path) else { continue };
                count += 1;
                if count > MAX_SUBMODULES {
                    let message = format!("this source has more than the limit of {MAX_SUBMODULES} submodules");
                    return Err(Failure::broken(rule::LIMIT, message));
                }
                let (url, revision) = (module.url(&url), Revision::Named(commit.clone()));
                check_url(&url, &revision, self.trust)?;
                pending.push((url, revision, commit.clone(), place_of(&folder, &module.path)?));
            }
        }
        Ok(())
    }

    /// Writes the files as they are stored, and returns the path and the commit of each submodule.
    async fn commit(
        &mut self,
        url: &str,
        revision: &Revision,
        commit: &str,
        folder: &Path,
    ) -> Outcome<Vec<(String, String)>> {
        let scratch = Scratch::new("git")?;
        let in_scratch = || Ok::<_, Failure>(git(scratch.path())?.env("GIT_DIR", scratch.path()));
        let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        in_scratch()?.args(["init", "--quiet", "--bare", "--template=", format]).run().await?;
        // The repository's own attributes could name a filter program.
        fs_err::create_dir_all(scratch.path().join("info"))?;
        fs_err::write(scratch.path().join("info/attributes"), "* -filter -text -ident -working-tree-encoding\n")?;
        let fetch =
            || Ok::<_, Failure>(in_scratch()?.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]));
        if ask(fetch()?.arg("--depth=1"), url, &[commit]).await.is_err() {
            // Not every server hands out a single commit.
            ask(fetch()?, url, &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]).await?;
        }
        let list = in_scratch()?.args(["ls-tree", "-r", "-z", "--long", commit]);
        let listing = list.output_limit(64 << 20).output().await?;
        if !listing.success() {
            let message = format!("{} has no commit {commit} for {revision}", http::shown(url));
            return Err(Failure::broken(rule::MISSING_SOURCE, message));
        }
        let mut links = Vec::new();
        for (about, path) in listing.stdout.split('\0').filter_map(|entry| entry.split_once('\t')) {
            let [_, kind, id, size] = about.split_whitespace().collect::<Vec<_>>()[..] else { continue };
            (self.files, self.bytes) = (self.files + 1, self.bytes + size.parse().unwrap_or(0));
            links.extend((kind == "commit").then(|| (path.to_owned(), id.to_owned())));
        }
        if self.files > MAX_FILES {
            return Err(too_many_files(&http::shown(url)));
        }
        if self.bytes > MAX_BYTES {
            return Err(too_large(&http::shown(url), MAX_BYTES));
        }
        let check_out = ["-c", "core.hooksPath=/dev/null", "-c", "submodule.recurse=false", "read-tree", "--reset"];
        in_scratch()?.env("GIT_WORK_TREE", folder).args(check_out).args(["-u", commit]).run().await?;
        Ok(links)
    }
}

/// The empty folder that git has made for a submodule. No link may lead to it.
fn place_of(folder: &Path, path: &str) -> Outcome<PathBuf> {
    let place = folder.join(archive::inside(Path::new(path))?);
    if place.canonicalize().is_ok_and(|real| real == place) {
        return Ok(place);
    }
    Err(Failure::broken(rule::UNSAFE, format!("the submodule `{path}` lies behind a link, so it is not fetched")))
}
