//! What holds for every plan, whichever way objects move between two `path` workloads.

use engine::{Action, Location};
use model::deletions::{Applied, Effect, Held};
use model::inventory::{Entry, Record, Stage};
use model::{
    Applier, Content, KeepMarks, LiveObject, Object, ObjectRef, ObservedUnits, Operation, Plan, Pruning, Readiness,
    Removal, Step, Unit, UnitOperation, deletions,
};
use project::ApplierKind;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::{confirm_unit, plan_units, replan_unit};

const KINDS: [&str; 4] = ["PersistentVolumeClaim", "ConfigMap", "Secret", "Service"];

/// A workload with one ConfigMap.
pub(crate) fn workload(id: &str) -> Unit {
    let (location, map) = (Location::new("a.yaml", 1), json!({"kind": "ConfigMap", "metadata": {"name": "a"}}));
    let content = Ok(Content { objects: vec![Object::new(map, location.clone())].into(), ..Content::default() });
    Unit { content, ..Unit::new(id.into(), location, Applier::own(ApplierKind::Server)) }
}

/// The units that hold anything, where `owners` gives the unit of each kind's one object.
fn units(owners: [Option<u8>; 4]) -> Vec<Unit> {
    let unit = |number: u8| {
        let kinds: Vec<_> = KINDS.into_iter().zip(owners).filter(|(_, owner)| *owner == Some(number)).collect();
        let object =
            |kind| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "x", "namespace": "default"}});
        let needs = (0..number).map(|earlier| format!("workload/{earlier}").into()).collect();
        let mut unit = Unit { id: format!("workload/{number}").into(), needs, ..workload("") };
        let content = unit.content.as_mut().unwrap();
        content.digest = format!("{kinds:?}");
        content.objects = kinds
            .iter()
            .map(|(kind, _)| Object::new(object(kind), Location::new("a.yaml", 1)))
            .collect::<Vec<_>>()
            .into();
        (!kinds.is_empty()).then_some(unit)
    };
    (0..2).filter_map(unit).collect()
}

/// A healthy cluster to which `applied` were applied, and in which hullwright made the objects that `made` says.
fn observation(applied: &[Unit], made: [bool; 4], wanted: &[Unit]) -> ObservedUnits {
    let record = |unit: &Unit| {
        let entry = |object: &Object| Entry {
            made: KINDS.into_iter().zip(made).any(|(kind, made)| made && object.value["kind"] == kind),
            ..Entry::new(unit, &object.value, ObjectRef::of(&object.value))
        };
        let record = Record::new(unit, unit.content.as_ref().unwrap().digest.clone(), Stage::Healthy);
        Record { objects: unit.objects().iter().map(entry).collect(), ..record }
    };
    let seen = |object: &Object| {
        let (marks, holds_data) = (Default::default(), deletions::holds_data(&object.value));
        (
            object.key(),
            LiveObject { uid: "uid".into(), readiness: Readiness::Ready, marks, holds_data, edits: Vec::new() },
        )
    };
    let (records, objects) = (applied.iter().map(record), applied.iter().flat_map(Unit::objects).map(seen));
    ObservedUnits::new(records.collect(), objects.collect(), wanted, Default::default(), Default::default())
}

fn operations(step: &Step) -> &[UnitOperation] {
    if let Some(Operation::Units(operations)) = &step.operation { operations } else { &[] }
}

