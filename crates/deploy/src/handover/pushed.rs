//! What the controller can know of this checkout: only what has been pushed to the branch that it follows.

use std::collections::HashSet;
use std::path::Path;

use model::handover::Pushed;
use model::json::Fields;
use programs::Command;
use serde_json::Value;

/// How far back a controller's commit is still recognised as one of the branch.
const HISTORY: &str = "--max-count=5000";

/// The branches that a live Kustomization or Application follows, each with the commit that it is at.
pub(super) fn revisions(live: &Value) -> Vec<(&str, &str)> {
    // `main@sha1:…`; the last attempt counts, because a push that fixes a failure has not been tried yet.
    let of_flux = live.text_at("/status/lastAttemptedRevision").trim_start_matches("refs/heads/").split_once("@sha1:");
    let sources = live.items_at("/spec/sources").iter().zip(live.items_at("/status/sync/revisions"));
    let sources = sources.chain([(&live["spec"]["source"], &live["status"]["sync"]["revision"])]);
    let of_argo = sources.filter_map(|(source, commit)| {
        Some((
            Some(source.text_at("/targetRevision")).filter(|branch| !branch.is_empty()).unwrap_or("HEAD"),
            commit.as_str()?,
        ))
    });
    of_flux.into_iter().chain(of_argo).collect()
}

/// The branch that one of `followed` is on, or else the current branch's upstream. No remote is asked.
pub(super) async fn read(checkout: &Path, followed: &HashSet<(&str, &str)>) -> Option<Pushed> {
    let git = async |args: &[&str]| Command::new("git").args(args).current_dir(checkout).run().await.ok();
    let commits = async |reference: &str| {
        Some(git(&["rev-list", HISTORY, reference, "--"]).await?.lines().map(str::to_owned).collect::<Vec<_>>())
    };
    let remote = git(&["for-each-ref", "--format=%(refname)", "refs/remotes"]).await?;
    let name = |reference: &str| reference.splitn(4, '/').nth(3).unwrap_or_default().to_owned();
    let upstream = git(&["rev-parse", "--symbolic-full-name", "@{upstream}"]).await.map(|name| name.trim().to_owned());
    let mut found = None;
    for reference in remote.lines().filter(|reference| followed.iter().any(|(branch, _)| *branch == name(reference))) {
        // Another repository's `main` is not ours, and none of its commits is.
        let history = commits(reference).await?;
        if followed.iter().any(|(_, commit)| history.iter().any(|own| own == commit)) {
            found = Some((reference.to_owned(), history));
            break;
        }
    }
    let (reference, commits) = match (found, upstream) {
        (Some(found), _) => found,
        (None, upstream) => {
            let upstream = upstream?;
            let history = commits(&upstream).await?;
            (upstream, history)
        }
    };
    let changed = git(&["diff", "--name-only", "-z", &reference, "--"]).await?;
    let untracked = git(&["ls-files", "--others", "--exclude-standard", "-z"]).await?;
    let is_for_controller = |file: &&str| !file.ends_with(project::FILE_NAME) && !file.ends_with(render::LOCK_FILE);
    let unpushed = changed.split_terminator('\0').chain(untracked.split_terminator('\0')).filter(is_for_controller);
    Some(Pushed { branch: name(&reference), commits, unpushed: unpushed.map(str::to_owned).collect() })
}

/// What `live` waits for, if it is at an older commit of this branch.
pub(super) fn lag_of(pushed: &Pushed, live: &Value) -> Option<String> {
    let (newest, older) = pushed.commits.split_first()?;
    let is_behind = |(branch, commit): &(&str, &str)| {
        (*branch == pushed.branch || *branch == "HEAD") && older.iter().any(|old| old == commit)
    };
    revisions(live)
        .into_iter()
        .find(is_behind)
        .map(|(_, commit)| format!("it is at {commit:.8}, and {newest:.8} is pushed"))
}
