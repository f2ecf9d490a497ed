//! Requests to the Proxmox API, and the tasks that they start.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use project::ProxmoxProvider;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use system::{Probe, wait_until};
use url::{Url, form_urlencoded};

use super::failure::{Cause, Failure, retrying};

/// Long enough to download or import an image over a slow link.
const TASK_LIMIT: Duration = Duration::from_secs(3600);
/// How long a host may be silent about a task before we stop asking.
const SILENCE_LIMIT: Duration = Duration::from_secs(120);
/// The kinds of task that hullwright starts.
const OUR_TASKS: [&str; 10] =
    ["download", "imgcopy", "imgdel", "qmconfig", "qmcreate", "qmdestroy", "qmshutdown", "qmstart", "qmstop", "resize"];

pub(super) type Parameters<'a> = &'a [(&'a str, &'a str)];

#[derive(Deserialize)]
struct Reply<T> {
    data: T,
}

#[derive(Deserialize)]
struct Task {
    upid: String,
    /// Absent while it runs.
    exitstatus: Option<String>,
}

pub(super) struct Api {
    client: reqwest::Client,
    url: Url,
    authorization: HeaderValue,
    /// `USER@REALM!NAME`, which is no secret.
    pub token_id: String,
}

/// `text` as one segment of a path.
pub(super) fn segment(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

fn split(token: &str) -> Option<(&str, &str)> {
    let token = token.trim_start_matches('\u{feff}').trim().trim_start_matches("PVEAPIToken=");
    let (id, secret) = token.rsplit_once('=')?;
    (id.contains('@') && id.contains('!') && !secret.is_empty()).then_some((id, secret))
}

impl Api {
    pub fn new(settings: &ProxmoxProvider, token: &str, root: &Path) -> Result<Self> {
        let (token_id, secret) = split(token).context("the token is not of the form USER@REALM!NAME=SECRET")?;
        engine::secrets::register(secret);
        let mut authorization = HeaderValue::from_str(&format!("PVEAPIToken={token_id}={secret}"))?;
        authorization.set_sensitive(true);
        let url = settings.api_url().context("`url` is not an https address")?;
        Ok(Self { client: super::tls::client(settings, &url, root)?, url, authorization, token_id: token_id.into() })
    }

    /// Reads, and tries again after a passing fault.
    pub async fn get<T: DeserializeOwned>(&self, path: &str, parameters: Parameters<'_>) -> Result<T> {
        retrying(async || self.get_once(path, parameters).await).await
    }

    pub async fn get_once<T: DeserializeOwned>(&self, path: &str, parameters: Parameters<'_>) -> Result<T> {
        self.send(self.request(Method::GET, path, parameters)).await
    }

    /// Asks once, and waits for the task that this starts, if any.
    pub async fn change(&self, method: Method, path: &str, parameters: Parameters<'_>) -> Result<()> {
        self.finish(self.request(method, path, parameters)).await
    }

    /// Stores an ISO image in the storage at `path`.
    pub async fn upload(&self, path: &str, name: &str, image: &[u8]) -> Result<()> {
        // The server reads the fields in this order, and needs the body's length, which a stream would not have.
        let form = Form::new()
            .text("content", "iso")
            .text("checksum-algorithm", "sha256")
            .text("checksum", engine::sha256(image))
            .part("filename", Part::bytes(image.to_vec()).file_name(name.to_owned()));
        self.finish(self.bare(Method::POST, &format!("{path}/upload")).multipart(form)).await
    }

    /// Waits for what this token began on `host` and nobody waited for. A VM shows no tags until its task has ended.
    pub async fn await_earlier_tasks(&self, host: &str) -> Result<()> {
        let tasks: Vec<Task> = self.get(&format!("/nodes/{host}/tasks"), &[("source", "active")]).await?;
        for Task { upid, .. } in &tasks {
            let fields: Vec<_> = upid.split(':').collect();
            if let [_, _, _, _, _, kind, _, user, ..] = fields[..]
                && OUR_TASKS.contains(&kind)
                && user == self.token_id
            {
                self.ending_of(upid).await?;
            }
        }
        Ok(())
    }

    fn bare(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).header(AUTHORIZATION, &self.authorization)
    }

    fn request(&self, method: Method, path: &str, parameters: Parameters<'_>) -> RequestBuilder {
        if matches!(method, Method::GET | Method::DELETE) {
            return self.bare(method, path).query(parameters);
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        self.bare(method, path).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let request = request.build()?;
        let what = format!("{} {}{}", request.method(), self.url.origin().ascii_serialization(), request.url().path());
        let answer = async {
            let response = programs::send(RequestBuilder::from_parts(self.client.clone(), request))
                .await
                .map_err(Failure::of_connection)?;
            let status = response.status();
            let body = response.bytes().await.map_err(Failure::of_connection)?;
            if !status.is_success() {
                return Err(Failure::of_response(status.as_u16(), &body));
            }
            let strange = |error| Failure::new(Cause::Refused, format!("this is not what Proxmox answers: {error}"));
            serde_json::from_slice::<Reply<T>>(&body).map_err(strange)
        };
        Ok(answer.await.context(what)?.data)
    }

    async fn finish(&self, request: RequestBuilder) -> Result<()> {
        let Some(upid) = self.send::<Option<String>>(request).await? else { return Ok(()) };
        match self.ending_of(&upid).await? {
            ending if ending == "OK" || ending.starts_with("WARNINGS") => Ok(()),
            ending => Err(Failure::said(&ending)).with_context(|| format!("the task {upid} failed")),
        }
    }

    async fn ending_of(&self, upid: &str) -> Result<String> {
        // An upload's task runs on the server that we talk to, whichever host it is for.
        let host = upid.split(':').nth(1).with_context(|| format!("`{upid}` is not the id of a task"))?;
        let path = format!("/nodes/{}/tasks/{}/status", segment(host), segment(upid));
        let ask = || async {
            match self.get_once::<Task>(&path, &[]).await {
                // A task that has only just begun may not be known yet.
                Err(error)
                    if Failure::cause_of(&error) == Cause::Refused
                        && !format!("{error:#}").contains("no such task") =>
                {
                    Err(error)
                }
                answer => Ok(Probe::of(answer)),
            }
        };
        wait_until(upid, TASK_LIMIT, || async {
            let task = wait_until(host, SILENCE_LIMIT, ask).await?;
            Ok(task.exitstatus.map_or_else(|| Probe::Waiting("it is still running".into()), Probe::Ready))
        })
        .await
    }
}
