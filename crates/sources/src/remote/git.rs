//! Other git repositories, through the user's own git with its credentials.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use engine::Refusal;
use programs::{Command, Scratch};
use project::Project;
use tokio::sync::Semaphore;

use super::http;
use crate::lock::{Pin, is_digest};
use crate::{Failure, Outcome, rule, versions};

const TIMEOUT: Duration = Duration::from_secs(300);

/// Servers limit connections too: sshd begins to drop them at ten that have not logged in.
static SLOTS: Semaphore = Semaphore::const_new(http::PARALLEL);

/// What is wanted of a git repository.
#[derive(Debug, Clone)]
pub enum Revision {
    /// A branch, tag, full reference or commit; failing those, as in Argo CD, a range of tags.
    Named(String),
    /// The newest tag in a range of versions.
    Range(String),
}

impl Revision {
    pub(crate) fn commit(&self) -> Option<&str> {
        match self {
            Self::Named(name) if is_digest(name) && !name.contains(':') => Some(name),
            _ => None,
        }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Named(text) | Self::Range(text)) = self;
        f.write_str(text)
    }
}

/// What all spellings of a repository's address share: HTTPS or SSH, with or without a user or `.git`.
pub fn same_repository_key(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let (scheme, rest) = url.split_once("://").unwrap_or(("", &url));
    let (authority, path) =
        rest.split_once(if scheme.is_empty() { &[':', '/'][..] } else { &['/'] }).unwrap_or((rest, ""));
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = if scheme == "ssh" { host.split(':').next().unwrap_or_default() } else { host.trim_end_matches(":443") };
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git"))
}

/// The URLs of the checkout's git remotes. A copy of the checkout has none, and must be told them.
pub async fn remotes(project: &Project) -> Vec<String> {
    let top = checkout::top(project);
    let Some(call) = git(top).ok().filter(|_| top.join(".git").exists()) else { return Vec::new() };
    let listed = call.args(["config", "--local", "--get-regexp", r"^remote\..*\.url$"]).run().await;
    listed.unwrap_or_default().lines().filter_map(|line| Some(http::shown(line.split_once(' ')?.1))).collect()
}

/// Refuses addresses that would make git read this host's files or run a program.
pub(crate) fn check_url(url: &str, revision: &Revision, trust: bool) -> Outcome<()> {
    let is_scp =
        !url.contains("://") && !url.contains("::") && url.split_once(':').is_some_and(|(host, _)| !host.contains('/'));
    let is_remote = is_scp || ["https://", "http://", "ssh://", "git://"].iter().any(|scheme| url.starts_with(scheme));
    let is_local = url.starts_with("file://") || url.starts_with('/');
    if url.starts_with('-') || revision.to_string().starts_with('-') || !(is_remote || (is_local && trust)) {
        let failure = Failure::broken(rule::UNSAFE, format!("`{}` at `{revision}` is not fetched", http::shown(url)));
        return Err(failure.hint("use an https, http, ssh or git address; one on this host needs --trust"));
    }
    Ok(())
}

pub(super) fn git(folder: &Path) -> Outcome<Command> {
    if programs::find_on_path("git").is_none() {
        let hint = "install it with your package manager";
        return Err(Failure::Host(Refusal::new("missing-program", "git is not installed", hint)));
    }
    Ok(checkout::git_in(folder)
        .timeout(TIMEOUT)
        // Inside a git hook, fetched objects would otherwise go to the user's repository.
        .env_remove("GIT_OBJECT_DIRECTORY")
        .env("GIT_TERMINAL_PROMPT", "0")
        .env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file")
        .env("GIT_LFS_SKIP_SMUDGE", "1"))
}

/// A login in `url` travels in the environment, which other users of this host cannot read.
fn with_login(call: Command, url: &str) -> Command {
    let Some(parsed) = url::Url::parse(url).ok().filter(|_| http::shown(url) != url) else { return call };
    let login = format!("{}:{}", parsed.username(), parsed.password().unwrap_or_default());
    let login = BASE64.encode(percent_encoding::percent_decode_str(&login).collect::<Vec<_>>());
    let given: usize = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    call.env("GIT_CONFIG_COUNT", (given + 1).to_string())
        .env(format!("GIT_CONFIG_KEY_{given}"), format!("http.{}.extraHeader", http::shown(url)))
        .env(format!("GIT_CONFIG_VALUE_{given}"), format!("Authorization: Basic {login}"))
}

/// Runs `call` on the repository at `url`, with `rest` after it.
pub(super) async fn ask(call: Command, url: &str, rest: &[&str]) -> Outcome<String> {
    let call = with_login(call, url).args(["--", &http::shown(url)]).args(rest);
    let cannot = |cause: String| {
        Failure::unknown(format!("cannot fetch {}: {}", http::shown(url), cause.replace(url, &http::shown(url))))
    };
    let _slot = SLOTS.acquire().await;
    let output = call.output().await.map_err(|error| cannot(format!("{error:#}")))?;
    let cause = output.stderr.lines().next().unwrap_or_default();
    if output.success() { Ok(output.stdout) } else { Err(cannot(cause.to_owned())) }
}

pub(crate) async fn resolve(url: &str, revision: &Revision) -> Outcome<Pin> {
    if let Some(commit) = revision.commit() {
        return Ok(Pin { version: None, digest: commit.to_lowercase() });
    }
    let (text, scratch) = (revision.to_string(), Scratch::new("git")?);
    let patterns =
        ["HEAD", "refs/heads/*", "refs/tags/*"].into_iter().chain(text.starts_with("refs/").then_some(&*text));
    let listed = ask(git(scratch.path())?.arg("ls-remote"), url, &patterns.collect::<Vec<_>>()).await?;
    let references: Vec<_> = listed.lines().filter_map(|line| line.split_once('\t')).collect();
    // An annotated tag is listed twice, and the second line has its commit.
    let commit_of = |name: &str| {
        let (commit, _) = references.iter().rfind(|(_, listed)| listed.trim_end_matches("^{}") == name)?;
        Some((*commit).to_owned())
    };
    if let Revision::Named(name) = revision {
        let spellings = [name.clone(), format!("refs/heads/{name}"), format!("refs/tags/{name}")];
        if let Some(digest) = spellings.iter().find_map(|name| commit_of(name)) {
            return Ok(Pin { version: None, digest });
        }
        if name.len() >= 7 && name.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(Failure::unknown(format!("`{name}` cannot be fetched alone")).hint("write the whole commit id"));
        }
        if versions::Range::parse(name).is_none() {
            return Err(Failure::broken(rule::MISSING_SOURCE, format!("{} has no `{name}`", http::shown(url))));
        }
    }
    let tags = references.iter().filter_map(|(_, name)| name.strip_prefix("refs/tags/"));
    let tag = versions::choose(&text, tags, &http::shown(url))?;
    Ok(Pin { version: Some(tag.to_owned()), digest: commit_of(&format!("refs/tags/{tag}")).unwrap_or_default() })
}

#[cfg(test)]
mod tests {
    use super::same_repository_key as key;

    #[test]
    fn knows_a_repository_by_any_of_its_addresses() {
        let spellings = [
            "git@git.example.com:Me/Lab.git",
            "ssh://git@git.example.com:2222/me/lab",
            "https://u:p@git.example.com/me/lab.git/",
        ];
        spellings.into_iter().for_each(|url| assert_eq!(key(url), "git.example.com/me/lab", "{url}"));
        assert_ne!(key("http://127.0.0.1:1/lab"), key("http://127.0.0.1:2/lab"));
    }
}
