//! Seeded changes to one unit with a few objects, which mix the settings and marks that decide what is deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

use super::files::Shapes;
use super::{Case, Controller, Files};

const GROUP: &str = "generated";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Kustomization,
    HelmRelease,
    Application,
}

const SEEDS: [(Controller, Kind, Range<u64>); 4] = [
    (Controller::Flux27, Kind::Kustomization, 0..300),
    (Controller::Flux27, Kind::HelmRelease, 1000..1090),
    (Controller::Flux28, Kind::HelmRelease, 2000..2110),
    (Controller::ArgoCd, Kind::Application, 3000..3084),
];

pub fn all(shapes: &Shapes) -> Vec<Case> {
    let case = |controller, kind, seed| {
        let mut random = Rng::with_seed(seed);
        let before = Repository::draw(kind, &mut random);
        let after = before.changed(&mut random);
        let [before, after] = [before, after].map(|side| shapes.edit(&Files::new(), &side.edits()));
        Case::new(controller, GROUP, &format!("{seed:04}"), before, after)
    };
    let drawn =
        SEEDS.into_iter().flat_map(|(controller, kind, seeds)| seeds.map(move |seed| case(controller, kind, seed)));
    // Two seeds may draw the same change, which counts once.
    let mut seen = BTreeSet::new();
    drawn.filter(|case| seen.insert((case.controller, case.digest()))).collect()
}

/// As `u32`, which draws the same on every platform.
fn pick<T: Clone>(random: &mut Rng, all: &[T]) -> T {
    all[random.u32(..all.len() as u32) as usize].clone()
}

