//! Helm repositories: an `index.yaml`, and the archives that it lists.

use std::collections::HashMap;
use std::sync::Arc;

use model::json::Fields;
use serde_json::Value;
use url::Url;
use yaml::Node;

use super::credentials::helm_setting;
use super::http::{self, Login};
use super::oci::{self, Artifact};
use super::registry::Registries;
use crate::{Failure, Memo, Outcome, rule, versions};

/// Without its `digest`, which goes stale when a chart is packed anew. Neither Helm nor Flux compares it.
pub(crate) struct Listed {
    version: String,
    url: String,
}

/// For each repository, the versions of each chart.
pub(crate) type Indexes = Memo<Arc<HashMap<String, Vec<Listed>>>>;

/// The entry that `helm repo add` made for a URL, or for a name given as `@name` or `alias:name`.
fn known(repository: &str) -> Option<Value> {
    let text = std::fs::read_to_string(helm_setting("HELM_REPOSITORY_CONFIG", "repositories.yaml")?).ok()?;
    let alias = repository.strip_prefix('@').or(repository.strip_prefix("alias:"));
    let is_meant = |entry: &&Value| {
        entry["url"].text().map(|url| url.trim_end_matches('/')) == Some(repository)
            || (alias.is_some() && entry["name"].text() == alias)
    };
    yaml::parse_one(&text).ok()?.to_json()["repositories"].items().iter().find(is_meant).cloned()
}

/// The newest version of the chart `name` in `range`, and its archive.
pub(crate) async fn download(
    registries: &Registries,
    indexes: &Indexes,
    repository: &str,
    name: &str,
    range: &str,
) -> Outcome<(String, Vec<u8>)> {
    let (http, entry) = (&registries.http, known(repository).unwrap_or_default());
    let repository = entry["url"].text().unwrap_or(repository).trim_end_matches('/');
    let login: Option<Login> =
        entry["username"].scalar().zip(entry["password"].scalar()).filter(|(user, _)| !user.is_empty());
    let (address, shown) = (format!("{repository}/index.yaml"), http::shown(repository));
    let read = async { parse(&http.download(&address, login.as_ref()).await?, &shown).map(Arc::new) };
    let index = indexes.once(address.clone(), read).await?;
    let Some(listed) = index.get(name) else {
        let failure = Failure::broken(rule::MISSING_SOURCE, format!("{shown} has no chart `{name}`"));
        return Err(match engine::closest(name, index.keys().map(String::as_str)) {
            Some(near) => failure.hint(format!("did you mean `{near}`?")),
            None => failure,
        });
    };
    let version =
        versions::choose(range, listed.iter().map(|listed| listed.version.as_str()), &format!("the chart {name}"))?;
    let chart = listed.iter().find(|listed| listed.version == version);
    let base = Url::parse(&address).ok();
    let Some(url) = chart.and_then(|chart| base.as_ref()?.join(&chart.url).ok()) else {
        return Err(Failure::broken(rule::MISSING_SOURCE, format!("{shown} lists no address for {name} {version}")));
    };
    if url.scheme() == "oci" {
        let artifact = Artifact::at(url.as_str(), Some(version));
        let pin = oci::resolve(registries, &artifact).await?;
        return Ok((version.to_owned(), oci::layer(registries, &artifact, &pin.digest).await?));
    }
    // An index may point anywhere, and the password is for the repository alone.
    let is_same_host = base.is_some_and(|base| base.origin() == url.origin());
    let login = login.filter(|_| is_same_host || entry["pass_credentials_all"].is_true());
    Ok((version.to_owned(), http.download(url.as_str(), login.as_ref()).await?))
}

fn parse(bytes: &[u8], repository: &str) -> Outcome<HashMap<String, Vec<Listed>>> {
    let not_one =
        |cause: String| Failure::broken(rule::MISSING_SOURCE, format!("{repository} is no Helm repository: {cause}"));
    let index =
        yaml::parse_one(&String::from_utf8_lossy(bytes)).map_err(|error| not_one(format!("index.yaml, {error}")))?;
    let charts = index.get("entries").ok_or_else(|| not_one("its index.yaml has no `entries`".to_owned()))?;
    let listed = |chart: &Node| {
        let text = |key| chart.get(key).and_then(Node::text).filter(|text| !text.is_empty()).map(str::to_owned);
        Some(Listed { version: text("version")?, url: chart.get("urls")?.items().first()?.text()?.to_owned() })
    };
    let versions = |chart: &Node| chart.items().iter().filter_map(listed).collect();
    Ok(charts.entries().iter().map(|entry| (entry.key.text.clone(), versions(&entry.value))).collect())
}
