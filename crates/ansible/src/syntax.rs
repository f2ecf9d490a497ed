//! `ansible-playbook --syntax-check`, and what its errors mean.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use engine::{Finding, Location, Severity};
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::call::Call;
use crate::inputs::{Inputs, ModuleUse};
use crate::{Inventory, Playbook, RULE};

const LIMIT: Duration = Duration::from_secs(300);
const NO_HOST: &str = "Could not match supplied host pattern, ignoring: ";

/// As ansible-core says it up to 2.18, and since.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)The error appears to be in '(.+)': line (\d+)|^Origin: (/.+?):(\d+)").expect("a valid pattern")
});
static UNKNOWN_MODULE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"couldn't resolve module/action '([^']+)'").expect("a valid pattern"));

impl Playbook<'_> {
    /// All that Ansible objects to without a host. This loads the repository's plugins, so it is for trusted ones.
    pub async fn check(&self) -> Result<Vec<Finding>> {
        if let Some(missing) = self.missing_file() {
            return Ok(vec![missing]);
        }
        let call = Call::new(self, &Inventory::planned(self.project), None)?;
        let (mut uses, probe) = (Inputs::of(self).collections, call.path("collections.yml"));
        let mut findings = Vec::new();
        // Ansible stops at its first error and skips what is included at run time, so a play of ours calls one module
        // of each collection, and loses the one that fails.
        loop {
            let tasks: Vec<_> = uses.values().map(|used| json!({&used.module: {}})).collect();
            // In plain JSON, Ansible would not say where an error is.
            fs_err::write(&probe, format!("---\n{}", json!([{"hosts": "localhost", "tasks": tasks}])))?;
            let checking = call.playbook().arg("--syntax-check").arg(&probe).arg(self.file());
            let output = checking.timeout(LIMIT).output().await?;
            if output.success() {
                findings.extend(self.unmatched(&output.stderr));
                break;
            }
            let error = SyntaxError::read(&output.stderr).unwrap_or_else(|| SyntaxError::plain(output.complaint()));
            let is_probed = error.place.as_ref().is_some_and(|(file, _)| file.ends_with("collections.yml"));
            let collection = error.module.as_deref().and_then(collection_of).filter(|_| is_probed);
            match collection.and_then(|collection| uses.remove(collection)) {
                Some(used) => findings.push(not_installed(used)),
                None => {
                    let finding = self.explain(error, &call).await;
                    findings.retain(|probed| probed.message != finding.message);
                    findings.push(finding);
                    break;
                }
            }
        }
        findings.sort_by_key(|finding| (finding.file.clone(), finding.line));
        Ok(findings.into_iter().map(|finding| finding.unit(self.id())).collect())
    }

    /// Only warnings, because an earlier play may make the group.
    fn unmatched(&self, messages: &str) -> Vec<Finding> {
        let groups: Vec<_> = self.project.spec.machines.keys().map(String::as_str).collect();
        let warn = |pattern: &str| {
            let message = format!("`{pattern}` is no machine, pool or role; a play that matches no host fails");
            let hint = match engine::closest(pattern, groups.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the groups are: {}", [&groups[..], &["control_plane", "worker"]].concat().join(", ")),
            };
            let text = fs_err::read_to_string(self.file()).unwrap_or_default();
            let line = text.lines().position(|line| line.contains("hosts:") && line.contains(pattern));
            let place = line.map_or_else(|| self.place(), |line| Location::new(self.relative(&self.file()), line + 1));
            Finding::warning(RULE, message).hint(hint).at(place)
        };
        // Ansible folds its warnings.
        let patterns = messages.replace('\n', " ");
        patterns.split(NO_HOST).skip(1).filter_map(|rest| rest.split_whitespace().next()).map(warn).collect()
    }

    async fn explain(&self, error: SyntaxError, call: &Call) -> Finding {
        let SyntaxError { message, module, place } = error;
        let place = place.map_or_else(
            || self.place(),
            |(file, line)| {
                let line = module.as_ref().and_then(|module| line_of_key(&file, line, module)).unwrap_or(line);
                Location::new(self.relative(&file), line)
            },
        );
        let Some(module) = module else { return Finding::error(RULE, message).at(place) };
        if collection_of(&module).is_some_and(|collection| collection != "ansible.builtin") {
            return not_installed(ModuleUse { module, place, is_certain: true });
        }
        let hint = match nearest_builtin(call, module.trim_start_matches("ansible.builtin.")).await {
            Some(near) => format!("did you mean `ansible.builtin.{near}`?"),
            None => "check its spelling; if it is from a collection, install that with `ansible-galaxy`".to_owned(),
        };
        Finding::error(RULE, format!("`{module}` is no Ansible module, so no task would run")).hint(hint).at(place)
    }
}

