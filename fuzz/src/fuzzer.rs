//! One program for all targets. `FUZZ_TARGET` names the one to run.

#![no_main]

use std::sync::LazyLock;

use render::fuzzing;

static TARGET: LazyLock<fn(&str)> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
    "addresses" => fuzzing::addresses,
    "argocd-templates" => fuzzing::argocd_templates,
    "flux-variables" => fuzzing::flux_variables,
    "globs" => fuzzing::globs,
    "helm-set" => fuzzing::helm_set,
    "manifest-streams" => fuzzing::manifest_streams,
    "project-files" => fuzz::project_files,
    "quantities" => fuzz::quantities,
    "version-ranges" => fuzzing::version_ranges,
    "yaml-documents" => fuzz::yaml_documents,
    other => panic!("there is no target `{other}`"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(&String::from_utf8_lossy(bytes)));
