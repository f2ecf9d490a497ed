//! The cache of downloaded programs.

mod releases;

use std::path::{Path, PathBuf};

use anyhow::Result;
use engine::{Events, Finding, Refusal};

use crate::builds::Build;
use crate::catalog::{KubernetesPart, Program, Source};
use crate::download::download;
use crate::pins::{Pin, host_platform};
use crate::unpack::{take_program, unpack_programs};
use crate::{Settings, cache};

pub(crate) const MISSING_PROGRAM: &str = "missing-program";
pub(crate) const NOT_CACHED: &str = "not in the cache, or damaged, and --offline forbids downloading";
pub(crate) const FETCH_FIRST: &str = "run `hullwright doctor --fetch` once with a network";

/// Hands out programs, downloading each on first use.
#[derive(Debug, Clone)]
pub struct Programs {
    settings: Settings,
    events: Events,
    platform: &'static str,
}

impl Programs {
    /// A store that reports its downloads to `events`.
    pub fn new(settings: Settings, events: Events) -> Self {
        Self { settings, events, platform: host_platform() }
    }

    /// The user's own store, silent about downloads.
    pub fn from_env() -> Result<Self> {
        Ok(Self::new(Settings::from_env(false)?, Events::default()))
    }

    /// The store as a host of another [platform](Pin::platform) would have it. It needs a cache of its own.
    pub fn on_platform(self, platform: &'static str) -> Self {
        Self { platform, ..self }
    }

    /// The cache folder. Other crates keep what they fetch or build in folders of their own below it.
    pub fn cache(&self) -> &Path {
        &self.settings.cache
    }

    /// Whether the network is off limits.
    pub fn offline(&self) -> bool {
        self.settings.offline
    }

    /// The address of GitHub, or of the mirror that stands for it.
    pub fn github(&self) -> &str {
        self.settings.github.trim_end_matches('/')
    }

    /// Where `program` is, if that takes no download.
    pub fn at_hand(&self, program: &Program) -> Option<PathBuf> {
        let cached = || {
            let folder = self.folder(program, program.source(self.platform)?);
            self.has(&folder).then(|| file_in(&folder, program))
        };
        own_copy(program).or_else(cached).filter(|file| file.exists())
    }

    /// Whether the cache's `folder` of programs or images can be used as it is.
    pub fn has(&self, folder: &Path) -> bool {
        if self.offline() { cache::serves_offline(folder) } else { cache::is_whole(folder) }
    }

    /// The version of `program` that is fetched for this platform. The user's own copy counts as the wanted one.
    pub fn version(&self, program: &Program) -> String {
        let built = match program.source(self.platform) {
            Some(Source::Build(build)) if own_copy(program).is_none() => build.version_of(program.name()),
            _ => None,
        };
        built.map_or_else(|| program.version(), str::to_owned)
    }

    /// Why `program` is neither at hand nor to be downloaded, if that is so.
    pub fn obstacle(&self, program: &Program) -> Option<Finding> {
        self.at_hand(program).is_none().then(|| self.source(program).err())?
    }

    /// Where `program` is, after downloading it if need be. Every failure is a [`Refusal`].
    pub async fn path(&self, program: Program) -> Result<PathBuf> {
        if let Some(file) = self.at_hand(&program) {
            return Ok(file);
        }
        let source = self.source(&program).map_err(Refusal::from)?;
        let refuse = |message, hint| Refusal::from(missing(&program, message, hint));
        let named = format!("{} {}", program.name(), self.version(&program));
        if self.offline() {
            return Err(refuse(format!("{named} is {NOT_CACHED} it"), FETCH_FIRST).into());
        }
        let folder = self.folder(&program, source);
        let fetched = match source {
            Source::Package(pin) => self.fetch_package(pin, &folder).await,
            Source::Build(build) => self.fetch_build(build, &folder).await,
            Source::Release(platform) => self.fetch_release(&program, platform, &folder).await,
        };
        let hint = "check the network, the proxy and the mirror settings";
        as_refusal(fetched, |error| refuse(format!("cannot get {named}: {error:#}"), hint))?;
        Ok(file_in(&folder, &program))
    }

