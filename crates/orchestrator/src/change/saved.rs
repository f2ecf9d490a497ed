//! A plan in a file, to be reviewed and then applied.
//!
//! The file holds no content, as that has secrets. `apply` plans again, and goes on only if the new plan and all that it
//! rests on have the file's digests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use engine::secrets::redact;
use engine::{Action, Finding, Refusal};
use model::{Maintenance, Step};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Change;
use super::basis::{Basis, VALUES, work_of};
use crate::environment::{Environment, PlanKey};

const RULE: &str = "saved-plan";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const FORMAT: u32 = 1;
const PLAN_AGAIN: &str = "nothing was changed; run `plan --out` again, and review the new plan";
const MOST_FINDINGS: usize = 10;

/// What `plan --out` writes.
#[derive(Debug, Serialize, Deserialize)]
pub struct SavedPlan {
    hullwright: String,
    format: u32,
    project: String,
    environment: String,
    cluster: Option<String>,
    /// What it was asked for besides the project.
    pub maintenance: Maintenance,
    /// Those that do something.
    steps: Vec<SavedStep>,
    digests: Basis,
    /// Tells which key the digests have.
    key: String,
}

/// It has no reason: that may name a generated Secret, whose name ends in a digest of its content.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct SavedStep {
    id: String,
    action: Action,
    destructive: bool,
    digest: String,
}

fn refusal(message: String, hint: &str) -> Refusal {
    Refusal::new(RULE, message, hint)
}

/// What is said of each name whose digest is not the same in both.
fn differences(then: &BTreeMap<String, String>, now: &BTreeMap<String, String>) -> Vec<String> {
    let word = |name: &String| match (then.get(name), now.get(name)) {
        (None, _) => Some(format!("{name} is new")),
        (_, None) => Some(format!("{name} is gone")),
        (then, now) => (then != now).then(|| format!("{name} has changed")),
    };
    BTreeSet::from_iter(then.keys().chain(now.keys())).into_iter().filter_map(word).collect()
}

impl SavedPlan {
    /// Refuses a `file` that is damaged, or from another version.
    pub fn read(file: &Path) -> Result<Self, Refusal> {
        let hint = "give `apply` a file that `plan --out` wrote";
        let text = fs_err::read(file).map_err(|error| refusal(format!("cannot read the plan: {error}"), hint))?;
        Self::parse(&text).map_err(|why| refusal(format!("{} {why}", file.display()), PLAN_AGAIN))
    }

    fn parse(text: &[u8]) -> Result<Self, String> {
        let damaged = |error: serde_json::Error| format!("is damaged, or is no saved plan: {error}");
        let mut document: serde_json::Map<String, Value> = serde_json::from_slice(text).map_err(damaged)?;
        let (Some(version), Some(format)) =
            (document.get("hullwright").and_then(Value::as_str), document.get("format"))
        else {
            return Err("is no saved plan".to_owned());
        };
        if version != VERSION || *format != FORMAT {
            return Err(format!(
                "is from hullwright {version} (format {format}), and this is {VERSION} (format {FORMAT})"
            ));
        }
        let checksum = document.shift_remove("checksum");
        let document = Value::from(document);
        if checksum != Some(engine::sha256(document.to_string()).into()) {
            return Err("is damaged, or was edited: its checksum does not match".to_owned());
        }
        serde_json::from_value(document).map_err(damaged)
    }

    fn text(&self) -> Result<String> {
        let mut document = serde_json::to_value(self)?;
        document["checksum"] = engine::sha256(document.to_string()).into();
        Ok(format!("{document:#}\n"))
    }

    /// Refuses an `environment` that it was not made for, or that lacks its key.
    pub fn require_for(&self, environment: &Environment) -> Result<()> {
        self.key_in(environment).map(drop)
    }

    fn key_in(&self, environment: &Environment) -> Result<PlanKey> {
        let (project, name) = (&environment.project.spec.name, &environment.project.environment);
        if self.project != *project {
            let message = format!("the plan is for the project `{}`, and this is `{project}`", self.project);
            return Err(refusal(message, "name that project's folder with -C").into());
        } else if self.environment != *name {
            let message = format!("the plan is for the environment `{}`, and this is `{name}`", self.environment);
            return Err(refusal(message, "give `apply` the --env that `plan` had").into());
        }
        environment.plan_key()?.filter(|key| key.digest("key") == self.key).ok_or_else(|| {
            let message = "the plan was saved with another key: from another state folder, or before a `destroy`";
            let hint = format!("plan again here, or give `plan` and `apply` the same {}", PlanKey::VARIABLE);
            refusal(message.to_owned(), &hint).into()
        })
    }

