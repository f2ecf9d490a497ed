//! The user's cloud-init file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use engine::{Finding, Location};
use project::Project;
use yaml::{Kind, path};

use super::{BOOTHOOK, CONFIG, TEMPLATE, archive_of, digest, history};

const RULE: &str = "userdata";
/// Keys that would lock hullwright out, each with what to do instead.
const RESERVED: [(&str, &str); 2] = [
    ("user", "name the account in the project file's `ssh.user`, or add others under `users`"),
    ("ssh_keys", "remove it; each machine gets a host key of its own, which is pinned before it boots"),
];

/// A pool's `userdata`, known to be something that cloud-init acts on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UserData {
    pub(super) text: String,
    /// From the project's folder.
    pub(crate) file: PathBuf,
    digest: Option<String>,
    /// The digests of whole texts that mean the same, which is what older machines carry.
    pub aliases: BTreeSet<String>,
}

/// What is wrong with the cloud-init files of the project's pools.
pub fn validate(project: &Project) -> Vec<Finding> {
    let mut findings: Vec<_> =
        project.spec.machines.keys().filter_map(|pool| UserData::of_pool(project, pool).err()).flatten().collect();
    findings.dedup();
    findings
}

impl UserData {
    /// The file that `pool` names, if it names one.
    pub fn of_pool(project: &Project, pool: &str) -> Result<Option<Self>, Vec<Finding>> {
        let Some(file) = project.spec.machines.get(pool).and_then(|pool| pool.userdata.as_ref()) else {
            return Ok(None);
        };
        match checkout::read(project, file) {
            Ok(text) => Self::parse(&text, file).map(Some),
            Err(error) => {
                let finding = Finding::error(RULE, format!("cannot read {}: {error:#}", file.display()));
                Err(vec![finding.at(project.locate(&path!["machines", pool, "userdata"]))])
            }
        }
    }

    fn parse(text: &str, file: &Path) -> Result<Self, Vec<Finding>> {
        // cloud-init would not know the first line behind a byte-order mark, nor the kernel a shebang before a CR.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let fault = |line, message: &str| Finding::error(RULE, message).at(Location::new(file, line));
        let faults = match text.trim_start().lines().next().unwrap_or_default().trim_end() {
            CONFIG => match yaml::parse_one(&text) {
                Err(error) => vec![fault(error.line, &format!("this is not valid YAML: {}", error.message))],
                Ok(config) if !config.is_null() && !matches!(config.kind, Kind::Mapping(_)) => {
                    vec![fault(config.line, "a cloud-config file is a mapping of module names to their settings")]
                }
                Ok(config) => RESERVED
                    .iter()
                    .filter(|(key, _)| config.get(key).is_some())
                    .map(|(key, hint)| {
                        fault(config.line_of(&path![*key]), &format!("`{key}` would lock hullwright out")).hint(hint)
                    })
                    .collect(),
            },
            TEMPLATE | BOOTHOOK => Vec::new(),
            script if script.starts_with("#!") => Vec::new(),
            _ => vec![
                fault(1, "cloud-init would ignore this file")
                    .hint("begin it with `#cloud-config`, or with `#!` for a script"),
            ],
        };
        if !faults.is_empty() {
            return Err(faults);
        }
        let text = format!("{}\n", text.trim());
        let (digest, aliases) = (digest::of_meaning(&text), [engine::sha256(&text)].into());
        Ok(Self { text, file: file.to_owned(), digest, aliases })
    }

    /// Differs whenever what cloud-init does with it may. None if that is nothing.
    pub fn digest(&self) -> Option<String> {
        self.digest.clone()
    }

    /// What it becomes in a machine's user data.
    pub(crate) fn archived(&self) -> String {
        archive_of([self.text.clone()].into_iter())
    }

    /// Whether `digest` is one of the older kind, of this file or of one that means the same.
    pub fn has_alias(&self, digest: &str) -> bool {
        self.aliases.contains(digest)
    }

    /// Looks in git's history for the texts behind the digests of the older kind among those that machines `carry`.
    pub async fn recall(&mut self, project: &Project, carry: impl IntoIterator<Item = &str>) {
        let mut unknown: BTreeSet<_> =
            carry.into_iter().filter(|digest| digest::is_of_text(digest) && !self.has_alias(digest)).collect();
        let Some(file) = project.root.join(&self.file).canonicalize().ok().filter(|_| !unknown.is_empty()) else {
            return;
        };
        // Without a history, the file counts as changed.
        for blob in history::versions(&file).await.unwrap_or_default() {
            let text = history::text(&file, &blob).await.unwrap_or_default();
            let Ok(earlier) = Self::parse(&text, &self.file) else { continue };
            unknown.retain(|digest| !earlier.has_alias(digest));
            if earlier.digest == self.digest {
                self.aliases.extend(earlier.aliases);
            }
            if unknown.is_empty() {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<UserData, Vec<Finding>> {
        UserData::parse(text, Path::new("worker.yaml"))
    }

    #[test]
    fn a_file_saved_on_windows_is_the_same_file() {
        let clean = parse("#cloud-config\nruncmd: [date]\n").unwrap();
        assert_eq!(parse("\u{feff}#cloud-config\r\nruncmd: [date]\r\n\r\n").unwrap(), clean);
    }

    #[test]
    fn faults_name_their_line() {
        for (text, line, cause) in [
            ("runcmd: [date]\n", 1, "would ignore"),
            ("#cloud-config\na: 1\n b: 2\n", 3, "not valid YAML"),
            ("#cloud-config\n\n- date\n", 3, "is a mapping"),
            ("#cloud-config\nruncmd: []\nuser: pi\n", 3, "lock hullwright out"),
        ] {
            let findings = parse(text).unwrap_err();
            assert_eq!(findings[0].line, Some(line), "{text}");
            assert!(findings[0].message.contains(cause), "{findings:?}");
        }
    }
}
