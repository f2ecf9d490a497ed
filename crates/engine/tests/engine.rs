//! Plans, the scheduler and the state folder.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, anyhow, bail};
use engine::{
    Action, Approval, Event, Events, Executor, Outcome, Plan, Progress, Refusal, RolledBack, Scheduler, StateDir, Step,
    StepResult,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Steps whose reason says how they behave.
#[derive(Default)]
struct Script {
    started: RefCell<Vec<String>>,
    finished: RefCell<BTreeSet<String>>,
    grouped: Cell<usize>,
    most_grouped: Cell<usize>,
}

impl Executor for Script {
    async fn replan(&self, step: &Step) -> Result<Step> {
        assert!(step.needs.iter().all(|need| self.finished.borrow().contains(need)), "planned again too early");
        Ok(Step::new(&step.id, Action::Replace, "replanned").destructive(step.reason == "turns destructive"))
    }

    async fn run(&self, step: &Step, _: &Progress) -> Result<()> {
        assert!(step.needs.iter().all(|need| self.finished.borrow().contains(need)), "{} started too early", step.id);
        self.started.borrow_mut().push(step.id.clone());
        let grouped = usize::from(step.group.is_some());
        self.grouped.set(self.grouped.get() + grouped);
        self.most_grouped.set(self.most_grouped.get().max(self.grouped.get()));
        tokio::task::yield_now().await;
        self.grouped.set(self.grouped.get() - grouped);
        match step.reason.as_str() {
            "fails" => bail!("it broke on hunter2-secret"),
            "rolls back" => return Err(anyhow!("it broke").context(RolledBack)),
            "hangs" => std::future::pending().await,
            _ => {}
        }
        self.finished.borrow_mut().insert(step.id.clone());
        Ok(())
    }
}

fn step(id: &str, behaviour: &str, needs: &[&str]) -> Step {
    Step::new(id, Action::Create, behaviour).needs(needs.iter().copied())
}

fn run_until(
    steps: Vec<Step>,
    approval: Approval,
    script: &Script,
    interrupt: impl Future<Output = ()>,
) -> Vec<StepResult> {
    let scheduler = Scheduler { limits: BTreeMap::from([("pair", 2)]), approval, events: Events::default() };
    let plan = Plan::new(steps).unwrap();
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap()
        .block_on(scheduler.run(&plan, script, interrupt))
}

fn run(steps: Vec<Step>, script: &Script) -> Vec<StepResult> {
    run_until(steps, Approval::Steps(BTreeSet::new()), script, std::future::pending())
}

fn outcomes(results: &[StepResult]) -> Vec<Outcome> {
    results.iter().map(|result| result.outcome).collect()
}

#[test]
fn deletions_run_against_their_edges() {
    let delete = |id: &str, needs: &[&str]| Step { action: Action::Delete, ..step(id, "", needs) };
    let plan = Plan::new(vec![
        step("api", "", &[]),
        delete("network", &[]),
        delete("machine", &["network"]),
        delete("node", &["machine", "api"]),
    ])
    .unwrap();
    let order: Vec<_> = plan.steps().iter().map(|step| (step.id.as_str(), step.needs.join(" "))).collect();
    assert_eq!(
        order,
        [("api", String::new()), ("node", "api".into()), ("machine", "node".into()), ("network", "machine".into())]
    );
}

#[test]
fn a_plan_that_cannot_run_says_why() {
    let error = |steps| Plan::new(steps).unwrap_err().to_string();
    assert!(error(vec![step("a", "", &["b"]), step("b", "", &["c"]), step("c", "", &["a"])]).ends_with("a → b → c"));
    assert!(error(vec![step("a", "", &["b"])]).contains("not in the plan"));
    assert!(error(vec![step("a", "", &[]), step("a", "", &[])]).contains("two steps"));
}

#[test]
fn only_keeps_what_is_needed() {
    let plan = Plan::new(vec![step("a", "", &[]), step("b", "", &["a"]), step("c", "", &["b"]), step("d", "", &["a"])])
        .unwrap();
    let kept: Vec<_> = plan.only(&["b".to_owned()]).steps().iter().map(|step| step.id.clone()).collect();
    assert_eq!(kept, ["a", "b"]);
}

#[test]
fn errors_are_masked_and_a_rollback_is_told_apart() {
    engine::secrets::register("hunter2-secret");
    let results =
        run(vec![step("a", "fails", &[]), step("b", "rolls back", &[]), step("c", "", &["b"])], &Script::default());
    assert_eq!(outcomes(&results), [Outcome::Failed, Outcome::RolledBack, Outcome::Skipped]);
    assert_eq!(results[0].error.as_deref(), Some("it broke on ***"));
    assert_eq!(results[2].error.as_deref(), Some("needs b"));
}

#[test]
fn independent_steps_overlap_up_to_their_limit() {
    let script = Script::default();
    run((0..6).map(|index| step(&index.to_string(), "", &[]).group("pair")).collect(), &script);
    assert_eq!((script.most_grouped.get(), script.finished.borrow().len()), (2, 6));
}

#[test]
fn a_deferred_step_that_turns_destructive_stops_the_run_unless_approved() {
    let steps = || {
        let deferred = Step { action: Action::Deferred, ..step("deferred", "turns destructive", &["first"]) };
        vec![step("first", "", &[]), deferred, step("second", "", &["first"]), step("unrelated", "", &["second"])]
    };
    let script = Script::default();
    let results = run(steps(), &script);
    assert_eq!(outcomes(&results), [Outcome::Done, Outcome::Failed, Outcome::Done, Outcome::Skipped]);
    assert_eq!(*script.started.borrow(), ["first", "second"]);
    assert!(results[1].error.as_ref().unwrap().contains("--allow-destroy=deferred"));

    let results =
        run_until(steps(), Approval::Steps(["deferred".to_owned()].into()), &Script::default(), std::future::pending());
    assert_eq!(outcomes(&results), [Outcome::Done; 4]);
    assert_eq!(results[1].step.action, Action::Replace);
}

#[test]
fn an_interrupt_says_what_is_left() {
    let script = Script::default();
    let once_it_hangs = async {
        while script.started.borrow().len() < 2 {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    let steps = vec![step("a", "", &[]), step("b", "hangs", &["a"]), step("c", "", &["b"])];
    let results = run_until(steps, Approval::All, &script, once_it_hangs);
    assert_eq!(outcomes(&results), [Outcome::Done, Outcome::Failed, Outcome::Skipped]);
    assert_eq!(results[1].error.as_deref(), Some("interrupted"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_failure_skips_exactly_its_dependants(
        shapes in prop::collection::vec((prop::collection::vec(any::<prop::sample::Index>(), 0..3), 0..6u8, any::<bool>()), 1..25),
    ) {
        let mut expected: BTreeMap<String, Outcome> = BTreeMap::new();
        let mut steps = Vec::new();
        for (position, (needs, luck, grouped)) in shapes.into_iter().enumerate() {
            let needs: Vec<_> = needs.iter().filter(|_| position > 0).map(|need| need.index(position).to_string()).collect();
            let (behaviour, own) = if luck == 0 { ("fails", Outcome::Failed) } else { ("", Outcome::Done) };
            let blocked = needs.iter().any(|need| expected[need] != Outcome::Done);
            expected.insert(position.to_string(), if blocked { Outcome::Skipped } else { own });
            steps.push(Step { group: grouped.then_some("pair"), ..step(&position.to_string(), behaviour, &[]).needs(needs) });
        }
        steps.reverse();
        let script = Script::default();
        let actual: BTreeMap<_, _> = run(steps, &script).into_iter().map(|result| (result.step.id, result.outcome)).collect();
        prop_assert_eq!(actual, expected);
        prop_assert!(script.most_grouped.get() <= 2);
    }
}

#[test]
fn the_state_folder_is_private_ignored_and_locked() {
    let project = tempfile::tempdir().unwrap();
    let state = StateDir::open(project.path(), "prod").unwrap();
    assert!(!project.path().join(".hullwright").exists(), "looking must not create it");
    let lock = state.lock().unwrap();
    let refusal = state.lock().unwrap_err();
    assert!(Refusal::within(&refusal).unwrap().findings[0].message.contains(&std::process::id().to_string()));
    drop(lock);
    state.lock().unwrap();

    state.write("key", "secret").unwrap();
    state.journal().unwrap().record(&Event::Started { step: "a".into(), action: Action::Create });
    let mode = |name| fs_err::metadata(state.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(""), mode("key"), mode("journal.jsonl")), (0o700, 0o600, 0o600));
    assert_eq!(state.read("../.gitignore").unwrap().unwrap(), "*\n");
    assert!(state.read("journal.jsonl").unwrap().unwrap().contains(r#""event":"started","step":"a""#));

    state.write("format", "2\n").unwrap();
    assert!(StateDir::open(project.path(), "prod").unwrap_err().to_string().contains("has format 2"));
}
