//! What `doctor` says on a host for which programs cannot be had.

use engine::Events;
use programs::{Programs, Settings};
use project::Project;

use crate::support::Sandbox;

#[test]
fn doctor_names_a_program_that_has_no_build_and_the_way_out() {
    let sandbox = Sandbox::new();
    let text = "{version: 1, name: lab, kubernetes: {version: 1.99.0}}";
    let project = Project::parse(sandbox.root().to_owned(), text, &Default::default()).unwrap();
    let missing = |platform| {
        let settings = Settings { cache: sandbox.path("cache"), ..Settings::from_env(true).unwrap() };
        let programs = Programs::new(settings, Events::default()).on_platform(platform);
        let findings = orchestrator::doctor::diagnose(&project, &programs).unwrap().findings;
        findings.into_iter().filter(|finding| finding.rule == "missing-program").collect::<Vec<_>>()
    };
    assert!(missing("linux-64").is_empty());
    let on_a_mac = missing("osx-arm64");
    let server = on_a_mac.iter().find(|finding| finding.message.contains("kube-apiserver 1.99.0 for osx-arm64"));
    assert!(server.unwrap().hint.as_ref().unwrap().contains("HULLWRIGHT_KUBE_APISERVER"));
    assert!(!on_a_mac.iter().any(|finding| finding.is_error() || finding.message.contains("kubectl")));
}