    /// Downloads the package of `pin` and puts its `bin` in `folder`, unless that is whole.
    pub async fn fetch_package(&self, pin: Pin, folder: &Path) -> Result<()> {
        let url = format!("{}/{}/{}", self.settings.channel.trim_end_matches('/'), pin.platform, pin.file);
        cache::folder(folder, async |folder| {
            let package = folder.join(pin.file);
            download(&url, pin.sha256, &package, pin.file, &self.events).await?;
            tokio::task::spawn_blocking(move || {
                unpack_programs(&package, &folder)?;
                Ok(fs_err::remove_file(package)?)
            })
            .await?
        })
        .await
    }

    /// Downloads `build` and puts its programs in the `bin` of `folder`, unless that is whole.
    pub async fn fetch_build(&self, build: Build<'_>, folder: &Path) -> Result<()> {
        let names: Vec<_> = build.programs().map(|(name, _)| name.to_owned()).collect();
        let mirrored = |mirror: &str| format!("{}/{}", mirror.trim_end_matches('/'), build.file());
        let url = self.settings.builds_mirror.as_deref().map_or_else(|| build.url.to_owned(), mirrored);
        cache::folder(folder, async |folder| {
            let (file, bin) = (folder.join(build.file()), folder.join("bin"));
            download(&url, build.digest, &file, build.file(), &self.events).await?;
            tokio::task::spawn_blocking(move || {
                fs_err::create_dir(&bin)?;
                names.iter().try_for_each(|name| take_program(&file, name, &bin.join(name)))?;
                Ok(fs_err::remove_file(file)?)
            })
            .await?
        })
        .await
    }

    /// For a program that is not at hand.
    #[allow(clippy::result_large_err, reason = "it ends a run")]
    fn source(&self, program: &Program) -> Result<Source, Finding> {
        if let Some(file) = own_copy(program) {
            let message = format!("{} names {}, which does not exist", program.variable(), file.display());
            return Err(missing(program, message, "unset it"));
        }
        program.source(self.platform).ok_or_else(|| no_build(program, self.platform))
    }

    fn folder(&self, program: &Program, source: Source) -> PathBuf {
        self.cache().join("programs").join(match source {
            Source::Package(pin) => pin.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2").to_owned(),
            Source::Build(build) => build.file().trim_end_matches(".tar.gz").trim_end_matches(".zip").to_owned(),
            Source::Release(_) => format!("{}-{}", program.name(), program.version()),
        })
    }
}

fn own_copy(program: &Program) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(program.variable())?).ok()
}

fn file_in(folder: &Path, program: &Program) -> PathBuf {
    folder.join("bin").join(program.name())
}

fn missing(program: &Program, message: String, hint: &str) -> Finding {
    Finding::error(MISSING_PROGRAM, message).hint(format!("{hint}, or set {} to your own copy", program.variable()))
}

fn no_build(program: &Program, platform: &str) -> Finding {
    let variable = program.variable();
    let hint = match program {
        Program::Kubernetes(KubernetesPart::ApiServer, _) => format!(
            "rehearsals need it: set {variable} to your own copy, or run hullwright on Linux. \
             controller-runtime's `setup-envtest use` may have one for macOS"
        ),
        _ => format!("install it, and set {variable} to its path"),
    };
    Finding::error(MISSING_PROGRAM, format!("hullwright has no download of {program} for {platform}")).hint(hint)
}

/// A failure that is a refusal already, such as a corrupt download, keeps its own words.
fn as_refusal(fetched: Result<()>, refuse: impl FnOnce(anyhow::Error) -> Refusal) -> Result<()> {
    fetched.map_err(|error| if Refusal::within(&error).is_some() { error } else { refuse(error).into() })
}