impl Kind {
    /// Merge patches for the unit.
    fn settings(self) -> Vec<Value> {
        let option = |name: &str| json!({"spec": {"syncPolicy": {"syncOptions": [name]}}});
        let finalizer = |name: &str| json!({"metadata": {"finalizers": [name]}});
        match self {
            Self::Kustomization => vec![
                json!({"spec": {"prune": false}}),
                json!({"spec": {"force": true}}),
                json!({"spec": {"deletionPolicy": "Orphan"}}),
                json!({"spec": {"deletionPolicy": "Delete"}}),
                json!({"spec": {"namePrefix": "pre-"}}),
                json!({"spec": {"commonMetadata": {"labels": {"team": "shop"}}}}),
                json!({"spec": {"commonMetadata": {"annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}}}}),
            ],
            Self::HelmRelease => vec![
                json!({"spec": {"releaseName": "other"}}),
                json!({"spec": {"commonMetadata": {"labels": {"team": "shop"}}}}),
                json!({"spec": {"upgrade": {"cleanupOnFail": true}}}),
                json!({"spec": {"upgrade": {"remediation": {"remediateLastFailure": true}}}}),
                json!({"spec": {"driftDetection": {"mode": "enabled"}}}),
                json!({"spec": {"uninstall": {"deletionPropagation": "foreground"}}}),
            ],
            Self::Application => vec![
                json!({"spec": {"syncPolicy": {"automated": {"prune": false}}}}),
                json!({"spec": {"syncPolicy": {"automated": {"allowEmpty": true}}}}),
                finalizer("resources-finalizer.argocd.argoproj.io"),
                finalizer("resources-finalizer.argocd.argoproj.io/background"),
                option("ServerSideApply=true"),
                option("ApplyOutOfSyncOnly=true"),
                option("PruneLast=true"),
            ],
        }
    }

    /// Annotations for an object.
    fn marks(self) -> Vec<Value> {
        let flux = |key: &str, value: &str| json!({format!("kustomize.toolkit.fluxcd.io/{key}"): value});
        let argo = |options: &str| json!({"argocd.argoproj.io/sync-options": options});
        let keep = json!({"helm.sh/resource-policy": "keep"});
        match self {
            Self::Kustomization => vec![
                flux("prune", "disabled"),
                flux("reconcile", "disabled"),
                flux("ssa", "Ignore"),
                flux("ssa", "IfNotPresent"),
                flux("force", "enabled"),
                keep,
            ],
            Self::HelmRelease => vec![keep.clone(), keep, flux("prune", "disabled")],
            Self::Application => vec![
                argo("Prune=false"),
                argo("Delete=false"),
                argo("Replace=true"),
                argo("Force=true,Replace=true"),
                argo("ServerSideApply=true"),
                keep,
            ],
        }
    }
}

#[derive(Clone)]
struct Object {
    /// A merge patch on a shape.
    body: Value,
    /// What may be changed in it. The server refuses some of these.
    changes: Vec<Value>,
}

impl Object {
    fn draw(kind: Kind, random: &mut Rng) -> Self {
        let label = json!({"metadata": {"labels": {"tier": "back"}}});
        let data = json!({"data": {"word": null, "other": "dHdv"}});
        let port = json!({"spec": {"ports": [{"port": 81}]}});
        let all = [
            (json!({"like": "note"}), data.clone()),
            (json!({"like": "note", "immutable": true}), data.clone()),
            (json!({"like": "secret"}), data),
            (json!({"like": "claim"}), json!({"spec": {"storageClassName": "fast"}})),
            (json!({"like": "service"}), port),
        ];
        let (body, change) = pick(random, &all);
        let mut object = Self { body, changes: vec![label, change.clone(), change] };
        if random.bool() {
            object.mark(pick(random, &kind.marks()));
        }
        object
    }

    fn mark(&mut self, annotations: Value) {
        self.body["metadata"]["annotations"] = annotations;
    }
}

#[derive(Clone)]
struct Repository {
    kind: Kind,
    /// A merge patch on its shape; none once the unit is removed.
    unit: Option<Value>,
    objects: BTreeMap<String, Object>,
    chart_version: &'static str,
}

impl Repository {
    fn draw(kind: Kind, random: &mut Rng) -> Self {
        let mut unit = json!({});
        for _ in 0..random.u32(0..=2) {
            json_patch::merge(&mut unit, &pick(random, &kind.settings()));
        }
        let names = ["a", "b", "c"].into_iter().take(random.u32(1..=3) as usize);
        let objects = names.map(|name| (name.to_owned(), Object::draw(kind, random))).collect();
        Self { kind, unit: Some(unit), objects, chart_version: "1.0.0" }
    }

    /// Either the unit changes or its files do: with both, a controller may see them in either order.
    fn changed(&self, random: &mut Rng) -> Self {
        let mut next = self.clone();
        match random.u32(..10) {
            0..=1 => next.unit = None,
            2 => json_patch::merge(next.unit.as_mut().unwrap(), &pick(random, &self.kind.settings())),
            _ => {
                next.chart_version = "1.0.1";
                for step in 0..random.u32(1..=2) {
                    next.change_an_object(&format!("new{step}"), random);
                }
            }
        }
        next
    }

    fn change_an_object(&mut self, new_name: &str, random: &mut Rng) {
        let names: Vec<_> = self.objects.keys().cloned().collect();
        if names.is_empty() || random.u32(..6) == 0 {
            self.objects.insert(new_name.to_owned(), Object::draw(self.kind, random));
            return;
        }
        let mut name = pick(random, &names);
        let mut object = self.objects.remove(&name).unwrap();
        match random.u32(..8) {
            0..=2 => return,
            3 => name = new_name.to_owned(),
            4 if object.body["metadata"]["annotations"].is_object() => object.mark(Value::Null),
            4 => object.mark(pick(random, &self.kind.marks())),
            _ => overlay(&mut object.body, &pick(random, &object.changes)),
        }
        self.objects.insert(name, object);
    }

    fn edits(&self) -> Value {
        let (shape, folder) = match self.kind {
            Kind::Kustomization => ("kustomization", "app"),
            Kind::HelmRelease => ("release", "chart/templates"),
            Kind::Application => ("application", "app"),
        };
        // git keeps no empty folder.
        let mut edits = json!({"entry/namespace.yaml": {"like": "namespace"}, format!("{folder}/_keep.txt"): ""});
        if self.kind == Kind::HelmRelease {
            edits["chart/Chart.yaml"] = json!({"like": "chart", "version": self.chart_version});
        }
        if let Some(unit) = &self.unit {
            edits["entry/unit.yaml"] = unit.clone();
            edits["entry/unit.yaml"]["like"] = shape.into();
        }
        for (name, object) in &self.objects {
            let file = &mut edits[format!("{folder}/{name}.yaml")];
            *file = object.body.clone();
            file["metadata"]["name"] = name.as_str().into();
        }
        edits
    }
}

/// Joins two merge patches. Merging them would drop the nulls.
fn overlay(patch: &mut Value, later: &Value) {
    match later.as_object() {
        Some(entries) => entries.iter().for_each(|(key, value)| overlay(&mut patch[key], value)),
        None => *patch = later.clone(),
    }
}