    /// What has moved on from this plan to the one that is made `now`. Causes come without their effects.
    fn changes_to(&self, now: &Self) -> Vec<String> {
        if self.cluster != now.cluster {
            return vec![match (&self.cluster, &now.cluster) {
                (None, _) => "a cluster has been made".to_owned(),
                (_, None) => "the cluster is gone".to_owned(),
                _ => "this is another cluster".to_owned(),
            }];
        }
        let mut files = differences(&self.digests.files, &now.digests.files);
        if files.iter().any(|line| line.starts_with(project::FILE_NAME)) {
            files.retain(|line| !line.starts_with(VALUES));
        }
        let steps = |plan: &Self| {
            plan.steps.iter().map(|step| (format!("the step {}", step.id), format!("{step:?}"))).collect()
        };
        let all =
            [files, differences(&self.digests.cluster, &now.digests.cluster), differences(&steps(self), &steps(now))];
        all.into_iter().find(|lines| !lines.is_empty()).unwrap_or_default()
    }
}

impl Change<'_> {
    async fn saved(&self, key: &PlanKey) -> Result<SavedPlan> {
        let step = |step: &Step| {
            let (action, destructive, digest) = (step.action, step.is_destructive(), key.digest(&work_of(step)?));
            anyhow::Ok(SavedStep { id: redact(&step.id), action, destructive, digest })
        };
        let seal = |texts: BTreeMap<String, String>| {
            texts.iter().map(|(name, text)| (redact(name), key.digest(text))).collect()
        };
        let (Basis { files, cluster }, environment) = (self.basis()?, self.environment());
        Ok(SavedPlan {
            hullwright: VERSION.to_owned(),
            format: FORMAT,
            project: environment.project.spec.name.clone(),
            environment: environment.project.environment.clone(),
            cluster: environment.cluster_identity().await?.map(|identity| key.digest(identity)),
            maintenance: self.seen.maintenance.clone(),
            steps: self.plan.changes().map(step).collect::<Result<_>>()?,
            digests: Basis { files: seal(files), cluster: seal(cluster) },
            key: key.digest("key"),
        })
    }

    /// Writes it to `file`.
    pub async fn save(&self, file: &Path) -> Result<()> {
        Ok(fs_err::write(file, self.saved(&self.opened.ensure_plan_key()?).await?.text()?)?)
    }

    /// Refuses unless it is the plan that was `saved`, and rests on the same files and the same cluster.
    pub async fn require_same_as(&self, saved: &SavedPlan) -> Result<()> {
        let mut changes = saved.changes_to(&self.saved(&saved.key_in(self.opened)?).await?);
        if changes.len() > MOST_FINDINGS {
            let more = changes.drain(MOST_FINDINGS - 1..).count();
            changes.push(format!("{more} more things have changed"));
        }
        let finding = |what: &String| Finding::error(RULE, format!("the saved plan is stale: {what}"));
        let mut findings: Vec<_> = changes.iter().map(finding).collect();
        findings.last_mut().into_iter().for_each(|last| last.hint = Some(PLAN_AGAIN.to_owned()));
        Ok(Refusal::unless_empty(findings)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cut_or_flipped_bit_makes_a_file_another_plan() {
        let step =
            SavedStep { id: "machine/a".into(), action: Action::Replace, destructive: true, digest: "5e".into() };
        let saved = SavedPlan {
            hullwright: VERSION.into(),
            format: FORMAT,
            project: "lab".into(),
            environment: "default".into(),
            cluster: None,
            maintenance: Maintenance { replace: ["a".to_owned()].into(), ..Maintenance::default() },
            steps: vec![step],
            digests: Basis::default(),
            key: "7a".into(),
        };
        let text = saved.text().unwrap();
        let read = |bytes: &[u8]| SavedPlan::parse(bytes).ok().map(|plan| plan.text().unwrap());
        assert_eq!(read(text.replace('\n', "\r\n").as_bytes()).as_ref(), Some(&text));
        for position in 0..text.trim_end().len() {
            let mut flipped = text.clone().into_bytes();
            flipped[position] ^= 1 << (position % 8);
            assert!(read(&flipped).is_none_or(|read| read == text), "at {position}");
            assert_eq!(read(&text.as_bytes()[..position]), None);
        }
    }
}
