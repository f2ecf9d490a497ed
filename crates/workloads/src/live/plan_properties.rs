//! What holds for every plan, whichever way objects move between two `path` workloads.

use std::sync::{Arc, LazyLock};

use engine::{Action, Location};
use model::{KeepMarks, Object, ObjectRef, Plan, Pruning, Removal, Unit};
use project::{Project, Selection};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::inventory::{Entry, Record, Stage};
use super::observation::Seen;
use super::{Observation, Survey, plan};
use crate::Readiness;
use crate::deletions::{Applied, Fate, Held, decide};

const KINDS: [&str; 4] = ["PersistentVolumeClaim", "ConfigMap", "Secret", "Service"];

/// A rendered workload, whose id and objects the cases replace.
static MODEL: LazyLock<Unit> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    fs_err::write(folder.path().join("a.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}").unwrap();
    let text = "{version: 1, name: a, workloads: {a: {path: a.yaml}}}";
    let project = Project::parse(folder.path().canonicalize().unwrap(), text, &Selection::default()).unwrap();
    let settings =
        programs::Settings { cache: folder.path().join("cache"), ..programs::Settings::from_env(true).unwrap() };
    let (programs, options) = (programs::Programs::new(settings, Default::default()), Default::default());
    let render = render::render(&project, &programs, &options);
    tokio::runtime::Runtime::new().unwrap().block_on(render).unwrap().units.remove(0)
});

/// The units that hold anything, where `owners` gives the unit of each kind's one object.
fn units(owners: [Option<u8>; 4]) -> Vec<Unit> {
    let unit = |number: u8| {
        let kinds: Vec<_> = KINDS.into_iter().zip(owners).filter(|(_, owner)| *owner == Some(number)).collect();
        let object =
            |kind| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "x", "namespace": "default"}});
        let needs = (0..number).map(|earlier| format!("workload/{earlier}").into()).collect();
        let mut unit = Unit { id: format!("workload/{number}").into(), needs, ..MODEL.clone() };
        let content = unit.content.as_mut().unwrap();
        content.digest = format!("{kinds:?}");
        content.objects = kinds.iter().map(|(kind, _)| Object::new(object(kind), Location::new("a.yaml", 1))).collect();
        (!kinds.is_empty()).then_some(unit)
    };
    (0..2).filter_map(unit).collect()
}

/// A healthy cluster to which `applied` were applied, and in which hullwright made the objects that `made` says.
fn observation(applied: &[Unit], made: [bool; 4], wanted: &[Unit]) -> Observation {
    let record = |unit: &Unit| {
        let entry = |object: &Object| Entry {
            made: KINDS.into_iter().zip(made).any(|(kind, made)| made && object.value["kind"] == kind),
            ..Entry::new(unit, &object.value, ObjectRef::of(&object.value))
        };
        Record {
            id: unit.id.clone(),
            digest: unit.content.as_ref().unwrap().digest.clone(),
            applier: unit.applier.kind,
            stage: Stage::Healthy,
            needs: unit.needs.clone(),
            parent: None,
            removal: unit.pruning.removal.clone(),
            release: None,
            installed: None,
            release_adopted: false,
            objects: unit.objects().iter().map(entry).collect(),
        }
    };
    let seen = |object: &Object| {
        let (marks, holds_data) = (Default::default(), crate::deletions::holds_data(&object.value));
        (object.key(), Seen { uid: "uid".into(), readiness: Readiness::Ready, marks, holds_data, edits: Vec::new() })
    };
    let (records, objects) = (applied.iter().map(record), applied.iter().flat_map(Unit::objects).map(seen));
    let survey = Survey::new(records.collect(), objects.collect(), wanted, Default::default(), Default::default());
    Observation { survey: Arc::new(survey), ..Observation::default() }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn deletes_exactly_what_it_made_and_nobody_wants(
        before in prop::array::uniform4(prop::option::of(0..2u8)),
        after in prop::array::uniform4(prop::option::of(0..2u8)),
        made in any::<[bool; 4]>(),
    ) {
        let (applied, wanted) = (units(before), units(after));
        let steps = Plan::new(plan(&wanted, Some(&observation(&applied, made, &wanted)))).unwrap().steps().to_vec();
        let goes = |index: usize| before[index].is_some() && after[index].is_none() && made[index];
        for (index, kind) in KINDS.into_iter().enumerate() {
            let deleted = |reason: &str| reason.split_once("deletes ").is_some_and(|(_, list)| list.contains(kind));
            prop_assert_eq!(steps.iter().any(|step| deleted(&step.reason)), goes(index));
        }
        prop_assert_eq!(steps.iter().any(|step| step.is_destructive()), goes(0));
        let again = plan(&wanted, Some(&observation(&wanted, made, &wanted)));
        prop_assert!(again.iter().all(|step| step.action == Action::None));
    }

    #[test]
    fn under_any_settings_a_claim_that_is_held_marked_or_in_doubt_stays(
        pruner in prop::sample::select(vec!["workload", "Kustomization/ns", "Application/ns"]),
        [prune, allow_empty, cascades, suspended, renders, is_marked, is_removed, is_held] in any::<[bool; 8]>(),
    ) {
        let holding = |id: String, claim: Option<u8>| Unit { id: id.into(), ..units([claim, Some(0), None, None]).remove(0) };
        let mut unit = holding(format!("{pruner}/a"), None);
        unit.pruning = Pruning { prune, allow_empty, suspended, removal: Removal { cascades, ..unit.pruning.removal }, ..unit.pruning };
        unit.content = unit.content.and_then(|content| if renders { Ok(content) } else { Err("no".into()) });
        let other = holding("workload/b".into(), is_held.then_some(0));
        let key = units([Some(0), None, None, None])[0].objects()[0].key();
        let marks = KeepMarks { helm: is_marked, flux: is_marked, argo_prune: is_marked, argo_delete: is_marked };
        let before = Applied {
            id: &unit.id,
            parent: None,
            removal: &unit.pruning.removal,
            release: None,
            installed: None,
            is_adopted: false,
            objects: vec![Held { key: &key, marks, is_own: true, holds_data: true, defines: None }],
        };
        let after = if is_removed { vec![&other] } else { vec![&unit, &other] };
        let is_deleted = decide(&[before], &after)[0].fates == [Some(Fate::Deleted)];
        let is_let_go = if is_removed { cascades } else { prune && renders && !suspended };
        prop_assert_eq!(is_deleted, is_let_go && !is_marked && !is_held);
    }
}

#[test]
fn what_rests_on_a_unit_that_did_not_render_is_left_alone() {
    let unit = |id: &str, needs: &[&str]| Unit {
        id: id.into(),
        needs: needs.iter().map(|&id| id.into()).collect(),
        ..MODEL.clone()
    };
    let broken = Unit { content: Err("no".into()), ..unit("a", &[]) };
    let steps = plan(&[unit("c", &["d", "b"]), broken, unit("b", &["a"]), unit("d", &[])], None);
    let reasons: Vec<_> = steps.iter().map(|step| step.reason.trim_start_matches("left alone, because ")).collect();
    assert_eq!(reasons, ["b is", "it did not render: no", "a is", "1 object"]);
}
