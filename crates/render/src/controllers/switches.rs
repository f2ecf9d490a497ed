//! The feature gates and flags of the controllers that change what they render, as the repository sets them.

use std::collections::BTreeMap;

use model::json::Fields;
use regex::regex;
use serde_json::Value;

use super::Kind;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Switch {
    StrictSubstitution,
    Helm3Defaults,
    RetryOnFailure,
    NoChartDigest,
    NewFileGlobbing,
    HiddenDirectories,
}

const FLUX_GATES: [(&str, Switch); 4] = [
    ("StrictPostBuildSubstitutions", Switch::StrictSubstitution),
    ("UseHelm3Defaults", Switch::Helm3Defaults),
    ("DefaultToRetryOnFailure", Switch::RetryOnFailure),
    ("DisableChartDigestTracking", Switch::NoChartDigest),
];
const ARGOCD_PARAMETERS: [(&str, Switch); 2] = [
    ("applicationsetcontroller.enable.new.git.file.globbing", Switch::NewFileGlobbing),
    ("reposerver.include.hidden.directories", Switch::HiddenDirectories),
];

#[derive(Debug, Clone, Default)]
pub(crate) struct Switches(BTreeMap<Switch, bool>);

impl Switches {
    /// None if nothing sets it.
    pub fn get(&self, switch: Switch) -> Option<bool> {
        self.0.get(&switch).copied()
    }

    pub fn is_on(&self, switch: Switch) -> bool {
        self.get(switch) == Some(true)
    }

    /// Those that the controller of `kind` goes by.
    pub fn of_controller(&self, kind: Kind) -> Vec<(Switch, bool)> {
        let is_own = |switch: &Switch| match switch {
            Switch::StrictSubstitution => kind == Kind::Kustomization,
            Switch::Helm3Defaults | Switch::RetryOnFailure | Switch::NoChartDigest => kind == Kind::HelmRelease,
            Switch::NewFileGlobbing | Switch::HiddenDirectories => !kind.is_flux(),
        };
        self.0.iter().filter(|(switch, _)| is_own(switch)).map(|(switch, is_on)| (*switch, *is_on)).collect()
    }

    /// Notes those that `object` is the first to set, and says whether there are any.
    pub fn learn(&mut self, object: &Value) -> bool {
        let known = self.0.len();
        // Of one controller's arguments, the last counts.
        for (switch, is_on) in set_by(object).into_iter().rev() {
            self.0.entry(switch).or_insert(is_on);
        }
        self.0.len() > known
    }
}

fn set_by(object: &Value) -> Vec<(Switch, bool)> {
    let spec = &object["spec"];
    let arguments = match (object.text_at("/kind"), object.text_at("/metadata/name")) {
        ("FluxInstance", _) => &spec["kustomize"]["patches"],
        ("HelmRelease", _) => &spec["values"]["instance"]["kustomize"]["patches"],
        ("Deployment", "kustomize-controller" | "helm-controller") => &spec["template"]["spec"]["containers"],
        ("ConfigMap", "argocd-cmd-params-cm") => {
            let on = ARGOCD_PARAMETERS.into_iter().filter(|(key, _)| object["data"][key] == "true");
            return on.map(|(_, switch)| (switch, true)).collect();
        }
        _ => return Vec::new(),
    };
    let mut found = Vec::new();
    model::json::walk(arguments, &mut |_, part| {
        let lines = part.as_str().unwrap_or_default().lines().filter(|line| !line.trim_start().starts_with('#'));
        let lists = lines.flat_map(|line| regex!("--feature-gates=([A-Za-z0-9=,]+)").captures_iter(line));
        for list in lists {
            for (name, value) in list[1].split(',').filter_map(|gate| gate.split_once('=')) {
                let gate = FLUX_GATES.into_iter().find(|(known, _)| *known == name);
                found.extend(gate.map(|(_, switch)| (switch, value.eq_ignore_ascii_case("true") || value == "1")));
            }
        }
    });
    found
}
