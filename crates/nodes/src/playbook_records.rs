//! What a playbook last ran with. It is kept where the run had its effect, and is lost with that.

use std::time::Duration;

use ansible::Playbook;
use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::api::DeleteParams;
use model::PlaybookRecord;
use programs::{Host, Script};
use serde_json::json;

use crate::api::{Api, SYSTEM_NAMESPACE, gone_is_fine, plainly};
use crate::files;

const FOLDER: &str = "/etc/hullwright/playbooks";
const KEY: &str = "record";
const LIMIT: Duration = Duration::from_secs(60);

/// A place that keeps records.
pub enum RecordStore {
    /// A machine of ours.
    Machine(Box<Host>),
    /// A cluster that somebody else made, which other projects may use too.
    Cluster(Api),
}

impl RecordStore {
    /// The record of `playbook`.
    pub async fn read(&self, playbook: &Playbook<'_>) -> Result<Option<PlaybookRecord>> {
        match self {
            Self::Machine(host) => Ok(PlaybookRecord::on_machine(playbook.name(), &crate::facts::gather(host).await?)),
            Self::Cluster(api) => {
                let (secrets, name) = (api.system::<Secret>(), secret_name(playbook));
                let secret = api.persistently(|| secrets.get_opt(&name)).await.map_err(plainly)?;
                Ok(secret.and_then(|secret| PlaybookRecord::parse(&secret.data?.get(KEY)?.0)))
            }
        }
    }

    /// Keeps `record` for `playbook`.
    pub async fn write(&self, playbook: &Playbook<'_>, record: &PlaybookRecord) -> Result<()> {
        let text = serde_json::to_string(record)?;
        match self {
            Self::Machine(host) => {
                let script = Script::new(&[files::FUNCTIONS]).call("write_file", &[&file(playbook), "600", &text]);
                host.run("record the playbook's run", &script, LIMIT).await.map(drop)
            }
            Self::Cluster(api) => {
                let metadata = json!({"name": secret_name(playbook), "namespace": SYSTEM_NAMESPACE});
                api.apply(
                    &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {KEY: text}}),
                )
                .await
            }
        }
        .context("it ran, but that could not be recorded")
    }

    /// Drops the record of `playbook`, if there is one.
    pub async fn erase(&self, playbook: &Playbook<'_>) -> Result<()> {
        match self {
            Self::Machine(host) => {
                let script = Script::new(&[]).call("rm", &["-f", &file(playbook)]);
                host.run("forget the playbook's run", &script, LIMIT).await.map(drop)
            }
            Self::Cluster(api) => {
                let (secrets, name, at_once) = (api.system::<Secret>(), secret_name(playbook), DeleteParams::default());
                gone_is_fine(api.persistently(|| secrets.delete(&name, &at_once)).await)
            }
        }
    }
}

fn file(playbook: &Playbook<'_>) -> String {
    format!("{FOLDER}/{}.json", playbook.name())
}

fn secret_name(playbook: &Playbook<'_>) -> String {
    let (project, name) = (playbook.project(), playbook.name());
    format!("hullwright-playbook.{}.{}.{name}", project.spec.name, project.environment)
}

#[cfg(test)]
mod tests {
    use model::Fingerprint;

    /// What users' machines hold. Never edit it: a new format gets a migration, and a sample of its own.
    #[test]
    fn format_1_opens() {
        let digest = engine::digest(["5a17", "{}"]);
        let record = format!(r#"{{"format": 1, "files": "f", "salt": "5a17", "variables": "{digest}", "hosts": "h"}}"#);
        let now = Fingerprint { files: "f".to_owned(), variables: "{}".to_owned(), hosts: "other".to_owned() };
        assert_eq!(now.differences(&serde_json::from_str(&record).unwrap()), ["hosts"]);
    }
}