/// Ansible's first error.
#[derive(Debug, PartialEq)]
struct SyntaxError {
    message: String,
    module: Option<String>,
    place: Option<(PathBuf, usize)>,
}

impl SyntaxError {
    fn plain(message: String) -> Self {
        Self { message, module: None, place: None }
    }

    fn read(messages: &str) -> Option<Self> {
        let (_, error) = messages.split_once("ERROR! ").or_else(|| messages.split_once("[ERROR]: "))?;
        let found = PLACE.captures(error);
        let place = found.as_ref().and_then(|found| {
            let (file, line) = (found.get(1).or(found.get(3))?, found.get(2).or(found.get(4))?);
            Some((file.as_str().into(), line.as_str().parse().ok()?))
        });
        // What follows the place quotes the file, which may hold secrets.
        let message = &error[..found.map_or(error.len(), |found| found.get_match().start())];
        let message = message.rsplit("Syntax Error while loading YAML.").next().unwrap_or(message);
        Some(Self {
            message: message.split_whitespace().collect::<Vec<_>>().join(" "),
            module: UNKNOWN_MODULE.captures(error).map(|found| found[1].to_owned()),
            place,
        })
    }
}

fn collection_of(module: &str) -> Option<&str> {
    module.match_indices('.').nth(1).map(|(end, _)| &module[..end])
}

fn not_installed(ModuleUse { module, place, is_certain }: ModuleUse) -> Finding {
    let collection = collection_of(&module).unwrap_or(&module);
    let message = format!("the collection `{collection}` is not installed, or has no module `{module}`");
    let finding = Finding::new(if is_certain { Severity::Error } else { Severity::Warning }, RULE, message);
    finding.hint(format!("ansible-galaxy collection install {collection}")).at(place)
}

/// Ansible points at a task's first line, which mostly has its name.
fn line_of_key(file: &Path, task_line: usize, key: &str) -> Option<usize> {
    let text = fs_err::read_to_string(file).ok()?;
    let has_key = |line: &str| line.trim_start_matches([' ', '-']).starts_with(&format!("{key}:"));
    Some(task_line + text.lines().skip(task_line.saturating_sub(1)).position(has_key)?)
}

async fn nearest_builtin(call: &Call, typed: &str) -> Option<String> {
    let list = call.sibling("ansible-doc").args(["--type=module", "--list", "--json", "ansible.builtin"]);
    let modules: Map<String, Value> = serde_json::from_str(&list.timeout(LIMIT).run().await.ok()?).ok()?;
    engine::closest(typed, modules.keys().map(|name| name.trim_start_matches("ansible.builtin."))).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_old_and_new_wording_alike() {
        let old = "ERROR! couldn't resolve module/action 'x'.\n\nThe error appears to be in '/p/a b.yml': line 12, column 7, but\n\n  password: 1";
        let new =
            "[WARNING]: w\n[ERROR]: couldn't resolve module/action 'x'.\nOrigin: /p/a b.yml:12:7\n\n12 password: 1";
        let expected = SyntaxError {
            message: "couldn't resolve module/action 'x'.".to_owned(),
            module: Some("x".to_owned()),
            place: Some(("/p/a b.yml".into(), 12)),
        };
        assert_eq!(SyntaxError::read(old).as_ref(), Some(&expected));
        assert_eq!(SyntaxError::read(new), Some(expected));
    }
}
