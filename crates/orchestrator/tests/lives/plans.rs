//! Single plans for the model's clusters.

use fastrand::Rng;
use model::{Loss, Maintenance, Operation, Plan, Power, Reboot};
use planner::{Planned, Planner};

use crate::block_on;
use crate::life::{Change, Ending, Kills};
use crate::shape::Shape;
use crate::state::State;

fn made(shape: &Shape) -> State {
    let mut state = State::default();
    assert_eq!(block_on(Change::to(shape).apply(&mut state, &mut Rng::with_seed(0), Kills::none())), Ending::Converged);
    state
}

fn plan(shape: Shape, state: &State) -> Plan {
    Change::to(&shape).plan(state).1.plan
}

/// The tests on real nodes write these snapshots, so the model leaves a cluster as kubeadm does, as far as a plan can tell.
#[test]
fn the_model_gets_the_plans_that_real_nodes_get() {
    let compare = |name: &str, plan: Plan| {
        let file = format!("{}/../hullwright/tests/snapshots/plans/{name}.txt", env!("CARGO_MANIFEST_DIR"));
        let real = fs_err::read_to_string(file).unwrap().replace("demo-", "lab-");
        let real = real.lines().filter(|line| line.contains(" needs [") && !line.contains(" workload/"));
        let modelled =
            plan.steps().iter().map(|step| format!("{} {} needs [{}]", step.action, step.id, step.needs.join(",")));
        assert_eq!(Vec::from_iter(modelled), Vec::from_iter(real), "{name}");
    };
    let (one, two) = (Shape::default(), Shape { workers: 2, ..Shape::default() });
    let filtered = |shape: &Shape| Shape { has_ports: true, ..shape.clone() };
    compare("create", plan(two.clone(), &State::default()));
    compare("scale-up", plan(filtered(&two), &made(&filtered(&one))));
    compare("scale-down", plan(filtered(&one), &made(&filtered(&two))));
    compare("upgrade", plan(two.clone(), &made(&Shape { version: "1.33.4", ..two.clone() })));

    let mut state = made(&two);
    state.machines.get_mut("lab-workers-1").unwrap().instance.tags.userdata = Some("older".to_owned());
    compare("replace", plan(one.clone(), &state));
    let mut state = made(&one);
    state.predate_encryption();
    compare("scale-control-planes", plan(Shape { control_planes: 3, has_endpoint: true, ..one }, &state));
}

#[test]
fn a_restart_that_ends_a_pod_for_good_is_destructive() {
    let shape = Shape { workers: 2, version: "1.33.4", ..Shape::default() };
    let mut seen = made(&shape).observe(false);
    seen.cluster.as_mut().unwrap().bare_pods.insert("lab-workers-2".to_owned(), vec!["default/notes".to_owned()]);
    let destructive = |shape: Shape| {
        let plan = Planner::new(&Change::to(&shape).desired, &seen).apply().unwrap().plan;
        let steps = plan.changes().filter(|step| step.is_destructive());
        steps
            .inspect(|step| {
                assert!(
                    step.destroys == [Loss::Pod("default/notes".to_owned())] && step.reason.contains("default/notes")
                )
            })
            .map(|step| step.id.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(destructive(Shape { version: "1.34.3", ..shape.clone() }), ["upgrade/lab-workers-2"]);
    assert_eq!(
        destructive(Shape { switches: [false, true, false, false, false], ..shape.clone() }),
        ["machine/lab-workers-2"]
    );
    assert_eq!(destructive(Shape { switches: [false, false, true, true, true], ..shape }), [""; 0]);
}

/// The plan for `maintenance` of the cluster `state`, once its project has become `shape`.
fn maintained(shape: &Shape, state: &State, maintenance: Maintenance) -> Planned {
    let seen = model::Observation { maintenance, ..state.observe(shape.has_endpoint) };
    Planner::new(&Change::to(shape).desired, &seen).apply().unwrap()
}

#[test]
fn maintenance_has_the_guards_of_any_change() {
    let (one, three) = (Shape::default(), Shape { control_planes: 3, has_endpoint: true, ..Shape::default() });
    let rules = |planned: Planned| Vec::from_iter(planned.conflicts.into_iter().map(|finding| finding.rule));
    let replace = |name: &str| Maintenance { replace: [name.to_owned()].into(), ..Maintenance::default() };
    let reboot = |name: &str| Maintenance { reboot: [name.to_owned()].into(), ..Maintenance::default() };
    let update = Maintenance { update_os: true, ..Maintenance::default() };

    let mut state = made(&one);
    assert_eq!(rules(maintained(&one, &state, replace("lab-control-1"))), ["fixed-setting"]);
    let plan = maintained(&one, &state, replace("lab-workers-1")).plan;
    assert_eq!(Vec::from_iter(plan.steps().iter().filter_map(|step| step.deleted_machine())), ["lab-workers-1"]);
    state.machines.get_mut("lab-workers-1").unwrap().instance.power = Power::Stopped;
    assert_eq!(rules(maintained(&one, &state, update)), ["maintenance"]);
    assert_eq!(rules(maintained(&one, &state, reboot("lab-workers-1"))), [""; 0], "it boots anyway");

    let mut state = made(&three);
    let mut protected = Change::to(&Shape { is_renamed: true, ..three.clone() }).desired;
    protected.project.spec.machines["new-workers"].protect = true;
    let seen = model::Observation { maintenance: replace("lab-workers-1"), ..state.observe(true) };
    assert_eq!(rules(Planner::new(&protected, &seen).apply().unwrap()), ["protected"]);
    state.machines.get_mut("lab-control-2").unwrap().is_dead = true;
    assert_eq!(rules(maintained(&three, &state, reboot("lab-control-1"))), ["quorum"]);
    assert_eq!(rules(maintained(&three, &state, replace("lab-control-1"))), ["quorum"]);
    assert_eq!(rules(maintained(&three, &state, reboot("lab-control-2"))), ["maintenance"]);
    assert_eq!(rules(maintained(&three, &state, replace("lab-control-2"))), [""; 0]);
}

#[test]
fn a_renamed_pool_only_retags_and_a_reboot_that_was_cut_off_is_finished() {
    let mut state = made(&Shape::default());
    state.machines.get_mut("lab-workers-1").unwrap().set("owes-reboot", "yes");
    let plan = plan(Shape { is_renamed: true, ..Shape::default() }, &state);
    let operations = Vec::from_iter(plan.changes().filter_map(|step| step.operation.as_ref()));
    let is_as_meant = matches!(
        operations[..],
        [
            Operation::UpdateMachine { reboots: false, .. },
            Operation::MaintainMachine { reboot: Reboot::Always, updates_os: false, .. },
            Operation::JoinNode { .. }
        ]
    );
    assert!(is_as_meant, "{operations:?}");
}

#[test]
fn a_second_control_plane_is_not_touched_while_one_is_dead() {
    let shape = Shape { control_planes: 3, has_endpoint: true, ..Shape::default() };
    let mut state = made(&shape);
    state.machines.get_mut("lab-control-2").unwrap().is_dead = true;
    let rules = |shape: Shape| {
        Vec::from_iter(Change::to(&shape).plan(&state).1.conflicts.into_iter().map(|finding| finding.rule))
    };
    assert_eq!(rules(Shape { switches: [false, false, true, false, false], ..shape.clone() }), ["quorum"]);
    assert_eq!(rules(Shape { control_planes: 1, first_index: 2, ..shape.clone() }), ["quorum"]);
    assert_eq!(rules(Shape { control_planes: 1, ..shape }), [""; 0], "the dead one leaves first");
}
