//! The add-ons with their real pods, from the charts and images in `HULLWRIGHT_TEST_ADDONS`.

mod addons;
mod gateway;
mod handover;

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::support::Run;

const REPOSITORY: &str = "http://192.0.2.1:8000/cgi-bin/git/lab.git";

fn folder() -> PathBuf {
    std::env::var_os("HULLWRIGHT_TEST_ADDONS").expect("HULLWRIGHT_TEST_ADDONS names a folder").into()
}

/// A host with a registry and a git server, which its nodes reach and nothing else.
struct Site(Lab);

impl Deref for Site {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.0
    }
}

impl Site {
    /// `project` is merged into a project of one control plane. The images of its add-ons are served.
    fn new(project: &Value) -> Self {
        let mut whole = json!({
            "version": 2,
            "name": "lab",
            "repository": REPOSITORY,
            "providers": {"local": {"type": "local", "egress": true}},
            "machines": {"control": {"role": "control-plane"}},
        });
        json_patch::merge(&mut whole, project);
        let (mut images, mut registries) = (Vec::new(), BTreeSet::new());
        for (name, addon) in whole["addons"].as_object_mut().unwrap() {
            if let Ok(text) = fs_err::read_to_string(folder().join(name).join("values.yaml")) {
                addon["values"] = yaml::parse_one(&text).unwrap().to_json();
            }
            let own = folder().join(name).join("images");
            let listed =
                Run::of(std::process::Command::new("find").arg(&own).args(["-name", "*.tar", "-printf", "%P\\n"]));
            for image in listed.exits(0).stdout.lines() {
                registries.extend(image.split('/').next().map(str::to_owned));
                images.push(own.join(image));
            }
        }
        let mirror = |registry: String| (registry.clone(), json!(format!("http://192.0.2.1:5000/v2/{registry}")));
        whole["kubernetes"]["mirrors"]["images"] = registries.into_iter().map(mirror).collect();

        let lab = Lab::new();
        Run::of(lab.call("bash").args(["-c", include_str!("serve.sh"), "serve.sh"]).args(images)).exits(0);
        lab.write("lab/hullwright.yaml", yaml::to_string(&whole).unwrap());
        Self(lab)
    }

    fn run(&self, args: &[&str]) -> Run {
        self.run_online(&[&["--offline"], args].concat())
    }

    /// The files below `web` stand for GitHub.
    fn run_online(&self, args: &[&str]) -> Run {
        let mut call = self.call(env!("CARGO_BIN_EXE_hullwright"));
        call.env("HULLWRIGHT_GITHUB_MIRROR", "http://192.0.2.1:8000").args(["-C", "lab", "--charts"]).arg(folder());
        Run::of(call.args(args))
    }

    /// Applies, and sees that nothing is left to do.
    #[track_caller]
    fn apply(&self) {
        self.run(&["apply", "--yes"]).exits(0);
        self.run(&["plan", "--exit-code"]).exits(0);
    }

    /// Commits the project and pushes it.
    fn push(&self) {
        self.shell(&format!(
            "cd lab
            [ -e .git ] || {{ git init --quiet --initial-branch=main; git remote add origin {REPOSITORY}; }}
            git add --all; git -c user.name=test -c user.email=test@example.com commit --quiet --message change
            git push --quiet --set-upstream origin main"
        ));
    }
}
