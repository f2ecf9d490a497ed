//! The CRDs that `check.crds` names.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use engine::{Finding, Location, Refusal};
use model::{ObjectRef, kinds};
use project::Project;
use serde_json::Value;
use yaml::path;

use crate::rules::BAD_CRDS;

/// Refuses with every entry that cannot be read, or that holds no CRD.
pub(crate) fn read(project: &Project) -> Result<Vec<Value>, Refusal> {
    let (mut crds, mut faults) = (Vec::new(), Vec::new());
    for (index, entry) in project.spec.check.crds.iter().enumerate() {
        let fault =
            |message: String| Finding::error(BAD_CRDS, message).at(project.locate(&path!["check", "crds", index]));
        let count = (crds.len(), faults.len());
        let texts = files(&project.root, entry).and_then(|files| {
            files.into_iter().map(|file| Ok((checkout::read(project, &file)?, file))).collect::<Result<Vec<_>>>()
        });
        match texts {
            Ok(texts) => {
                for (text, file) in texts {
                    match yaml::parse_all(&text) {
                        Ok(documents) => crds.extend(
                            documents
                                .iter()
                                .map(yaml::Node::to_json)
                                .filter(|object| kinds::is_crd(&ObjectRef::of(object))),
                        ),
                        Err(error) => {
                            faults.push(Finding::error(BAD_CRDS, error.message).at(Location::new(file, error.line)))
                        }
                    }
                }
            }
            Err(error) => faults.push(fault(format!("cannot read {}: {error:#}", entry.display()))),
        }
        if count == (crds.len(), faults.len()) {
            faults.push(fault(format!("{} holds no CustomResourceDefinition", entry.display())));
        }
    }
    Refusal::unless_empty(faults).map(|()| crds)
}

/// `entry` itself, or the YAML and JSON files below it, relative to `root`.
fn files(root: &Path, entry: &Path) -> Result<Vec<PathBuf>> {
    ensure!(entry.is_relative(), "name it relative to the project");
    let mut files = Vec::new();
    for found in walkdir::WalkDir::new(root.join(entry)).sort_by_file_name() {
        let found = found?;
        let is_manifest = found.path().extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json");
        if !found.path().is_dir() && (is_manifest || found.depth() == 0) {
            files.push(found.path().strip_prefix(root)?.to_owned());
        }
    }
    Ok(files)
}
