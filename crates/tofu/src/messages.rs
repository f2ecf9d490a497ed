//! What tofu says while it works: one JSON object a line.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use engine::{Finding, Location, Progress, Severity};
use serde::Deserialize;

/// The rule of all findings that tofu itself reports.
pub(crate) const RULE: &str = "tofu";
/// How many of a failed provisioner's last lines are quoted.
const QUOTED_LINES: usize = 10;

/// A call of tofu that failed, with its diagnostics.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", engine::Refusal { findings: findings.clone() })]
pub struct Failure {
    /// At least one error, and any warnings.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Diagnostic {
    severity: String,
    summary: String,
    #[serde(default)]
    detail: String,
    address: Option<String>,
    range: Option<Range>,
}

#[derive(Debug, Deserialize)]
struct Range {
    filename: PathBuf,
    start: Position,
}

#[derive(Debug, Deserialize)]
struct Position {
    line: usize,
}

impl Diagnostic {
    /// As a finding, for a module in `folder` of the project at `root`.
    pub fn finding(&self, root: &Path, folder: &Path) -> Finding {
        let severity = if self.severity == "warning" { Severity::Warning } else { Severity::Error };
        let parts = [self.address.as_deref().unwrap_or_default(), self.summary.trim(), self.detail.trim()];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        let finding = Finding::new(severity, RULE, parts.join(": "));
        let Some(Range { filename, start }) = &self.range else { return finding };
        let file = without_dots(&folder.join(filename));
        match file.strip_prefix(without_dots(root)).unwrap_or(&file) {
            // Reports quote the line, and those of a variables file in the state folder hold secrets.
            file if file.components().any(|part| part.as_os_str() == ".hullwright") => finding,
            file => finding.at(Location::new(file, start.line)),
        }
    }
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part != Component::ParentDir || !plain.pop() {
            plain.push(part);
        }
        plain
    })
}

#[derive(Deserialize)]
struct Message {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(rename = "@level")]
    level: String,
    #[serde(rename = "@message")]
    text: String,
    diagnostic: Option<Diagnostic>,
    hook: Option<Hook>,
}

#[derive(Deserialize)]
struct Hook {
    resource: Resource,
    #[serde(default)]
    output: String,
}

#[derive(Deserialize)]
struct Resource {
    addr: String,
}

/// What one call has said so far.
#[derive(Default)]
pub(crate) struct Transcript {
    pub diagnostics: Vec<Diagnostic>,
    /// Under `on_failure = continue`, these come with no diagnostic and with exit status 0.
    pub failed_provisioners: Vec<Finding>,
    /// The addresses of their resources.
    pub unprovisioned: BTreeSet<String>,
    /// Errors that came as plain text.
    pub plain_errors: Vec<String>,
    provisioner_output: HashMap<String, Vec<String>>,
}

impl Transcript {
    pub fn read_line(&mut self, line: &str, progress: &Progress) {
        let Ok(Message { kind, level, text, diagnostic, hook }) = serde_json::from_str(line) else { return };
        match (kind.as_str(), diagnostic, hook) {
            (_, Some(diagnostic), _) => self.diagnostics.push(diagnostic),
            ("provision_start", _, Some(hook)) => drop(self.provisioner_output.remove(&hook.resource.addr)),
            ("provision_progress", _, Some(Hook { resource, output })) => {
                self.provisioner_output.entry(resource.addr).or_default().push(output);
            }
            ("provision_errored", _, Some(Hook { resource, .. })) => {
                let output = self.provisioner_output.remove(&resource.addr).unwrap_or_default();
                let end = output[output.len().saturating_sub(QUOTED_LINES)..].join("\n");
                let message = format!("a provisioner of {} failed:\n{end}", resource.addr);
                progress.say(&message);
                self.failed_provisioners.push(Finding::warning("provisioner-failed", message.trim_end()));
                self.unprovisioned.insert(resource.addr);
            }
            ("apply_start" | "apply_progress" | "apply_complete", ..) => progress.say(text),
            _ if level == "error" => self.plain_errors.push(text),
            _ => {}
        }
    }
}
