//! Sources outside the checkout: fetched once, cached by digest, and recorded in the lock file.

use std::fmt;
use std::path::{Path, PathBuf};

use engine::Refusal;
use programs::Programs;
use project::Project;

use crate::local_charts::LocalCharts;
use crate::lock::{Lock, Pin, Subject};
use crate::remote::export::Export;
use crate::remote::registry::Registries;
use crate::remote::{git, helm_repository, http, oci};
use crate::{
    Artifact, Failure, LockMode, Memo, OciRef, Outcome, Revision, Tree, archive, cache, gitmodules, rule, versions,
};

/// The name of a single download within its folder.
const DOWNLOAD: &str = "download";

/// A chart of a Helm repository or a registry.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "the names say it")]
pub enum ChartRequest {
    Listed { repository: String, name: String, range: String },
    Oci(Artifact),
}

impl ChartRequest {
    /// The chart `name` of a repository of either kind. No version means the newest.
    pub fn new(repository: &str, name: &str, version: Option<&str>) -> Self {
        let repository = repository.trim_end_matches('/');
        if repository.starts_with("oci://") {
            return Self::Oci(Artifact::at(&format!("{repository}/{name}"), version));
        }
        Self::Listed {
            repository: repository.to_owned(),
            name: name.to_owned(),
            range: version.unwrap_or("*").to_owned(),
        }
    }

    fn name_and_range(&self) -> (&str, Option<&str>) {
        match self {
            Self::Listed { name, range, .. } => (name, Some(range)),
            Self::Oci(artifact) => (artifact.url.rsplit('/').next().unwrap_or_default(), artifact.reference.version()),
        }
    }
}

/// A chart's folder or archive.
pub struct FoundChart {
    /// The folder that holds it.
    pub tree: Tree,
    /// Its real path.
    pub path: PathBuf,
    /// If it came from a registry.
    pub manifest_digest: Option<String>,
}