#[test]
fn a_cluster_that_has_moved_on_loses_less_than_planned_but_never_more() {
    let (applied, wanted) = (units([None, Some(0), Some(0), None]), units([None, None, Some(0), None]));
    let (ours, adopted) = (observation(&applied, [true; 4], &wanted), observation(&applied, [false; 4], &wanted));
    let planned = |observed| operations(&plan_units(&wanted, Some(observed))[0])[0].clone();
    assert_eq!(confirm_unit(&planned(&ours), &wanted, &ours).unwrap(), planned(&ours));
    assert_eq!(confirm_unit(&planned(&ours), &wanted, &adopted).unwrap().deletes, []);
    let refusal = confirm_unit(&planned(&adopted), &wanted, &ours).unwrap_err().to_string();
    assert_eq!(refusal, "the plan did not say that ConfigMap/x would be deleted; plan again");

    // Without a cluster nothing is decided, and the step meets what is there.
    let first = plan_units(&wanted, None).remove(0);
    assert_eq!(first.operation, None);
    let completed = replan_unit(&first, &plan_units(&wanted, Some(&ours))).unwrap();
    assert_eq!((completed.action, operations(&completed)), (Action::Create, &[planned(&ours)][..]));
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
        let steps = Plan::new(plan_units(&wanted, Some(&observation(&applied, made, &wanted)))).unwrap().steps().to_vec();
        let goes = |index: usize| before[index].is_some() && after[index].is_none() && made[index];
        for (index, kind) in KINDS.into_iter().enumerate() {
            let deleted = |reason: &str| reason.split_once("deletes ").is_some_and(|(_, list)| list.contains(kind));
            prop_assert_eq!(steps.iter().any(|step| deleted(&step.reason)), goes(index));
            let mut deletes = steps.iter().flat_map(operations).flat_map(|operation| &operation.deletes);
            prop_assert_eq!(deletes.any(|key| key.kind == kind), goes(index));
        }
        prop_assert_eq!(steps.iter().any(|step| step.is_destructive()), goes(0));
        let text = serde_json::to_string(&steps).unwrap();
        prop_assert_eq!(serde_json::from_str::<Vec<Step>>(&text).unwrap(), steps);
        let again = plan_units(&wanted, Some(&observation(&wanted, made, &wanted)));
        prop_assert!(again.iter().all(|step| step.action == Action::None));
    }

    #[test]
    fn under_any_settings_a_claim_that_is_held_marked_or_uncertain_stays(
        pruner in prop::sample::select(vec!["workload", "Kustomization/ns", "Application/ns"]),
        [prune, allow_empty, cascades, suspended, renders, is_marked, is_removed, is_held] in any::<[bool; 8]>(),
    ) {
        let holding = |id: String, claim: Option<u8>| Unit { id: id.into(), ..units([claim, Some(0), None, None]).remove(0) };
        let mut unit = holding(format!("{pruner}/a"), None);
        unit.pruning = Pruning { prune, allow_empty, suspended, removal: Removal { cascades, ..unit.pruning.removal }, ..unit.pruning };
        unit.content = unit.content.and_then(|content| if renders { Ok(content) } else { Err("no".into()) });
        let other = holding("workload/b".into(), is_held.then_some(0));
        let key = units([Some(0), None, None, None])[0].objects()[0].key();
        let marks = KeepMarks { helm: is_marked, flux: is_marked, operator: is_marked, argo_prune: is_marked, argo_delete: is_marked };
        let before = Applied {
            id: &unit.id,
            parent: None,
            removal: &unit.pruning.removal,
            prunes: None,
            release: None,
            installed: None,
            is_adopted: false,
            objects: vec![Held { key: &key, marks, is_own: true, holds_data: true, defaults_namespace: false, defines: None }],
        };
        let after = if is_removed { vec![&other] } else { vec![&unit, &other] };
        let is_deleted = deletions::decide(&[before], &after)[0].effects == [Some(Effect::Deleted)];
        let is_let_go = if is_removed { cascades } else { prune && renders && !suspended };
        prop_assert_eq!(is_deleted, is_let_go && !is_marked && !is_held);
    }
}

#[test]
fn what_rests_on_a_unit_that_did_not_render_is_left_alone() {
    let unit = |id: &str, needs: &[&str]| Unit {
        id: id.into(),
        needs: needs.iter().map(|&id| id.into()).collect(),
        ..workload("")
    };
    let broken = Unit { content: Err("no".into()), ..unit("a", &[]) };
    let steps = plan_units(&[unit("c", &["d", "b"]), broken, unit("b", &["a"]), unit("d", &[])], None);
    let reasons: Vec<_> = steps.iter().map(|step| step.reason.trim_start_matches("left alone, because ")).collect();
    assert_eq!(reasons, ["b is", "it did not render: no", "a is", "1 object"]);
}

#[test]
fn a_large_sync_wave_is_one_step_between_its_applications_and_the_next() {
    let plan = |size: usize, is_broken: bool| {
        let mut units: Vec<_> = (0..2 * size).map(|number| workload(&format!("workload/{number}"))).collect();
        let members = units[..size].iter().map(|unit| unit.id.clone()).collect();
        let wave = std::sync::Arc::new(model::Wave { id: "wave/root/0".into(), cluster: String::new(), members });
        units[size..].iter_mut().for_each(|unit| unit.earlier_wave = Some(wave.clone()));
        if is_broken {
            units[1].content = Err("no".into());
        }
        units.reverse();
        Plan::new(plan_units(&units, Some(&ObservedUnits::default()))).unwrap().steps().to_vec()
    };
    let edges = |steps: Vec<Step>| steps.iter().map(|step| step.needs.len()).sum::<usize>();
    assert_eq!([3, 30, 300].map(|size| edges(plan(size, false))), [9, 60, 600]);
    let steps = plan(30, false);
    assert_eq!((steps[30].id.as_str(), steps[30].needs.len(), &steps[30].operation), ("wave/root/0", 30, &None));
    assert!(steps[31..].iter().all(|step| step.needs == ["wave/root/0"] && step.action == Action::Create));
    assert!(plan(30, true)[31..].iter().all(|step| step.reason == "left alone, because workload/1 is"));
}
