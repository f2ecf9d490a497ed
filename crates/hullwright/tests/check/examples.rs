//! The projects in `examples/` pass, and do what their README says.

use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use programs::{Program, Programs};

use crate::lab::{Lab, Report, place, text};
use crate::support::{Run, shared};

/// The warnings of an example, and what becomes of each of its units.
struct Outcome {
    warnings: &'static [&'static str],
    checked: &'static [&'static str],
    /// Those whose chart is upstream's.
    out_of_reach: &'static [&'static str],
}

const HOMELAB: Outcome = Outcome {
    warnings: &["encrypted Secret/login"],
    checked: &[
        "Kustomization/flux-system/database",
        "addon/flux-config",
        "addon/flux-setup",
        "addon/metallb-config",
        "addon/metallb-setup",
        "addon/proxmox-csi-setup",
        "playbook/prepare",
        "workload/home",
    ],
    out_of_reach: &["addon/cilium", "addon/flux", "addon/metallb", "addon/proxmox-csi"],
};

fn expected(example: &str) -> Outcome {
    let clean = |checked| Outcome { warnings: &[], checked, out_of_reach: &[] };
    match example {
        "any-backend" => clean(&[]),
        "argocd-override" => clean(&["Application/argocd/greeter", "workload/apps"]),
        "classroom" => clean(&["playbook/join", "workload/exercises"]),
        "flux-release" => Outcome {
            warnings: &["encrypted Secret/login", "unknown-values"],
            ..clean(&["HelmRelease/members/noticeboard", "Kustomization/flux-system/apps", "workload/home"])
        },
        "homelab" => HOMELAB,
        "local" => clean(&["workload/web"]),
        "managed-cluster" => clean(&["stack/cloud", "workload/site"]),
        "playbook" => clean(&["playbook/finish"]),
        _ => panic!("say here which units of examples/{example} are checked"),
    }
}

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

fn readme() -> String {
    fs_err::read_to_string(examples().join("README.md")).unwrap()
}

fn copy(folder: &Path, to: &Path) {
    Run::of(Command::new("cp").arg("-R").arg(folder.join(".")).arg(to)).exits(0);
}

/// A copy outside of git, where no base makes its units count as unchanged.
fn copy_of(example: &str) -> Lab {
    let lab = Lab::new();
    copy(&examples().join(example), &lab.files.path("after"));
    lab
}

/// The runs themselves are offline.
fn fetch(program: Program) -> PathBuf {
    tokio::runtime::Runtime::new().unwrap().block_on(Programs::from_env().unwrap().path(program)).unwrap()
}

#[track_caller]
fn check_with_trust(lab: &Lab, args: &[&str]) -> Report {
    Report(lab.run(&[&["-C", "after", "check", "--trust", "--format", "json"], args].concat()).exits(0).json())
}

fn units<'a>(report: &'a Report, status: &str) -> Vec<&'a str> {
    let units = report.list("units").iter().filter(|unit| unit["status"] == status);
    let mut ids: Vec<_> = units.map(|unit| text(&unit["id"])).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn every_example_passes() {
    fetch(Program::OpenTofu);
    let entries = fs_err::read_dir(examples()).unwrap().map(Result::unwrap);
    let names: Vec<_> = entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name()).collect();
    assert_eq!(names.len(), readme().matches("\n| [").count(), "the README has a row for each of {names:?}");
    for name in names.iter().map(|name| name.to_str().unwrap()) {
        let (report, expected) = (check_with_trust(&copy_of(name), &[]), expected(name));
        assert_eq!(units(&report, "checked"), expected.checked, "{name}");
        assert_eq!(units(&report, "not-checked"), expected.out_of_reach, "{name}");
        let (unrendered, others): (Vec<_>, Vec<_>) = report.found().into_iter().partition(|one| one == "not-rendered");
        assert_eq!(unrendered.len(), expected.out_of_reach.len(), "{name}");
        assert_eq!(others, expected.warnings, "{name}");
    }
}

#[test]
fn only_the_charts_own_value_overrides_its_variable() {
    let lab = copy_of("argocd-override");
    copy(&lab.files.path("after"), &lab.files.path("before"));
    let values = lab.files.read("before/values/greeter.yaml");
    lab.after("values/greeter.yaml", &format!("{values}  - {{name: SENDER, value: Ada}}\n"));
    assert_eq!(place(lab.check(1).finding("refused")), "values/greeter.yaml:4");
    lab.after("values/greeter.yaml", &format!("{values}sender: Ada\n"));
    let report = lab.check(0);
    assert_eq!((report.found(), units(&report, "checked")), (vec![], vec!["Application/argocd/greeter"]));
}

#[test]
#[ignore = "reads the shared corpus"]
fn shared_homelab_passes_with_its_addons_charts() {
    let (lab, corpus) = (copy_of("homelab"), shared().join("corpus"));
    // Flux's chart is not in the corpus. One with its real CRDs, which reads the add-on's one value, takes its place.
    lab.files.write("charts/flux2/Chart.yaml", "{apiVersion: v2, name: flux2, version: 2.18.3}");
    lab.files.write("charts/flux2/templates/NOTES.txt", "{{ .Values.crds.annotations }}");
    for (folder, to) in [
        ("charts/cilium", "charts/cilium"),
        ("charts/metallb", "charts/metallb"),
        ("charts/proxmox-csi-plugin", "charts/proxmox-csi-plugin"),
        ("manifests/flux-crds/kustomize-controller", "charts/flux2/crds"),
        ("manifests/flux-crds/source-controller", "charts/flux2/crds"),
    ] {
        copy(&corpus.join(folder), &lab.files.path(to));
    }
    let report = check_with_trust(&lab, &["--charts", lab.files.path("charts").to_str().unwrap()]);
    let mut all = [HOMELAB.checked, HOMELAB.out_of_reach].concat();
    all.sort_unstable();
    assert_eq!(units(&report, "checked"), all);
    assert_eq!(report.found(), HOMELAB.warnings);
    let unchecked = report.list("units").iter().flat_map(|unit| unit["unchecked"].as_array().unwrap());
    let behind_a_webhook = ["IPAddressPool/default", "L2Advertisement/default"];
    assert_eq!(unchecked.map(|entry| text(&entry["object"])).collect::<Vec<_>>(), behind_a_webhook);
}

mod pure {
    use super::*;

    #[test]
    fn the_readmes_commands_replace_the_key() {
        let (lab, sops, readme) = (copy_of("flux-release"), fetch(Program::Sops), readme());
        let commands = readme.split("```sh\n").find(|block| block.starts_with("age-keygen")).unwrap();
        let commands = commands.split("```").next().unwrap();
        let script = format!("sops() {{ \"$0\" \"$@\"; }}\n{commands}sops decrypt apps/login.sops.yaml");
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script]).arg(sops).current_dir(lab.files.path("after")).env("SOPS_AGE_KEY_FILE", "age.key");
        let secret = yaml::parse_one(&Run::of(&mut shell).exits(0).stdout).unwrap().to_json();
        let login = format!("/:member:{}\n", secret["stringData"]["password"].as_str().unwrap());
        let rendered = lab.run(&["-C", "after", "render", "noticeboard", "--trust", "--show-secrets"]);
        rendered.exits(0).says(&BASE64_STANDARD.encode(login));
    }
}