enum Source<'a> {
    Chart { repository: &'a str, name: &'a str, range: &'a str },
    Oci(&'a Artifact),
    Git { url: &'a str, revision: &'a Revision, submodules: bool },
    File(&'a str),
}

impl Source<'_> {
    fn subject(&self) -> Subject {
        let (kind, url, requested) = match self {
            Self::Chart { repository, name, range } => ("chart", format!("{repository}/{name}"), (*range).to_owned()),
            Self::Oci(artifact) => ("oci", artifact.url.clone(), artifact.reference.to_string()),
            Self::Git { url, revision, .. } => ("git", (*url).to_owned(), revision.to_string()),
            Self::File(url) => ("file", (*url).to_owned(), String::new()),
        };
        Subject { kind: kind.to_owned(), url: http::shown(&url), requested }
    }

    /// Whether it names one release, so that an earlier answer still holds.
    fn is_fixed(&self) -> bool {
        match self {
            Self::Chart { range, .. } => versions::is_exact(range),
            Self::Oci(artifact) => {
                matches!(artifact.reference, OciRef::Digest { .. })
                    || artifact.reference.version().is_some_and(versions::is_exact)
            }
            Self::Git { revision, .. } => revision.commit().is_some(),
            Self::File(_) => false,
        }
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Subject { url, requested, .. } = self.subject();
        match self {
            Self::Chart { repository, name, range } => {
                write!(f, "the chart {name} {range} of {}", http::shown(repository))
            }
            Self::File(_) => write!(f, "{url}"),
            _ => write!(f, "{url} at {requested}"),
        }
    }
}

/// Fetches each source once in a run, at the revision in the lock file if that has one.
pub struct Fetcher {
    programs: Programs,
    trust: bool,
    lock: Lock,
    local: LocalCharts,
    registries: Registries,
    indexes: helm_repository::Indexes,
    obtained: Memo<(PathBuf, Pin)>,
}

impl Fetcher {
    /// With `trust`, git repositories on this host may be named. `charts` is the folder of `--charts`.
    pub fn new(
        project: &Project,
        programs: &Programs,
        trust: bool,
        lock: LockMode,
        charts: Option<&Path>,
    ) -> Result<Self, Refusal> {
        Ok(Self {
            programs: programs.clone(),
            trust,
            lock: Lock::read(project, lock)?,
            local: LocalCharts::new(charts)?,
            registries: Registries::default(),
            indexes: Memo::default(),
            obtained: Memo::default(),
        })
    }

    /// A chart from the folder of `--charts`, or else from its repository.
    pub async fn chart(&self, request: &ChartRequest) -> Outcome<FoundChart> {
        let source = match request {
            ChartRequest::Listed { repository, name, range } => Source::Chart { repository, name, range },
            ChartRequest::Oci(artifact) => Source::Oci(artifact),
        };
        let (name, range) = request.name_and_range();
        let locked = self.lock.pin(&source.subject()).and_then(|pin| pin.version);
        if let Some(range) = locked.as_deref().or(range)
            && let Some(path) = self.local.find(name, range)
        {
            let tree = Tree::foreign(if path.is_dir() { &path } else { path.parent().unwrap_or(&path) })?;
            return Ok(FoundChart { tree, path, manifest_digest: None });
        }
        let (folder, pin) = self.obtain(&source).await.map_err(|failure| match self.local.versions(name) {
            at_hand if at_hand.is_empty() => failure,
            at_hand => failure.hint(format!("--charts has only {name} {}", at_hand.join(", "))),
        })?;
        let manifest_digest = matches!(source, Source::Oci(_)).then_some(pin.digest);
        Ok(FoundChart { tree: Tree::foreign(&folder)?, path: folder.join(DOWNLOAD), manifest_digest })
    }

    /// The unpacked files of an artifact in a registry.
    pub async fn artifact(&self, artifact: &Artifact) -> Outcome<Tree> {
        let (folder, _) = self.obtain(&Source::Oci(artifact)).await?;
        let files = archive::files(&fs_err::read(folder.join(DOWNLOAD))?)?;
        Tree::foreign(&cache::store(&self.programs, &files, "artifact").await?.0)
    }

    /// The files of a git repository, and if wanted those of its `submodules`.
    pub async fn git(&self, url: &str, revision: &Revision, submodules: bool) -> Outcome<Tree> {
        git::check_url(url, revision, self.trust)?;
        let (mut folder, _) = self.obtain(&Source::Git { url, revision, submodules: false }).await?;
        if submodules && folder.join(gitmodules::FILE_NAME).is_file() {
            (folder, _) = self.obtain(&Source::Git { url, revision, submodules }).await?;
        }
        Tree::foreign(&folder)
    }

    /// One file over HTTP, and the folder that holds it.
    pub async fn file(&self, url: &str) -> Outcome<(Tree, PathBuf)> {
        let (folder, _) = self.obtain(&Source::File(url)).await?;
        Ok((Tree::foreign(&folder)?, folder.join(DOWNLOAD)))
    }

    /// Writes the lock file, if that is wanted and there is news. `is_whole` says that no unit was left out.
    pub fn save_lock(&self, is_whole: bool) -> anyhow::Result<()> {
        self.lock.save(is_whole)
    }

    /// The folder that holds `source`, and what it resolved to.
    async fn obtain(&self, source: &Source<'_>) -> Outcome<(PathBuf, Pin)> {
        let subject = source.subject();
        let layer = match source {
            Source::Oci(artifact) => artifact.media_type.as_deref().unwrap_or_default(),
            // With trust, a submodule may come from this host.
            Source::Git { submodules: true, .. } if self.trust => "trusted submodules",
            Source::Git { submodules: true, .. } => "submodules",
            _ => "",
        };
        let key = engine::digest([&subject.kind, &subject.url, &subject.requested, layer]);
        let obtain = async {
            let is_offline = self.programs.offline();
            let offline = || {
                Failure::unknown(format!("{source} is not in the cache, or damaged, and --offline forbids fetching it"))
                    .hint("render once with a network; a chart can also be put in the folder of --charts")
            };
            let last_answer = cache::folder(&self.programs, "resolved").join(&key);
            let recalled = || serde_json::from_str::<Pin>(&programs::cache::read(&last_answer)?).ok();
            let may_recall = is_offline || (source.is_fixed() && self.lock.mode != LockMode::Update);
            let (pin, content) = match self.lock.pin(&subject).or_else(|| may_recall.then(recalled).flatten()) {
                Some(pin) => (pin, None),
                None if is_offline => return Err(offline()),
                None => self.resolve(source).await?,
            };
            // By address too: knowing a digest must not be enough to read what was fetched for another project.
            let name = engine::digest([&subject.url, &pin.digest, layer]);
            let folder = cache::folder(&self.programs, "fetched").join(name);
            if !programs::cache::is_whole(&folder) {
                if is_offline {
                    return Err(offline());
                }
                cache::fill(&folder, async |partial| match content {
                    Some(content) => Ok(fs_err::write(partial.join(DOWNLOAD), content)?),
                    None => self.download(source, &pin, &partial).await,
                })
                .await?;
            }
            if recalled().as_ref() != Some(&pin) {
                programs::cache::write(&last_answer, &serde_json::json!(pin).to_string());
            }
            self.lock.record(subject.clone(), pin.clone());
            Ok((fs_err::canonicalize(folder)?, pin))
        };
        // Unboxed, it would be part of every caller, also at each level of a nested build.
        self.obtained.once(key.clone(), Box::pin(obtain)).await
    }

    /// What `source` stands for now, and its content where that had to be fetched to tell.
    async fn resolve(&self, source: &Source<'_>) -> Outcome<(Pin, Option<Vec<u8>>)> {
        let (version, content) = match source {
            Source::Oci(artifact) => return Ok((oci::resolve(&self.registries, artifact).await?, None)),
            Source::Git { url, revision, .. } => return Ok((git::resolve(url, revision).await?, None)),
            Source::File(url) => (None, self.registries.http.download(url, None).await?),
            Source::Chart { repository, name, range } => {
                let (version, content) = self.download_chart(repository, name, range).await?;
                (Some(version), content)
            }
        };
        Ok((Pin { version, digest: http::sha256(&content) }, Some(content)))
    }

    async fn download_chart(&self, repository: &str, name: &str, range: &str) -> Outcome<(String, Vec<u8>)> {
        helm_repository::download(&self.registries, &self.indexes, repository, name, range).await
    }

    async fn download(&self, source: &Source<'_>, pin: &Pin, folder: &Path) -> Outcome<()> {
        let content = match source {
            Source::Git { url, revision, submodules } => {
                let mut export = Export::new(self.trust, *submodules);
                return export.repository(url, revision, &pin.digest, folder).await;
            }
            Source::Oci(artifact) => {
                let layer = oci::layer(&self.registries, artifact, &pin.digest).await?;
                return Ok(fs_err::write(folder.join(DOWNLOAD), layer)?);
            }
            Source::File(url) => self.registries.http.download(url, None).await?,
            Source::Chart { repository, name, range } => {
                self.download_chart(repository, name, pin.version.as_deref().unwrap_or(range)).await?.1
            }
        };
        let digest = http::sha256(&content);
        if digest != pin.digest {
            let message = format!("{source} has changed: its digest is {digest}, but {} was recorded", pin.digest);
            let hint = "if that is expected, run `hullwright render --update`";
            return Err(Failure::broken(rule::LOCK, message).hint(hint));
        }
        Ok(fs_err::write(folder.join(DOWNLOAD), content)?)
    }
}
