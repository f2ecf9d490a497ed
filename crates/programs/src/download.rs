//! Downloads that are checked against a digest.

use std::path::Path;

use anyhow::{Context, Result};
use engine::{Event, Events, Refusal};
use sha2::{Digest, Sha256, Sha512};
use tokio::io::AsyncWriteExt;

use crate::http::http_client;
use crate::retry::retrying;

/// Several times the largest program; a server that sends more is not sending that program.
const SIZE_LIMIT: u64 = 1 << 30;

/// The address without the password that a mirror's may carry.
fn shown(url: &str) -> String {
    url::Url::parse(url).map_or_else(
        |_| url.to_owned(),
        |mut url| {
            let _ = (url.set_username(""), url.set_password(None));
            url.into()
        },
    )
}

/// What `read` makes of the file at `url`.
async fn get<T, F: Future<Output = Result<T>>>(url: &str, read: impl Fn(reqwest::Response) -> F) -> Result<T> {
    let read = &read;
    let if_found = |response: reqwest::Response| async move {
        read(response.error_for_status().map_err(reqwest::Error::without_url)?).await
    };
    let outcome = retrying(http_client()?.get(url), |_| true, if_found).await;
    outcome.with_context(|| format!("cannot download {}", shown(url)))
}

/// The digest that is published at `url`.
pub(crate) async fn published_digest(url: &str) -> Result<String> {
    let text = get(url, |response| async { Ok(response.text().await?) }).await?;
    let digest = text.trim_start_matches('\u{feff}').split_whitespace().next().unwrap_or_default().to_lowercase();
    anyhow::ensure!(hex::decode(&digest).is_ok_and(|bytes| bytes.len() == 32), "{} holds no SHA-256", shown(url));
    Ok(digest)
}

/// Saves `url` as `file`, and refuses it unless it has the `digest`, a SHA-256 or a SHA-512.
pub(crate) async fn download(url: &str, digest: &str, file: &Path, name: &str, events: &Events) -> Result<()> {
    let bits = digest.len() * 4;
    let actual = match bits {
        512 => get(url, |response| save::<Sha512>(response, file, name, events)).await?,
        _ => get(url, |response| save::<Sha256>(response, file, name, events)).await?,
    };
    if actual != digest {
        return Err(Refusal::new(
            "corrupt-download",
            format!("the download of {} is corrupt: its SHA-{bits} is {actual}, not {digest}", shown(url)),
            "nothing of it was kept; try again, and if it stays wrong, check the mirror or proxy in between",
        )
        .into());
    }
    Ok(())
}

async fn save<Hasher: Digest>(
    mut response: reqwest::Response,
    file: &Path,
    name: &str,
    events: &Events,
) -> Result<String> {
    let mut out = fs_err::tokio::File::create(file).await?;
    let (mut hasher, mut received, total) = (Hasher::new(), 0, response.content_length());
    let report = |received, total| events.emit(&Event::Download { name: name.to_owned(), received, total });
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        report(received, total);
        received += chunk.len() as u64;
        anyhow::ensure!(received <= SIZE_LIMIT, "it is larger than {} MiB", SIZE_LIMIT >> 20);
        hasher.update(&chunk);
        out.write_all(&chunk).await?;
    }
    out.flush().await?;
    report(received, Some(received));
    Ok(hex::encode(hasher.finalize()))
}
