//! Questions about a change that only a server can answer. Unlike sources, the answers are not locked.

use std::time::Duration;

use model::json::Fields;
use programs::Programs;

use crate::remote::registry::Registries;
use crate::{Failure, Image, Outcome, cache, rule};

const FRESH: Duration = Duration::from_secs(7 * 24 * 3600);

/// Asks registries and GitHub, and keeps what they have for a week. What they lack is asked for again.
pub struct Lookups {
    programs: Programs,
    registries: Registries,
}

impl Lookups {
    /// With the cache and the settings of `programs`.
    pub fn new(programs: &Programs) -> Self {
        Self { programs: programs.clone(), registries: Registries::default() }
    }

    /// The file at `path` on GitHub, if it can be had.
    pub async fn published(&self, path: &str) -> Option<String> {
        let url = format!("{}/{path}", self.programs.github());
        let download =
            async { Ok(String::from_utf8_lossy(&self.registries.http.download(&url, None).await?).into_owned()) };
        self.cached(&url, download).await.ok()
    }

    /// The architectures for which `image` is built for Linux, or nothing if its registry says that it has no such image.
    pub async fn architectures(&self, image: &Image) -> Outcome<Option<Vec<String>>> {
        let url = format!("oci://{}/{}", image.host, image.name);
        let ask = async {
            let mut repository = self.registries.repository(&url, false)?;
            let manifest = repository.manifest_of(&image.reference).await?;
            let platforms = match manifest["manifests"].as_array() {
                Some(listed) => listed.iter().map(|one| one["platform"].clone()).collect(),
                None => {
                    let config = repository.blob(manifest.text_at("/config/digest")).await.unwrap_or_default();
                    vec![serde_json::from_slice(&config).unwrap_or_default()]
                }
            };
            let of_linux = platforms.iter().filter(|platform| platform["os"] == "linux");
            Ok(of_linux.map(|platform| platform.text_at("/architecture")).collect::<Vec<_>>().join(" "))
        };
        match self.cached(&format!("{url} {}", image.reference), ask).await {
            Err(failure) if failure.is(rule::MISSING_SOURCE) => Ok(None),
            answer => Ok(Some(answer?.split_whitespace().map(str::to_owned).collect())),
        }
    }

    async fn cached(&self, question: &str, ask: impl Future<Output = Outcome<String>>) -> Outcome<String> {
        let file = cache::folder(&self.programs, "answers").join(engine::sha256(question));
        let age = file.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        match programs::cache::read(&file) {
            Some(known) if self.programs.offline() || age.is_some_and(|age| age < FRESH) => Ok(known),
            _ if self.programs.offline() => Err(Failure::unknown("--offline forbids asking")),
            _ => ask.await.inspect(|answer| programs::cache::write(&file, answer)),
        }
    }
}
